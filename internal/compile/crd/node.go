package crd

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
)

const celRules = "x-kubernetes-validations"

// node is a place in an OpenAPI schema. It works on the schema as it was read, and not on its Go
// type, so that a CRD comes out with nothing changed but what was added.
type node struct {
	keywords map[string]any
	// path leads to the values that the node describes, with [*] for items and map entries.
	path fieldpath.Path
	// written leads to the node itself, from the root of the schema.
	written fieldpath.Path
	parent  *node
	// implicit is true for apiVersion, kind, metadata and its names, which a resource has whatever its schema says.
	implicit bool
}

func (n *node) String() string { return cmp.Or(n.path.String(), "the object") }

func (n *node) text(keyword string) string {
	text, _ := n.keywords[keyword].(string)
	return text
}

func (n *node) list(keyword string) []any {
	list, _ := n.keywords[keyword].([]any)
	return list
}

func (n *node) is(keyword string) bool { return n.keywords[keyword] == true }

func (n *node) properties() map[string]any {
	properties, _ := n.keywords["properties"].(map[string]any)
	return properties
}

func (n *node) isResource() bool { return n.parent == nil || n.is("x-kubernetes-embedded-resource") }

func (n *node) isMetadata() bool {
	return n.implicit && n.parent.isResource() && n.name() == "metadata"
}

func (n *node) name() string { return n.path[len(n.path)-1].Key }

func (n *node) shape() schema.Shape {
	switch {
	case n.is("x-kubernetes-int-or-string"):
		return schema.IntOrString
	case n.text("type") == "object" && n.elem() != nil:
		return schema.Map
	}
	return map[string]schema.Shape{
		"object": schema.Object, "array": schema.List, "string": schema.String,
		"integer": schema.Integer, "number": schema.Number, "boolean": schema.Boolean,
	}[n.text("type")]
}

// property returns a field of an object, or nil.
func (n *node) property(name string) *node {
	keywords, found := n.properties()[name].(map[string]any)
	child := &node{keywords: keywords, path: n.path.Key(name), written: n.written.Key("properties", name), parent: n}
	implicitType := "string"
	switch {
	case n.isResource() && name == "metadata":
		child.implicit, implicitType = true, "object"
	case n.isResource():
		child.implicit = name == "apiVersion" || name == "kind"
	case n.isMetadata():
		child.implicit = name == "name" || name == "generateName"
	}
	if !found && !child.implicit {
		return nil
	}
	if !found {
		child.keywords = map[string]any{"type": implicitType}
	}
	return child
}

// elem returns the items of a list or the values of a map, or nil.
func (n *node) elem() *node {
	for _, keyword := range []string{"items", "additionalProperties"} {
		if keywords, found := n.keywords[keyword].(map[string]any); found {
			return &node{keywords: keywords, path: n.path.Each(), written: n.written.Key(keyword), parent: n}
		}
	}
	return nil
}

// child returns the node for the values that a step leads to, or nil.
func (n *node) child(step fieldpath.Step) *node {
	switch shape := n.shape(); {
	case shape == schema.Object && step.Kind == fieldpath.Key:
		return n.property(step.Key)
	case shape == schema.Map && step.Kind != fieldpath.Index, shape == schema.List && step.Kind != fieldpath.Key:
		return n.elem()
	}
	return nil
}

// follow returns the last node along a path, and the steps that the schema lacks.
func (n *node) follow(path fieldpath.Path) (*node, fieldpath.Path) {
	for i, step := range path {
		child := n.child(step)
		if child == nil {
			return n, path[i:]
		}
		n = child
	}
	return n, nil
}

// all yields the node and those below it, parents first and in a fixed order.
func (n *node) all() iter.Seq[*node] {
	return func(yield func(*node) bool) { n.walk(yield) }
}

func (n *node) walk(yield func(*node) bool) bool {
	if !yield(n) {
		return false
	}
	for _, name := range slices.Sorted(maps.Keys(n.properties())) {
		if child := n.property(name); child != nil && !child.walk(yield) {
			return false
		}
	}
	return n.elem() == nil || n.elem().walk(yield)
}

func (n *node) requires(name string) bool { return slices.Contains(n.list("required"), any(name)) }

// alwaysPresent reports whether every valid parent holds a value at the node.
func (n *node) alwaysPresent() bool {
	if n.implicit || n.parent.shape() != schema.Object || n.is("nullable") {
		return false
	}
	return n.parent.requires(n.name()) || n.keywords["default"] != nil
}

// attach makes an implicit node a part of the schema.
func (n *node) attach() {
	if !n.implicit {
		return
	}
	n.parent.attach()
	if n.parent.properties() == nil {
		n.parent.keywords["properties"] = map[string]any{}
	}
	n.parent.properties()[n.name()] = n.keywords
}

// rules returns the text of each CEL rule at the node.
func (n *node) rules() []string {
	var texts []string
	for _, rule := range n.list(celRules) {
		fields, _ := rule.(map[string]any)
		text, _ := fields["rule"].(string)
		texts = append(texts, text)
	}
	return texts
}
