package suite

import (
	"fmt"
	"maps"
	"regexp"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/app/check"
	"github.com/bylaw-dev/bylaw/internal/frontend/convert"
	"github.com/bylaw-dev/bylaw/internal/kube/replica"
)

// compareGenerated wants exactly the expected objects, whatever the entries' actions.
func compareGenerated(expected []map[string]any, generated []check.Generated) (Status, string) {
	var wanted, objects []*unstructured.Unstructured
	for _, g := range generated {
		if g.Err != nil {
			return Failed, fmt.Sprintf("%s/%s cannot generate: %v", g.Policy, g.Entry.Name, g.Err)
		}
		objects = append(objects, g.Objects...)
	}
	for _, content := range expected {
		want := objectOf(content)
		wanted = append(wanted, want)
		if !slices.ContainsFunc(objects, func(o *unstructured.Unstructured) bool { return replica.RefOf(o) == replica.RefOf(want) }) {
			return Failed, fmt.Sprintf("%s should be generated, but is not", replica.RefOf(want))
		}
	}
	return allExpected(objects, wanted, func(value any) any { return value })
}

// allExpected wants each object to equal, once normalized, the expected one of its name.
func allExpected(objects, expected []*unstructured.Unstructured, normalize func(any) any) (Status, string) {
	for _, object := range objects {
		i := slices.IndexFunc(expected, func(o *unstructured.Unstructured) bool { return replica.RefOf(o) == replica.RefOf(object) })
		if i < 0 {
			return Failed, fmt.Sprintf("%s is generated, but not expected", replica.RefOf(object))
		}
		if differs := difference(expected[i], object, normalize); differs != "" {
			return Failed, fmt.Sprintf("in the generated %s, %s", replica.RefOf(object), differs)
		}
	}
	return Passed, ""
}

// expectGenerated returns the expectation of a result of a Kyverno test on a rule that generates. Any other rule goes to otherwise.
func (s *Suite) expectGenerated(at convert.Source, r kyvernoResult, otherwise Expectation) Expectation {
	s.With = append(s.With, s.readBeside(at.Key("cloneSourceResource"), r.CloneSourceResource)...)
	var expected []*unstructured.Unstructured
	for _, o := range s.readBeside(at.Key("generatedResource"), append(r.GeneratedResources, r.GeneratedResource)...) {
		expected = append(expected, o.Unstructured)
	}
	return func(object check.Object) (Status, string) {
		var objects []*unstructured.Unstructured
		var fault error
		for _, g := range object.Generated {
			if g.Policy == r.policy() && (r.covers(g.Entry.Name) || r.covers(entryNumber.ReplaceAllString(g.Entry.Name, ""))) {
				if objects = append(objects, g.Objects...); g.Err != nil {
					fault = g.Err
				}
			}
		}
		passes := r.Result == "pass"
		switch {
		case fault != nil && (passes || r.Result == "skip"):
			return Failed, "the result should be " + r.Result + ", but the rule cannot generate: " + fault.Error()
		case fault != nil:
			return Passed, ""
		case len(objects) == 0 && passes && expected != nil:
			return Failed, "the result should be pass, but nothing is generated"
		case len(objects) == 0:
			return otherwise(object)
		case r.Result == "skip":
			return Failed, "the result should be skip, but " + replica.RefOf(objects[0]).String() + " is generated"
		}
		status, reason := Passed, ""
		if expected != nil {
			status, reason = allExpected(objects, expected, withoutMakers)
		}
		switch {
		case passes:
			return status, reason
		case status == Failed: // Kyverno takes a difference from the expected object for a failure.
			return Passed, ""
		}
		return Failed, "the result should be " + r.Result + ", but the rule generates what is expected"
	}
}

// entryNumber ends the names of the further entries that one Kyverno rule becomes.
var entryNumber = regexp.MustCompile(`-\d+$`)

// withoutMakers drops the labels by which Kyverno knows its objects, which it does not compare either.
func withoutMakers(value any) any {
	object := objectOf(value.(map[string]any))
	labels := object.GetLabels()
	maps.DeleteFunc(labels, func(key, _ string) bool { return key == v1alpha1.LabelManagedBy || replica.IsTracking(key) })
	object.SetLabels(labels)
	return asKyvernoCompares(object.Object)
}
