package suite

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bylaw-dev/bylaw/internal/app/check"
	"github.com/bylaw-dev/bylaw/internal/eval"
	"github.com/bylaw-dev/bylaw/internal/frontend/convert"
	"github.com/bylaw-dev/bylaw/internal/kube/delta"
	"github.com/bylaw-dev/bylaw/internal/kube/manifest"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
)

// difference says in what a changed object is not the expected one, or returns "". Both get their
// defaults first, so a case need not spell those out.
func difference(expected, got *unstructured.Unstructured, normalize func(any) any) string {
	prepare := func(object *unstructured.Unstructured) any {
		object = object.DeepCopy()
		object.SetNamespace(cmp.Or(object.GetNamespace(), got.GetNamespace(), metav1.NamespaceDefault))
		decoded, _ := schema.BuiltIn().Decode(object)
		return normalize(decoded.Object)
	}
	patch := delta.Between(prepare(expected), prepare(got))
	if len(patch) == 0 {
		return ""
	}
	text := func(value any, present bool) string {
		data, err := json.Marshal(value)
		if !present || err != nil {
			return "absent"
		}
		return string(data)
	}
	first := patch[0]
	reason := fmt.Sprintf("%s should be %s, but is %s", first.Path, text(first.Old, first.Op != delta.Add), text(first.Value, first.Op != delta.Remove))
	if len(patch) > 1 {
		reason += fmt.Sprintf(", and %d more differ", len(patch)-1)
	}
	return reason
}

// expectPatched returns the expectation of a Kyverno result that names the patched resources.
func (s *Suite) expectPatched(at convert.Source, r kyvernoResult) Expectation {
	key, path := "patchedResources", r.PatchedResources
	if path == "" {
		key, path = "patchedResource", r.PatchedResource
	}
	if path == "" {
		return r.compareUnpatched
	}
	patched := s.readBeside(at.Key(key), path)
	return func(object check.Object) (Status, string) {
		i := slices.IndexFunc(patched, func(o *manifest.Object) bool {
			return o.GetKind() == object.Kind && cmp.Or(o.GetName(), o.GetGenerateName()) == object.Name &&
				(o.GetNamespace() == "" || object.Namespace == "" || o.GetNamespace() == object.Namespace)
		})
		status, reason := r.compareUnpatched(object)
		switch {
		case status == Undecided || r.Result == "error" || object.Mutated == nil || i < 0 && r.Result == "skip":
			return status, reason
		case i < 0 && r.Result == "fail":
			return Passed, ""
		case i < 0:
			return Skipped, path + " has no " + object.Title() + " to compare with"
		}
		// To Kyverno the result fail means that the object is not the patched one.
		switch differs := difference(patched[i].Unstructured, object.Mutated, asKyvernoCompares); {
		case r.Result == "fail" && differs != "":
			return Passed, ""
		case status == Passed && differs != "":
			return Failed, differs
		}
		return status, reason
	}
}

// upTo leaves out of a case the policies after the result's own. Kyverno compares the object as that one leaves it.
func (s *Suite) upTo(r kyvernoResult, given *Given) *Given {
	own := slices.IndexFunc(s.Policies, func(o *manifest.Object) bool { return o.GetName() == r.policy() })
	later := slices.DeleteFunc(slices.Clone(s.Policies[own+1:]), func(o *manifest.Object) bool {
		return !slices.Contains([]string{"ClusterPolicy", "Policy", "MutatingPolicy", "NamespacedMutatingPolicy"}, o.GetKind()) || o.GetName() == r.policy()
	})
	if r.PatchedResources+r.PatchedResource == "" || len(later) == 0 {
		return given
	}
	given = cmp.Or(given, &Given{})
	given.Without = later
	return given
}

// compareUnpatched is compare, and also fails a rule that should be skipped but changes the object.
func (r kyvernoResult) compareUnpatched(object check.Object) (Status, string) {
	i := slices.IndexFunc(object.Changes, func(c eval.Change) bool { return c.Policy == r.policy() && r.covers(c.Rule) })
	if r.Result == "skip" && i >= 0 {
		return Failed, "the result should be skip, but the rule changes " + object.Changes[i].Path
	}
	return r.compare(object)
}

// asKyvernoCompares drops empty values, as Kyverno does before it compares. It also sorts items by
// name, since Kyverno moves an item that it merges to the front of its list, and bylaw leaves it be.
func asKyvernoCompares(value any) any {
	switch value := value.(type) {
	case map[string]any:
		fields := maps.Clone(value)
		for key, inner := range value {
			if fields[key] = asKyvernoCompares(inner); fields[key] == nil {
				delete(fields, key)
			}
		}
		if len(fields) > 0 {
			return fields
		}
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = asKyvernoCompares(item)
		}
		slices.SortStableFunc(items, func(a, b any) int { return cmp.Compare(delta.Name(a), delta.Name(b)) })
		if len(items) > 0 {
			return items
		}
	default:
		return value
	}
	return nil
}
