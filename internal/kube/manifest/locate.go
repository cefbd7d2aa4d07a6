package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	yamlv3 "go.yaml.in/yaml/v3"

	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
)

// tree returns the document's syntax tree, or nil if it does not parse. It follows YAML 1.2, and kubectl 1.1.
func (d *document) tree() *yamlv3.Node {
	d.parseTree.Do(func() {
		var node yamlv3.Node
		decoder := yamlv3.NewDecoder(bytes.NewReader(d.text))
		if decoder.Decode(&node) == nil && errors.Is(decoder.Decode(new(yamlv3.Node)), io.EOF) {
			d.root = node.Content[0]
		}
	})
	return d.root
}

// forgetTree frees the tree, which is ten times the size of the text, until a line is asked for.
func (d *document) forgetTree() { d.parseTree, d.root = sync.Once{}, nil }

// locate follows a path from the node at start as far as it can, and returns the line of the file that it reached.
func (d *document) locate(start, path fieldpath.Path, fallback int) int {
	node, line := d.tree(), fallback
	for _, step := range slices.Concat(start, path) {
		var label *yamlv3.Node
		if label, node = child(node, step); node == nil {
			break
		}
		line = d.line + label.Line - 1
	}
	return line
}

// child returns the value that a step leads to, and the node that names it: its key, or the item itself.
func child(node *yamlv3.Node, step fieldpath.Step) (label, value *yamlv3.Node) {
	switch {
	case node == nil:
	case node.Kind == yamlv3.AliasNode:
		return child(node.Alias, step)
	case node.Kind == yamlv3.SequenceNode && step.Kind == fieldpath.Index && step.Index < len(node.Content):
		return node.Content[step.Index], node.Content[step.Index]
	case node.Kind == yamlv3.MappingNode && step.Kind == fieldpath.Key:
		// The last entry wins, even if it is a merge.
		for i := len(node.Content) - 2; i >= 0 && value == nil; i -= 2 {
			if key := node.Content[i]; key.Tag == mergeTag {
				label, value = mergedChild(node.Content[i+1], step)
			} else if key.Value == step.Key {
				label, value = key, node.Content[i+1]
			}
		}
	}
	return label, value
}

const mergeTag = "!!merge"

func mergedChild(merged *yamlv3.Node, step fieldpath.Step) (label, value *yamlv3.Node) {
	if merged.Kind != yamlv3.SequenceNode {
		return child(merged, step)
	}
	for _, item := range merged.Content {
		if label, value = child(item, step); value != nil {
			break
		}
	}
	return label, value
}

// duplicateKeys warns of each key that a mapping at or below the node holds twice.
func (d *document) duplicateKeys(node *yamlv3.Node) (warnings diag.List) {
	if node == nil {
		return nil
	}
	lines := map[string]int{}
	for i, inner := range node.Content {
		if node.Kind != yamlv3.MappingNode || i%2 == 1 {
			warnings = append(warnings, d.duplicateKeys(inner)...)
			continue
		}
		line := d.line + inner.Line - 1
		if earlier, seen := lines[inner.Value]; seen && inner.Tag != mergeTag {
			warnings = append(warnings, diag.Diagnostic{
				ID: "duplicate-key", Severity: diag.Warning, Position: diag.Position{File: d.file.name, Line: line},
				Message: fmt.Sprintf("%q is set again, so its value on line %d is ignored", inner.Value, earlier),
				Remedy:  "keep one, or put --- between two objects",
			})
		}
		lines[inner.Value] = line
	}
	return warnings
}
