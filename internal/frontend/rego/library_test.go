package rego_test

import (
	"cmp"
	gomaps "maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/frontend/convert"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
	"github.com/bylaw-dev/bylaw/internal/testcluster"
)

// sample is a public template without its CEL, one of its constraints, and the objects of its folder that it matches.
type sample struct {
	policy
	name     string
	examples []object
}

// rejectedByGatekeeper calls a rule as a function, which OPA no longer takes.
const rejectedByGatekeeper = "restrict-hostnames"

func samples(t *testing.T) []sample {
	var all []sample
	for _, library := range []string{"gatekeeper", "statcan"} {
		templates, err := filepath.Glob(filepath.Join(testcluster.Upstream(t, library), "*", "template.yaml"))
		if err != nil || len(templates) < 20 {
			t.Fatalf("found %d templates in %s: %v", len(templates), library, err)
		}
		for _, path := range templates {
			if folder := filepath.Dir(path); filepath.Base(folder) != rejectedByGatekeeper {
				all = append(all, samplesIn(folder, library+"/"+filepath.Base(folder))...)
			}
		}
	}
	return all
}

// some returns every nth sample, or all under BYLAW_FULL.
func some(all []sample, n int) (chosen []sample) {
	for i := 0; i < len(all); i += testcluster.Size(n, 1) {
		chosen = append(chosen, all[i])
	}
	return chosen
}

func samplesIn(folder, name string) (all []sample) {
	objects, _ := manifest.Read([]string{folder}, nil) // Some files there are no manifests.
	var modules []string
	var constraints, others []*manifest.Object
	for _, o := range objects {
		switch group := o.GroupVersionKind().Group; {
		case o.GetKind() == "ConstraintTemplate":
			modules = modulesOf(o.Object)
		case group == "constraints.gatekeeper.sh":
			constraints = append(constraints, o)
		case !strings.HasSuffix(group, "gatekeeper.sh") && o.GetName() != "":
			others = append(others, o)
		}
	}
	for _, c := range constraints {
		s := sample{name: name + "/" + c.GetName(), policy: policy{modules: modules}}
		s.parameters, _, _ = unstructured.NestedMap(c.Object, "spec", "parameters")
		s.kinds, _, _ = unstructured.NestedSlice(c.Object, "spec", "match", "kinds")
		for _, o := range others {
			s.add(o.DeepCopy())
		}
		all = append(all, s)
	}
	return all
}

func (s *sample) add(o *unstructured.Unstructured) {
	if kind, known := schema.BuiltIn().Lookup(o.GroupVersionKind()); kind.Namespaced || !known && o.GetKind() != "Profile" {
		o.SetNamespace(cmp.Or(o.GetNamespace(), "default"))
	}
	has := func(list any, name string) bool {
		names, _ := list.([]any)
		return slices.Contains(names, any(name)) || slices.Contains(names, any("*"))
	}
	matches := func(entry any) bool {
		return has(entry.(object)["kinds"], o.GetKind()) && has(entry.(object)["apiGroups"], o.GroupVersionKind().Group)
	}
	if len(s.kinds) == 0 || slices.ContainsFunc(s.kinds, matches) {
		s.examples = append(s.examples, o.DeepCopy().Object)
		o.SetName(o.GetName() + "-stored") // What is being created cannot be there already.
	}
	same := func(other object) bool {
		u := unstructured.Unstructured{Object: other}
		return u.GetKind() == o.GetKind() && u.GetNamespace() == o.GetNamespace() && u.GetName() == o.GetName()
	}
	if strings.Contains(s.modules[0], "data.inventory") && !slices.ContainsFunc(s.inventory, same) {
		s.inventory = append(s.inventory, schema.BuiltIn().Stored(o).Object)
	}
}

func modulesOf(template object) []string {
	targets, _, _ := unstructured.NestedSlice(template, "spec", "targets")
	source := targets[0].(object)
	engines, _ := source["code"].([]any)
	for _, engine := range engines {
		if engine.(object)["engine"] == "Rego" {
			source = engine.(object)["source"].(object)
		}
	}
	libs, _, _ := unstructured.NestedStringSlice(source, "libs")
	return append([]string{source["rego"].(string)}, libs...)
}

// slot is a place in an object that holds a value.
type slot struct {
	key    string
	value  any
	set    func(any)
	remove func()
}

