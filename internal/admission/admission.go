// Package admission is the compiler's output: the objects that an API server enforces, with a
// source map that leads from each part of them back to a rule.
package admission

import (
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Set is what an API server needs to enforce some bylaws.
type Set struct {
	Policies []Policy
	Mutating []MutatingPolicy
	// Generators is not for the API server, but for the controller.
	Generators []*Generator
	// Indexes must exist before the policies that read them. Objects leaves them out, since it cannot fill them.
	Indexes []Index
	// NextExpiry is when the first live exception ends, and the set with it. It is zero if none does.
	NextExpiry time.Time
}

// Object is a Kubernetes object of any kind.
type Object interface {
	metav1.Object
	runtime.Object
}

// Objects returns every object of the set, in the order in which to apply them.
func (s Set) Objects() []Object {
	var objects []Object
	for _, p := range s.Policies {
		objects = append(objects, p.Objects()...)
	}
	for _, p := range s.Mutating {
		objects = append(objects, p.MAP, p.Binding)
	}
	return objects
}

// String prints the set for people to read: each policy with its bindings, and the rule behind each validation.
func (s Set) String() string {
	var text strings.Builder
	for _, p := range s.Policies {
		text.WriteString(p.String())
	}
	for _, p := range s.Mutating {
		text.WriteString(p.String())
	}
	return text.String()
}
