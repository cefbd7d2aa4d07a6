package manifest

import (
	"bytes"
	"io"
	"regexp"
	"strings"

	yamlv3 "go.yaml.in/yaml/v3"
)

// WriteCompact is Write for objects that people will edit. A short list of words goes on one line,
// and a long sentence is folded.
func WriteCompact[T any](w io.Writer, objects ...T) error {
	var text bytes.Buffer
	if err := Write(&text, objects...); err != nil {
		return err
	}
	// The encoder cannot fold. So it writes a literal block with a comment, which is then made a folded one.
	mark := "# fold"
	for bytes.Contains(text.Bytes(), []byte(mark)) {
		mark += "ed"
	}
	text.Reset()
	if err := write(&text, objects, func(node *yamlv3.Node) { compact(node, mark) }); err != nil {
		return err
	}
	_, err := w.Write(bytes.ReplaceAll(text.Bytes(), []byte("|- "+mark+"\n"), []byte(">-\n")))
	return err
}

const compactWidth = 100

// sentence matches the text that folding keeps as it is: printable words with one space between them.
var sentence = regexp.MustCompile(`^[!-~]+( [!-~]+)+$`)

func compact(node *yamlv3.Node, mark string) {
	length, words := 0, node.Kind == yamlv3.SequenceNode
	for i, inner := range node.Content {
		compact(inner, mark)
		length += len(inner.Value) + len(", ")
		words = words && inner.Kind == yamlv3.ScalarNode && !strings.ContainsAny(inner.Value, " \n")
		if node.Kind == yamlv3.MappingNode && i%2 == 1 && len(inner.Value) > compactWidth && sentence.MatchString(inner.Value) {
			inner.Value, inner.Style, inner.LineComment = wrap(inner.Value), yamlv3.LiteralStyle, mark
		}
	}
	if words && length <= compactWidth {
		node.Style = yamlv3.FlowStyle
	}
}

// wrap puts line breaks in place of some spaces.
func wrap(text string) string {
	var lines []string
	for word := range strings.FieldsSeq(text) {
		if last := len(lines) - 1; last >= 0 && len(lines[last])+len(word) < compactWidth {
			lines[last] += " " + word
		} else {
			lines = append(lines, word)
		}
	}
	return strings.Join(lines, "\n")
}