func slotsIn(value any) (slots []slot) {
	switch value := value.(type) {
	case object:
		for _, key := range slices.Sorted(gomaps.Keys(value)) {
			slots = append(slots, slot{key, value[key], func(v any) { value[key] = v }, func() { delete(value, key) }})
			slots = append(slots, slotsIn(value[key])...)
		}
	case []any:
		for i, item := range value {
			slots = append(slots, slot{"[]", item, func(v any) { value[i] = v }, func() { value[i] = value[0] }})
			slots = append(slots, slotsIn(item)...)
		}
	}
	return slots
}

// vary returns an example with a few fields removed, emptied, given a value of any kind, or taken from another example.
func (s sample) vary(r *rand.Rand) object {
	varied := runtime.DeepCopyJSON(pick(r, s.examples))
	original := unstructured.Unstructured{Object: runtime.DeepCopyJSON(varied)}
	for range r.IntN(4) {
		at := pick(r, slotsIn(varied))
		donors := slotsIn(runtime.DeepCopyJSON(pick(r, s.examples)))
		switch donor := pick(r, donors); r.IntN(5) {
		case 0:
			at.remove()
		case 1:
			at.set(runtime.DeepCopyJSONValue(pick(r, anyOperands)))
		case 2:
			if list, ok := at.value.([]any); ok {
				at.set(append(list, runtime.DeepCopyJSONValue(list).([]any)...))
			} else if fields, ok := at.value.(object); ok && donor.key != "[]" {
				fields[donor.key] = donor.value
			}
		default:
			if alike := slices.DeleteFunc(donors, func(d slot) bool { return d.key != at.key }); len(alike) > 0 {
				at.set(pick(r, alike).value)
			}
		}
	}
	// What routes a request stays.
	u := unstructured.Unstructured{Object: varied}
	if _, ok := varied["metadata"].(object); !ok {
		varied["metadata"] = object{}
	}
	u.SetGroupVersionKind(original.GroupVersionKind())
	u.SetName(original.GetName())
	u.SetNamespace(original.GetNamespace())
	return varied
}

// admitted returns an object as the API server shows it to a policy, or nil if the server refuses it first.
func admitted(written object) object {
	u, faults := schema.BuiltIn().Admit(&unstructured.Unstructured{Object: written}, nil)
	_, served := schema.BuiltIn().Lookup(u.GroupVersionKind())
	if !served && schema.BuiltIn().Type(schema.Kind{GroupVersionKind: u.GroupVersionKind()}) != nil {
		return nil // No server has that version any more.
	}
	if !served {
		_, faults = schema.BuiltIn().Admit(&unstructured.Unstructured{Object: object{"apiVersion": "v1", "kind": "ConfigMap", "metadata": written["metadata"]}}, nil)
	}
	if len(faults) > 0 || strings.Contains(toJSON(u.Object), `"containers":null`) || !served && strings.Contains(toJSON(written["metadata"]), "null") {
		return nil
	}
	return u.Object
}

// onVariations compares a policy on objects as the API server shows them, and as a test may write them.
func (n *tally) onVariations(t *testing.T, s sample, r *rand.Rand, requests int, modes ...bool) {
	for _, asWritten := range modes {
		version := pick(r, []expr.Version{expr.OldestVersion, expr.DefaultVersion})
		o, checker := mustCompile(t, s.policy, convert.Options{AsWritten: asWritten, Unchecked: asWritten, Version: version})
		for range min(len(s.examples), 1) * requests {
			created, old := s.vary(r), s.vary(r)
			if !asWritten {
				created, old = admitted(created), admitted(old)
			}
			if r.IntN(4) > 0 || old["kind"] != created["kind"] || old["apiVersion"] != created["apiVersion"] {
				old = nil
			}
			if created != nil && !n.agree(t, o, checker, created, old) {
				t.Fatalf("that was for %s, as written: %t", version, asWritten)
			}
		}
	}
}

func TestPublicTemplatesAgreeWithOPA(t *testing.T) {
	var n tally
	for i, s := range samples(t) {
		modes := []bool{false}
		if i%6 == 0 || testcluster.Full() {
			modes = append(modes, true)
		}
		t.Run(s.name, func(t *testing.T) {
			n.onVariations(t, s, rand.New(rand.NewPCG(uint64(i), 2)), testcluster.Size(20, 400), modes...)
		})
	}
	t.Logf("%d requests were compared, and %d violate", n.compared, n.violating)
	if n.violating*10 < n.compared || n.compared == 0 {
		t.Error("too little was compared")
	}
}
