package bylawtest

import (
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Result is what an API server would make of a request.
type Result struct {
	Allowed bool
	// Violations holds all that is wrong, with what only warns. An API server stops at the first stage that refuses.
	Violations []Violation
	// Object is the object as policies see it: pruned and defaulted.
	Object *unstructured.Unstructured

	t testing.TB
}

// Violation is one thing that is wrong with an object.
type Violation struct {
	// Policy is "schema" for what a CRD refuses, and otherwise names the policy that holds Rule.
	Policy, Rule string
	// Path leads to the value at fault, as in spec.ports[1].name. It is empty for the whole object.
	Path    string
	Message string
	// Refuses is false under the actions Warn and Audit.
	Refuses bool
}

// String returns "policy/rule: path: message".
func (v Violation) String() string {
	return strings.Join(slices.DeleteFunc([]string{v.Policy + "/" + v.Rule, v.Path, v.Message}, func(part string) bool { return part == "" }), ": ")
}

// WantAllowed fails the test unless the request is admitted.
func (r Result) WantAllowed() {
	r.t.Helper()
	if !r.Allowed {
		r.t.Errorf("the request is refused:%s", r.listing())
	}
}

// WantDenied fails the test unless the request is refused for a violation whose String holds all the texts.
// A path makes a good text, since it stays the same when a rule moves between the CRD and admission.
func (r Result) WantDenied(texts ...string) {
	r.t.Helper()
	matches := func(v Violation) bool {
		return v.Refuses && !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(v.String(), text) })
	}
	if r.Allowed {
		r.t.Errorf("the request is admitted, but should be refused for %q%s", texts, r.listing())
	} else if !slices.ContainsFunc(r.Violations, matches) {
		r.t.Errorf("the request is refused, but not for %q:%s", texts, r.listing())
	}
}

func (r Result) listing() string {
	var text strings.Builder
	for _, violation := range r.Violations {
		text.WriteString("\n  " + violation.String())
	}
	return text.String()
}
