package manifest

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"

	yamlv3 "go.yaml.in/yaml/v3"
)

// Write prints objects as YAML documents. An object is anything that marshals to JSON: the fields of
// a struct keep their order, and the keys of a map are sorted. No line is folded. An empty status,
// which Go's zero values put there, is left out, unless it was read from a file as part of an Object.
func Write[T any](w io.Writer, objects ...T) error { return write(w, objects, func(*yamlv3.Node) {}) }

func write[T any](w io.Writer, objects []T, layOut func(*yamlv3.Node)) error {
	for i, object := range objects {
		data, err := json.Marshal(object)
		if err != nil {
			return fmt.Errorf("writing YAML: %w", err)
		}
		node, err := jsonNode(data)
		if err != nil {
			return fmt.Errorf("writing YAML: %w", err)
		}
		if _, wasRead := any(object).(*Object); !wasRead {
			tidy(node)
		}
		if layOut(node); i > 0 {
			if _, err := io.WriteString(w, "---\n"); err != nil {
				return err
			}
		}
		encoder := yamlv3.NewEncoder(w)
		encoder.SetIndent(2)
		encoder.CompactSeqIndent()
		if err := encoder.Encode(node); err != nil {
			return err
		}
		if err := encoder.Close(); err != nil {
			return err
		}
	}
	return nil
}

// tidy puts apiVersion first, where Go's types have kind, and drops an empty status.
func tidy(object *yamlv3.Node) {
	if object.Kind != yamlv3.MappingNode {
		return
	}
	var first, rest []*yamlv3.Node
	for entry := range slices.Chunk(object.Content, 2) {
		if entry[0].Value == "apiVersion" {
			first = entry
		} else if entry[0].Value != "status" || !isEmpty(entry[1]) {
			rest = append(rest, entry...)
		}
	}
	object.Content = slices.Concat(first, rest)
}

func isEmpty(node *yamlv3.Node) bool {
	for i, inner := range node.Content {
		if (node.Kind != yamlv3.MappingNode || i%2 == 1) && !isEmpty(inner) {
			return false
		}
	}
	return node.Value == "" || node.Tag == "" && node.Value == "null"
}
