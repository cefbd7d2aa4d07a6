package repository

import (
	"fmt"
	"slices"
	"strings"

	yamlv3 "go.yaml.in/yaml/v3"

	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
)

// field returns the key and the value of an entry of a map, or nil.
func field(node *yamlv3.Node, key string) (label, value *yamlv3.Node) {
	if node == nil || node.Kind != yamlv3.MappingNode {
		return nil, nil
	}
	for pair := range slices.Chunk(node.Content, 2) {
		if pair[0].Value == key && pair[1].Alias != nil {
			return pair[0], pair[1].Alias
		} else if pair[0].Value == key {
			return pair[0], pair[1]
		}
	}
	return nil, nil
}

// textAt returns the scalar that some keys lead to, or "".
func textAt(node *yamlv3.Node, keys ...string) string {
	for _, key := range keys {
		if _, node = field(node, key); node == nil {
			return ""
		}
	}
	return node.Value
}

// itemsAt returns the items of the list under a key.
func itemsAt(node *yamlv3.Node, key string) []*yamlv3.Node {
	if _, list := field(node, key); list != nil && list.Kind == yamlv3.SequenceNode {
		return list.Content
	}
	return nil
}

// mergeKeys are the fields by which a patch finds an item of a list. The first that an item has counts.
var mergeKeys = []string{"mountPath", "containerPort", "port", "name"}

// item returns the item of a written list that became the built one at an index, or nil.
func item(list *yamlv3.Node, index int, built any) *yamlv3.Node {
	if list.Kind != yamlv3.SequenceNode {
		return nil
	}
	if index < len(list.Content) && sameItem(list.Content[index], built) {
		return list.Content[index]
	}
	if i := slices.IndexFunc(list.Content, func(node *yamlv3.Node) bool { return sameItem(node, built) }); i >= 0 {
		return list.Content[i]
	}
	return nil
}

// sameItem reports whether a built value can have come from a written one, going by its merge key if it has one.
func sameItem(written *yamlv3.Node, built any) bool {
	same := func(text string, value any) bool { return text == fmt.Sprint(value) || strings.Contains(text, "${") }
	if written.Kind == yamlv3.ScalarNode {
		return same(written.Value, built)
	}
	for _, key := range mergeKeys {
		if text := textAt(written, key); text != "" {
			return same(text, valueAt(built, fieldpath.Of(key)))
		}
	}
	return true
}

// findScalar returns the first key or value at or below a node that is wanted, or nil.
func findScalar(node *yamlv3.Node, wanted func(string) bool) *yamlv3.Node {
	if node == nil || node.Kind == yamlv3.ScalarNode && wanted(node.Value) {
		return node
	}
	for _, inner := range node.Content {
		if found := findScalar(inner, wanted); found != nil {
			return found
		}
	}
	return nil
}

// valueAt returns the JSON value at a path, or nil.
func valueAt(value any, path fieldpath.Path) any {
	for _, step := range path {
		fields, _ := value.(map[string]any)
		items, _ := value.([]any)
		if value = fields[step.Key]; step.Kind == fieldpath.Index && step.Index < len(items) {
			value = items[step.Index]
		}
	}
	return value
}
