package manifest

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"

	yamlv3 "go.yaml.in/yaml/v3"
)

// Write prints objects as YAML documents. An object is anything that marshals to JSON: the fields of
// a struct keep their order, and the keys of a map are sorted. No line is folded, and an empty status,
// which only Go's zero values put there, is left out.
func Write[T any](w io.Writer, objects ...T) error {
	for i, object := range objects {
		data, err := json.Marshal(object)
		if err != nil {
			return fmt.Errorf("writing YAML: %w", err)
		}
		node, err := jsonNode(data)
		if err != nil {
			return fmt.Errorf("writing YAML: %w", err)
		}
		dropEmptyStatus(node)
		if i > 0 {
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

func dropEmptyStatus(object *yamlv3.Node) {
	for i := 0; object.Kind == yamlv3.MappingNode && i < len(object.Content); i += 2 {
		if object.Content[i].Value == "status" && isEmpty(object.Content[i+1]) {
			object.Content = slices.Delete(object.Content, i, i+2)
		}
	}
}

func isEmpty(node *yamlv3.Node) bool {
	for i, inner := range node.Content {
		if (node.Kind != yamlv3.MappingNode || i%2 == 1) && !isEmpty(inner) {
			return false
		}
	}
	return node.Value == "" || node.Tag == "" && node.Value == "null"
}
