package manifest

import (
	"bytes"
	"math"
	"regexp"
	"strconv"

	yamlv3 "go.yaml.in/yaml/v3"
)

// bareTag matches what may be the tag "!", which makes a scalar a string and leaves no trace in a tree.
var bareTag = regexp.MustCompile(`!([^!-~]|<)`)

// plainValue takes the document's value from its syntax tree, so that one parse gives both values and lines.
// Where a third of the objects have findings, a second parse costs `check` a fifth more CPU time.
// It declines whatever the tree's parser and kubectl's might read differently: faults, tabs, tags,
// aliases, merges, keys that repeat or are no strings, and the rarer spellings of scalars.
func (d *document) plainValue() (value any, ok bool) {
	if bytes.ContainsRune(d.text, '\t') || bareTag.Match(d.text) || d.tree() == nil {
		return nil, false
	}
	return plainNode(d.tree(), 0)
}

func plainNode(node *yamlv3.Node, depth int) (value any, ok bool) {
	if node.Style&yamlv3.TaggedStyle != 0 || depth > MaxDepth {
		return nil, false
	}
	switch node.Kind {
	case yamlv3.ScalarNode:
		return plainScalar(node)
	case yamlv3.SequenceNode:
		items := make([]any, len(node.Content))
		for i, item := range node.Content {
			if items[i], ok = plainNode(item, depth+1); !ok {
				return nil, false
			}
		}
		return items, true
	case yamlv3.MappingNode:
		fields := make(map[string]any, len(node.Content)/2)
		for i := 0; i < len(node.Content); i += 2 {
			key := node.Content[i]
			if fields[key.Value], ok = plainNode(node.Content[i+1], depth+1); !ok || !isString(key) {
				return nil, false
			}
		}
		return fields, 2*len(fields) == len(node.Content)
	}
	return nil, false
}

func plainScalar(node *yamlv3.Node) (value any, ok bool) {
	switch node.Tag {
	case "!!null":
		return nil, true
	case "!!bool":
		truth, err := strconv.ParseBool(node.Value)
		return truth, err == nil
	case "!!int":
		number, err := strconv.ParseInt(node.Value, 0, 64)
		return number, err == nil
	case "!!float":
		number, err := strconv.ParseFloat(node.Value, 64)
		return number, err == nil && number != math.Trunc(number)
	}
	return node.Value, isString(node)
}

func isString(node *yamlv3.Node) bool {
	isBare := node.Style == 0
	return node.Kind == yamlv3.ScalarNode && node.Style&yamlv3.TaggedStyle == 0 &&
		(!isBare || node.Tag == "!!timestamp" || node.Tag == "!!str" && !isOldBoolean(node.Value))
}

// isOldBoolean reports whether a word is a boolean to kubectl, which reads YAML 1.1, but a string in YAML 1.2.
func isOldBoolean(word string) bool {
	switch word {
	case "y", "Y", "yes", "Yes", "YES", "on", "On", "ON", "n", "N", "no", "No", "NO", "off", "Off", "OFF":
		return true
	}
	return false
}
