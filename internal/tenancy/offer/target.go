// Package offer makes the decisions about attachment: who consents, which copies should exist,
// whether a policy is in force, when a route closes, and what admission must check.
//
// It reads a World and returns values. The controller acts on them, and `bylaw explain` prints them.
package offer

import (
	"cmp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/tenancy/tree"
)

// Ref names an object, whatever its version.
type Ref struct {
	schema.GroupKind
	Namespace, Name string
}

// String returns the form "HTTPRoute shop/web".
func (r Ref) String() string {
	return r.Kind + " " + strings.TrimPrefix(r.Namespace+"/"+r.Name, "/")
}

// Home returns the namespace that the object is in. A Namespace counts as being in itself.
func (r Ref) Home() string {
	if r.GroupKind == NamespaceKind {
		return r.Name
	}
	return r.Namespace
}

// Compare orders by namespace, name and kind.
func (r Ref) Compare(other Ref) int {
	return cmp.Or(cmp.Compare(r.Home(), other.Home()), cmp.Compare(r.Name, other.Name),
		cmp.Compare(r.Kind, other.Kind), cmp.Compare(r.Group, other.Group))
}

// Target is an object that a policy can be attached to. A route that can be closed is an
// *unstructured.Unstructured. Of any other, the metadata is enough.
type Target struct {
	Kind schema.GroupVersionKind
	metav1.Object
}

// Ref returns the target's name.
func (t Target) Ref() Ref { return Ref{t.Kind.GroupKind(), t.GetNamespace(), t.GetName()} }

// LabelKey returns the key of the label that attaches an offer.
func LabelKey(offer types.NamespacedName) string {
	return offer.Namespace + v1alpha1.AttachDomain + offer.Name
}

// Labelled returns the offers that an object's own labels name, in order.
func Labelled(object metav1.Object) []types.NamespacedName {
	var offers []types.NamespacedName
	for key := range object.GetLabels() {
		if namespace, name, found := strings.Cut(key, v1alpha1.AttachDomain); found {
			offers = append(offers, types.NamespacedName{Namespace: namespace, Name: name})
		}
	}
	slices.SortFunc(offers, compareNames)
	return offers
}

func compareNames(a, b types.NamespacedName) int {
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}

// Lineage returns the name of a namespace and then those of its ancestors, nearest first.
func Lineage(namespace metav1.Object) []string {
	return append([]string{namespace.GetName()}, tree.Ancestors(namespace.GetLabels())...)
}
