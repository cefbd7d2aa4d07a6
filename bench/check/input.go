//go:build unix

package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/yaml"

	"github.com/bylaw-dev/bylaw/internal/compile"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/eval"
	"github.com/bylaw-dev/bylaw/internal/frontend"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
)

// input is the files that the tools are given.
type input struct{ title, policies, objects string }

// chooser returns a number of policies from the corpus, with all that they need.
type chooser func(count int) ([]*manifest.Object, error)

func (b *bench) write(what string, choose chooser, policies, objects int) (input, error) {
	in := input{
		title:    fmt.Sprintf("%d %s, %d objects", policies, what, objects),
		policies: filepath.Join(b.folder, fmt.Sprintf("%s-%d.yaml", strings.Fields(what)[0], policies)),
		objects:  filepath.Join(b.folder, fmt.Sprintf("objects-%d.yaml", objects)),
	}
	if objects == 1 {
		in.title = strings.TrimSuffix(in.title, "s")
	}
	chosen, err := choose(policies)
	if err != nil {
		return in, err
	}
	return in, errors.Join(
		writeFile(in.policies, func(w io.Writer) error { return manifest.Write(w, chosen...) }),
		writeFile(in.objects, func(w io.Writer) error { return b.workloads.write(w, objects) }))
}

func writeFile(path string, write func(io.Writer) error) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	buffered := bufio.NewWriter(file)
	return errors.Join(write(buffered), buffered.Flush(), file.Close())
}

// suites returns the policy of each suite of a family.
func suites(family string) ([][]*manifest.Object, error) {
	paths, _ := filepath.Glob(filepath.Join(*corpus, family, "*", frontend.SuitePolicy))
	if len(paths) == 0 {
		return nil, fmt.Errorf("the corpus has no family %s", family)
	}
	all := make([][]*manifest.Object, len(paths))
	for i, path := range paths {
		var faults diag.List
		if all[i], faults = manifest.Read([]string{path}, nil); faults.Has(diag.Error) {
			return nil, fmt.Errorf("%v", faults)
		}
	}
	return all, nil
}

// constraints returns Gatekeeper's: one for each template, then the other ones, and then copies under new names.
func constraints(count int) ([]*manifest.Object, error) {
	all, err := suites("gatekeeper")
	if err != nil {
		return nil, err
	}
	var templates, first, others []*manifest.Object
	seen := sets.New[string]()
	for _, o := range slices.Concat(all...) {
		switch isTemplate, key := o.GetKind() == "ConstraintTemplate", o.GetKind(); {
		case isTemplate && !seen.Has(o.GetName()):
			templates, seen = append(templates, o), seen.Insert(o.GetName())
		case isTemplate:
		case !seen.Has(key):
			first, seen = append(first, o), seen.Insert(key)
		default:
			others = append(others, o)
		}
	}
	pool := slices.Concat(first, others)
	for i := range count {
		constraint := &manifest.Object{Unstructured: pool[i%len(pool)].DeepCopy()}
		constraint.SetName(fmt.Sprintf("%s-%d", constraint.GetName(), i))
		templates = append(templates, constraint)
	}
	return templates, nil
}

// classicPolicies returns the first of Kyverno's ClusterPolicies that name Pods and that bylaw translates whole.
// It leaves out those with lookups, which Kyverno's CLI cannot answer without a cluster.
func classicPolicies(count int) ([]*manifest.Object, error) {
	all, err := suites("kyverno-classic")
	if err != nil {
		return nil, err
	}
	var chosen []*manifest.Object
	names := sets.New[string]()
	for _, objects := range all {
		if len(objects) != 1 || objects[0].GetKind() != "ClusterPolicy" || names.Has(objects[0].GetName()) {
			continue
		}
		set := frontend.Load(objects, nil, frontend.Options{})
		output, faults := set.Compile(compile.Options{Offline: true})
		faults = append(faults, set.Diagnostics...)
		if !faults.Has(diag.Error) && !faults.Has(diag.Unsupported) && len(output.Indexes) == 0 && judgesPods(output) {
			chosen, names = append(chosen, objects[0]), names.Insert(objects[0].GetName())
		}
		if len(chosen) == count {
			return chosen, nil
		}
	}
	return nil, fmt.Errorf("only %d classic policies on Pods translate, and %d are needed", len(chosen), count)
}

func judgesPods(output compile.Output) bool {
	kind, _ := schema.BuiltIn().Lookup(corev1.SchemeGroupVersion.WithKind("Pod"))
	pod := &unstructured.Unstructured{}
	pod.SetNamespace(metav1.NamespaceDefault)
	return eval.New(output.Policies, eval.Context{Catalog: schema.BuiltIn()}).Matches(eval.Request{Kind: kind, Object: pod})
}

// workloads holds the YAML of real Deployments and of their Pods, with marker wherever copies differ.
type workloads []string

const marker = "zzzzzz"

// readWorkloads gives the objects their defaults, since the peers do not and the verdicts must be equal.
func readWorkloads(folder string) (workloads, error) {
	objects, _ := manifest.Read([]string{folder}, nil)
	var all workloads
	for _, o := range objects {
		if o.GetKind() != "Deployment" {
			continue
		}
		var deployment appsv1.Deployment
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(o.Object, &deployment); err != nil {
			return nil, err
		}
		deployment.Name, deployment.Namespace = deployment.Name+"-"+marker, "shop"
		template := &deployment.Spec.Template
		template.Labels["copy"] = "n" + marker
		for i := range template.Spec.Containers {
			container := &template.Spec.Containers[i]
			container.Image = "n" + marker + "." + container.Image
			container.Env = append(container.Env, corev1.EnvVar{Name: "COPY", Value: "n" + marker})
		}
		pod := corev1.Pod{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}, ObjectMeta: template.ObjectMeta, Spec: template.Spec}
		pod.Name, pod.Namespace = deployment.Name, deployment.Namespace
		for _, typed := range []runtime.Object{&pod, &deployment} {
			text, err := withDefaults(typed)
			if err != nil {
				return nil, err
			}
			all = append(all, text)
		}
	}
	if len(all) == 0 {
		return nil, fmt.Errorf("there is no Deployment in %s", folder)
	}
	return all, nil
}

func withDefaults(typed runtime.Object) (string, error) {
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
	if err != nil {
		return "", err
	}
	object, _ := schema.BuiltIn().Admit(&unstructured.Unstructured{Object: content}, nil)
	object.SetUID("")
	object.SetGeneration(0)
	delete(object.Object, "status")
	text, err := yaml.Marshal(object.Object)
	return string(text), err
}

// write prints objects that all differ, in their names, labels, images and environments.
func (all workloads) write(w io.Writer, count int) error {
	for i := range count {
		if _, err := fmt.Fprint(w, "---\n", strings.ReplaceAll(all[i%len(all)], marker, fmt.Sprintf("%06d", i))); err != nil {
			return err
		}
	}
	return nil
}
