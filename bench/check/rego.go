//go:build unix

package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
)

var upstream = flag.String("upstream", os.Getenv("BYLAW_UPSTREAM"), "the public libraries, which supply the Rego")

// regoTemplate is a public template that reads no other object, with the first of its constraints.
type regoTemplate struct{ template, constraint *manifest.Object }

func regoTemplates() (all []regoTemplate, err error) {
	for _, library := range []string{"gatekeeper", "statcan"} {
		paths, _ := filepath.Glob(filepath.Join(*upstream, library, "*", "template.yaml"))
		if len(paths) == 0 {
			return nil, errors.New("name the public libraries with BYLAW_UPSTREAM or -upstream")
		}
		for _, path := range paths {
			objects, _ := manifest.Read([]string{filepath.Dir(path)}, nil) // Some files there are no manifests.
			template := slices.IndexFunc(objects, func(o *manifest.Object) bool { return o.File == path })
			constraint := slices.IndexFunc(objects, func(o *manifest.Object) bool { return o.GroupVersionKind().Group == "constraints.gatekeeper.sh" })
			if template >= 0 && constraint >= 0 && !strings.Contains(fmt.Sprint(objects[template].Object), "data.inventory") {
				all = append(all, regoTemplate{objects[template], objects[constraint]})
			}
		}
	}
	return all, nil
}

// withOnly returns the template with one engine, and its constraint for every namespace. It returns nil if there is no such engine.
func (t regoTemplate) withOnly(engine string, index int) []*manifest.Object {
	template, constraint := t.template.DeepCopy(), t.constraint.DeepCopy()
	targets, _, _ := unstructured.NestedFieldNoCopy(template.Object, "spec", "targets")
	target := targets.([]any)[0].(map[string]any)
	engines, _ := target["code"].([]any)
	engines = slices.DeleteFunc(engines, func(code any) bool { return code.(map[string]any)["engine"] != engine })
	if target["code"] = engines; len(engines) == 0 && engine != "Rego" {
		return nil
	}
	for _, key := range []string{"namespaces", "excludedNamespaces", "namespaceSelector", "labelSelector"} {
		unstructured.RemoveNestedField(constraint.Object, "spec", "match", key)
	}
	constraint.SetName(fmt.Sprintf("%s-%d", constraint.GetName(), index))
	return []*manifest.Object{{Unstructured: template}, {Unstructured: constraint}}
}

// inEngine returns a chooser of all the templates, each with one engine alone.
func inEngine(all []regoTemplate, engine string) chooser {
	return func(int) (chosen []*manifest.Object, _ error) {
		for i, t := range all {
			chosen = append(chosen, t.withOnly(engine, i)...)
		}
		return chosen, nil
	}
}

// rego compares bylaw with gator on Rego. Then it compares the compiled Rego with the CEL that the
// same templates' authors wrote.
func (b *bench) rego() error {
	const cel = "K8sNativeValidation"
	all, err := regoTemplates()
	if err != nil {
		return err
	}
	if err := b.compare(gator, "Rego constraints", inEngine(all, "Rego"), len(all), scaled(2000)); err != nil {
		return err
	}
	twins := slices.DeleteFunc(all, func(t regoTemplate) bool { return t.withOnly(cel, 0) == nil })
	var measured []measurement
	for _, engine := range []string{cel, "Rego"} {
		in, err := b.write("twins in "+engine, inEngine(twins, engine), len(twins), scaled(2000))
		if err != nil {
			return err
		}
		m, err := measure(bylawCheck.command(in), *runs)
		if err != nil {
			return err
		}
		measured = append(measured, m)
		printRow(in.title, bylawCheck.name, m, measured[0])
	}
	return nil
}
