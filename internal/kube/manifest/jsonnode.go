package manifest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"

	yamlv3 "go.yaml.in/yaml/v3"
)

// jsonNode turns JSON into a YAML tree in block style, with the keys in the same order.
func jsonNode(data []byte) (*yamlv3.Node, error) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	return nextNode(decoder)
}

func nextNode(decoder *json.Decoder) (*yamlv3.Node, error) {
	token, err := decoder.Token()
	if err != nil {
		return nil, err
	}
	switch token := token.(type) {
	case nil:
		return &yamlv3.Node{Kind: yamlv3.ScalarNode, Value: "null"}, nil
	case string:
		return stringNode(token), nil
	case json.Delim:
		node := &yamlv3.Node{Kind: yamlv3.MappingNode}
		if token == '[' {
			node.Kind = yamlv3.SequenceNode
		}
		for decoder.More() {
			inner, err := nextNode(decoder)
			if err != nil {
				return nil, err
			}
			node.Content = append(node.Content, inner)
		}
		_, err = decoder.Token()
		return node, err
	default:
		return &yamlv3.Node{Kind: yamlv3.ScalarNode, Value: fmt.Sprint(token)}, nil
	}
}

// stringNode quotes what the encoder would leave bare though kubectl reads it otherwise: the words of YAML 1.1,
// such as "on", a merge key, and lines whose leading white space a literal block loses.
func stringNode(text string) *yamlv3.Node {
	node := &yamlv3.Node{Kind: yamlv3.ScalarNode, Tag: "!!str", Value: text}
	if isOldBoolean(text) || text == "<<" || strings.Contains(text, "\n") && strings.TrimLeft(text, " \t\n") != text || strings.ContainsAny(text, "\u2028\u2029") {
		node.Style = yamlv3.DoubleQuotedStyle
	}
	return node
}
