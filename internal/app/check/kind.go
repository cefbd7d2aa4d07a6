package check

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	runtimeschema "k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bylaw-dev/bylaw/internal/eval"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
)

// Key identifies an object in a cluster.
type Key struct {
	runtimeschema.GroupKind
	Namespace, Name string
}

// Key returns the identity that an object would have.
func (c *Checker) Key(object *unstructured.Unstructured) Key {
	kind, _ := c.kindOf(object)
	return Key{kind.GroupKind(), c.namespaceOf(object, kind), object.GetName()}
}

// Serves reports whether an object can be sent to a subresource such as "deployments/scale".
func (c *Checker) Serves(resource string, object *unstructured.Unstructured) bool {
	request, _ := c.route(object, resource)
	return request.SubResource != ""
}

// route returns an empty request for where an object is sent, and whether its kind is known.
func (c *Checker) route(object *unstructured.Unstructured, resource string) (eval.Request, bool) {
	if plural, name, ok := strings.Cut(resource, "/"); ok {
		wanted := schema.Subresource{Name: name, Kind: object.GroupVersionKind()}
		for _, kind := range c.set.Catalog.Kinds() {
			if kind.Resource == plural && slices.Contains(c.set.Catalog.Subresources(kind), wanted) {
				return eval.Request{Kind: kind, SubResource: name}, true
			}
		}
	}
	kind, known := c.kindOf(object)
	return eval.Request{Kind: kind}, known
}

// kindOf looks an object's kind up, and guesses what it must if no schema is known.
func (c *Checker) kindOf(object *unstructured.Unstructured) (kind schema.Kind, known bool) {
	gvk := object.GroupVersionKind()
	if kind, known = c.set.Catalog.Lookup(gvk); known {
		return kind, true
	}
	for _, other := range c.set.Catalog.Kinds() {
		if other.GroupKind() == gvk.GroupKind() {
			other.GroupVersionKind = gvk
			return other, false
		}
	}
	return schema.Kind{
		GroupVersionKind: gvk, Resource: c.guessPlural(gvk),
		Namespaced: object.GetNamespace() != "" || !strings.HasPrefix(gvk.Kind, "Cluster"),
	}, false
}

// guessed returns the assumption behind the verdict on an object of an unknown kind.
func (c *Checker) guessed(object *unstructured.Unstructured) eval.Assumption {
	subject := object.GetAPIVersion() + " " + object.GetKind()
	if served, ok := c.set.Catalog.Successor(object.GroupVersionKind()); ok {
		subject += " (Kubernetes serves it as " + served.GroupVersion().String() + ")"
	}
	return eval.Assumption{Topic: eval.AssumedKind, Subject: subject}
}

// guessPlural prefers a spelling that some policy uses for the kind's group.
func (c *Checker) guessPlural(gvk runtimeschema.GroupVersionKind) string {
	spellings := plurals(strings.ToLower(gvk.Kind))
	var rules []admissionv1.NamedRuleWithOperations
	for _, p := range c.policies {
		if constraints := p.VAP.Spec.MatchConstraints; constraints != nil {
			rules = append(rules, constraints.ResourceRules...)
		}
	}
	for _, p := range c.mutating {
		rules = append(rules, p.MAP.Spec.MatchConstraints.ResourceRules...)
	}
	for _, plural := range spellings {
		for _, rule := range rules {
			if slices.Contains(rule.Resources, plural) && (slices.Contains(rule.APIGroups, gvk.Group) || slices.Contains(rule.APIGroups, "*")) {
				return plural
			}
		}
	}
	return spellings[0]
}

// plurals returns the ways to put a noun in the plural, the likeliest first.
func plurals(noun string) []string {
	stem, endsInY := strings.CutSuffix(noun, "y")
	others := []string{noun + "s", noun + "es", stem + "ies", noun}
	switch {
	case endsInY && strings.TrimRight(stem, "aeiou") == stem:
		return append([]string{stem + "ies"}, others...)
	case slices.ContainsFunc([]string{"s", "x", "z", "ch", "sh"}, func(end string) bool { return strings.HasSuffix(noun, end) }):
		return append([]string{noun + "es"}, others...)
	}
	return others
}

func (c *Checker) namespaceOf(object *unstructured.Unstructured, kind schema.Kind) string {
	if !kind.Namespaced {
		return ""
	}
	return cmp.Or(object.GetNamespace(), c.set.Options.Namespace)
}

// place returns an object in the namespace that it would get, which is none for a cluster-scoped kind.
func (c *Checker) place(object *unstructured.Unstructured, kind schema.Kind) *unstructured.Unstructured {
	if object == nil || object.GetNamespace() == c.namespaceOf(object, kind) {
		return object
	}
	metadata, isMap := object.Object["metadata"].(map[string]any)
	_, isText := metadata["namespace"].(string)
	if !isMap && object.Object["metadata"] != nil || !isText && metadata["namespace"] != nil {
		// The wrong type stays, for the schema to find.
		return object
	}
	placed := &unstructured.Unstructured{Object: maps.Clone(object.Object)}
	placed.Object["metadata"] = map[string]any{}
	maps.Copy(placed.Object["metadata"].(map[string]any), metadata)
	placed.SetNamespace(c.namespaceOf(object, kind))
	return placed
}
