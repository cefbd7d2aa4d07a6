package manifest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"

	yamlv3 "go.yaml.in/yaml/v3"

	"github.com/bylaw-dev/bylaw/internal/kube/delta"
)

// editor finds the lines of a document to replace. It goes down through block maps and lists, and
// writes anew only the entry or item in which that ends.
type editor struct {
	*document
	lines []string
	// indent and indentedLists are the document's style.
	indent        int
	indentedLists bool
}

func newEditor(d *document) *editor {
	e := &editor{document: d, lines: strings.Split(strings.TrimSuffix(string(d.text), "\n"), "\n")}
	e.learnStyle(d.tree())
	return e
}

func (e *editor) learnStyle(node *yamlv3.Node) {
	for i, inner := range node.Content {
		if node.Kind == yamlv3.MappingNode && i%2 == 1 && isBlock(inner) && inner.Anchor == "" {
			if depth := inner.Column - node.Content[i-1].Column; inner.Kind == yamlv3.MappingNode {
				e.indent = cmp.Or(e.indent, depth)
			} else {
				e.indentedLists = e.indentedLists || depth > 0
			}
		}
		e.learnStyle(inner)
	}
}

func isBlock(node *yamlv3.Node) bool {
	return len(node.Content) > 0 && node.Style&yamlv3.FlowStyle == 0
}

func (e *editor) inPlace(before, after any) []splice {
	splices, _ := e.edit(e.tree(), before, after, len(e.lines))
	return splices
}

func (e *editor) anew(before, after any) []splice {
	root := updated(withoutAliases(e.tree()), before, after)
	from := e.contentLine - e.line
	if e.isJSON && json.Valid(e.text) {
		return []splice{{from, e.end(from, len(e.lines), 0), e.renderJSON(root, from)}}
	}
	return []splice{{from, len(e.lines), e.render(root, "")}}
}

// edit returns the splices within a node that ends before a line, and whether those can make the change.
func (e *editor) edit(node *yamlv3.Node, before, after any, limit int) ([]splice, bool) {
	if reflect.DeepEqual(before, after) {
		return nil, true
	}
	fromFields, _ := before.(map[string]any)
	if fields, _ := after.(map[string]any); isBlock(node) && node.Kind == yamlv3.MappingNode && len(fields) > 0 {
		return e.editMap(node, fromFields, fields, limit)
	}
	fromItems, _ := before.([]any)
	if items, _ := after.([]any); isBlock(node) && len(items) > 0 && len(fromItems) == len(node.Content) {
		return e.editList(node, fromItems, items, limit)
	}
	return nil, false
}

func (e *editor) editMap(node *yamlv3.Node, before, after map[string]any, limit int) (splices []splice, ok bool) {
	column, to := node.Content[0].Column-1, 0
	for i := 0; i < len(node.Content); i += 2 {
		key, value := node.Content[i], node.Content[i+1]
		from, next := key.Line-1, limit
		if i+2 < len(node.Content) {
			next = node.Content[i+2].Line - 1
		}
		to = e.end(from, next, column)
		lead := e.lead(from, column)
		if _, stays := after[key.Value]; !stays && key.Tag != mergeTag {
			if strings.TrimSpace(lead) != "" {
				return nil, false // The line also holds the dash of an item.
			}
			splices = append(splices, splice{from: from, to: to})
		} else if inner, ok := e.edit(value, before[key.Value], after[key.Value], to); ok {
			splices = append(splices, inner...)
		} else {
			entry := mapping(uncommented(key), updated(value, before[key.Value], after[key.Value]))
			splices = append(splices, splice{from, to, e.render(entry, lead)})
		}
	}
	if added := newEntries(node, before, after); len(added) > 0 {
		splices = append(splices, splice{to, to, e.render(mapping(added...), strings.Repeat(" ", column))})
	}
	return splices, true
}

func (e *editor) editList(node *yamlv3.Node, before, after []any, limit int) (splices []splice, ok bool) {
	first := node.Content[0]
	lead, _, dashed := strings.Cut(e.lead(first.Line-1, first.Column-1), "-")
	if !dashed || strings.Count(e.lead(first.Line-1, first.Column-1), "-") > 1 {
		return nil, false
	}
	item := func(value *yamlv3.Node) []string {
		return e.render(&yamlv3.Node{Kind: yamlv3.SequenceNode, Content: []*yamlv3.Node{uncommented(value)}}, lead)
	}
	to := first.Line - 1
	for to > 0 && strings.HasPrefix(e.lines[to-1], lead+"#") {
		to-- // A comment above the first item stays with it.
	}
	for _, pair := range delta.Align(before, after) {
		if pair.Before < 0 {
			splices = append(splices, splice{to, to, item(nodeOf(after[pair.After]))})
			continue
		}
		old, next := node.Content[pair.Before], limit
		if pair.Before+1 < len(node.Content) {
			next = node.Content[pair.Before+1].Line - 1
		}
		if to = e.end(old.Line-1, next, len(lead)); pair.After < 0 {
			splices = append(splices, splice{from: old.Line - 1, to: to})
		} else if inner, ok := e.edit(old, before[pair.Before], after[pair.After], to); ok {
			splices = append(splices, inner...)
		} else {
			splices = append(splices, splice{old.Line - 1, to, item(updated(old, before[pair.Before], after[pair.After]))})
		}
	}
	return splices, true
}

// lead returns what stands on a line before a column.
func (e *editor) lead(line, column int) string {
	line = min(line, len(e.lines)-1)
	return e.lines[line][:min(column, len(e.lines[line]))]
}

// end returns the line after an entry or item. Blank lines, and comments that are not indented beyond it, belong to what follows.
func (e *editor) end(from, limit, column int) int {
	for limit = min(limit, len(e.lines)); limit > from+1; limit-- {
		line := e.lines[limit-1]
		if content := strings.TrimLeft(line, " \t"); content != "" && (content[0] != '#' || len(line)-len(content) > column) {
			break
		}
	}
	return limit
}

// render writes a node with a lead before its first line, and as many spaces before the others.
func (e *editor) render(node *yamlv3.Node, lead string) []string {
	var text bytes.Buffer
	encoder := yamlv3.NewEncoder(&text)
	encoder.SetIndent(max(e.indent, 2))
	if !e.indentedLists {
		encoder.CompactSeqIndent()
	}
	_ = encoder.Encode(node) // What could not be written does not read back.
	lines := strings.Split(strings.TrimSuffix(text.String(), "\n"), "\n")
	for i, line := range lines {
		if line != "" {
			lines[i], lead = lead+line, strings.Repeat(" ", len(lead))
		}
	}
	return lines
}

// renderJSON indents as the document's second line does. A document of one line stays one.
func (e *editor) renderJSON(root *yamlv3.Node, from int) []string {
	text := appendJSON(nil, root)
	if e.end(from, len(e.lines), 0) == from+1 {
		return []string{string(text)}
	}
	second := e.lines[from+1]
	var indented bytes.Buffer
	_ = json.Indent(&indented, text, "", strings.TrimSuffix(second, strings.TrimLeft(second, " \t"))) // As in render.
	return strings.Split(indented.String(), "\n")
}

func appendJSON(text []byte, node *yamlv3.Node) []byte {
	switch {
	case node.Kind == yamlv3.ScalarNode && node.Tag == "!!str":
		var quoted bytes.Buffer
		encoder := json.NewEncoder(&quoted)
		encoder.SetEscapeHTML(false)
		_ = encoder.Encode(node.Value) // A string cannot fail.
		return append(text, bytes.TrimSpace(quoted.Bytes())...)
	case node.Kind == yamlv3.ScalarNode:
		return append(text, node.Value...)
	}
	brackets, separators := "[]", ",,"
	if node.Kind == yamlv3.MappingNode {
		brackets, separators = "{}", ",:"
	}
	text = append(text, brackets[0])
	for i, inner := range node.Content {
		if i > 0 {
			text = append(text, separators[i%2])
		}
		text = appendJSON(text, inner)
	}
	return append(text, brackets[1])
}

// updated returns a node for a new value, which keeps all that it can of the old node.
func updated(node *yamlv3.Node, before, after any) *yamlv3.Node {
	if reflect.DeepEqual(before, after) {
		return node
	}
	if node.Kind == yamlv3.AliasNode {
		node = withoutAliases(node)
	}
	result := *node
	result.Content = nil
	fromFields, _ := before.(map[string]any)
	fromItems, _ := before.([]any)
	if fields, ok := after.(map[string]any); ok && node.Kind == yamlv3.MappingNode && len(node.Content) > 0 {
		for entry := range slices.Chunk(node.Content, 2) {
			if value, stays := fields[entry[0].Value]; stays {
				result.Content = append(result.Content, entry[0], updated(entry[1], fromFields[entry[0].Value], value))
			} else if entry[0].Tag == mergeTag {
				result.Content = append(result.Content, entry...)
			}
		}
		result.Content = append(result.Content, newEntries(node, fromFields, fields)...)
		return &result
	}
	if items, ok := after.([]any); ok && len(fromItems) > 0 && len(fromItems) == len(node.Content) {
		for _, pair := range delta.Align(fromItems, items) {
			if pair.Before < 0 {
				result.Content = append(result.Content, nodeOf(items[pair.After]))
			} else if pair.After >= 0 {
				result.Content = append(result.Content, updated(node.Content[pair.Before], fromItems[pair.Before], items[pair.After]))
			}
		}
		return &result
	}
	fresh := nodeOf(after)
	if fresh.LineComment = node.LineComment; fresh.Tag == "!!str" && node.Tag == "!!str" {
		fresh.Style = cmp.Or(fresh.Style, node.Style)
	}
	return fresh
}

// newEntries returns the keys and values that a mapping does not spell out, and now needs to.
func newEntries(node *yamlv3.Node, before, after map[string]any) (entries []*yamlv3.Node) {
	spelt := map[string]bool{}
	for entry := range slices.Chunk(node.Content, 2) {
		spelt[entry[0].Value] = true
	}
	for _, key := range orderedKeys(after) {
		if old, was := before[key]; !spelt[key] && (!was || !reflect.DeepEqual(old, after[key])) {
			entries = append(entries, stringNode(key), nodeOf(after[key]))
		}
	}
	return entries
}

// orderedKeys sorts keys, and puts the name first, as people do.
func orderedKeys(fields map[string]any) []string {
	keys := slices.Sorted(maps.Keys(fields))
	if i := slices.Index(keys, "name"); i > 0 {
		return slices.Concat(keys[i:i+1], keys[:i], keys[i+1:])
	}
	return keys
}

func nodeOf(value any) *yamlv3.Node {
	switch value := value.(type) {
	case map[string]any:
		return mapping(newEntries(mapping(), nil, value)...)
	case []any:
		node := &yamlv3.Node{Kind: yamlv3.SequenceNode}
		for _, item := range value {
			node.Content = append(node.Content, nodeOf(item))
		}
		return node
	case string:
		return stringNode(value)
	}
	text, _ := json.Marshal(value) // A JSON value cannot fail.
	return &yamlv3.Node{Kind: yamlv3.ScalarNode, Value: string(text)}
}

func mapping(content ...*yamlv3.Node) *yamlv3.Node {
	return &yamlv3.Node{Kind: yamlv3.MappingNode, Content: content}
}

// uncommented leaves out the comments above and below a node, whose lines no splice replaces.
func uncommented(node *yamlv3.Node) *yamlv3.Node {
	bare := *node
	bare.HeadComment, bare.FootComment = "", ""
	return &bare
}

// withoutAliases returns a copy with each alias and merge spelt out. Reading the document has shown that it stays within the limits.
func withoutAliases(node *yamlv3.Node) *yamlv3.Node {
	if node.Kind == yamlv3.AliasNode {
		return withoutAliases(node.Alias)
	}
	plain := *node
	plain.Anchor, plain.Content = "", nil
	for _, inner := range node.Content {
		plain.Content = append(plain.Content, withoutAliases(inner))
	}
	if node.Kind == yamlv3.MappingNode {
		plain.Content = withoutMerges(plain.Content)
	}
	return &plain
}

// withoutMerges puts in place of each << the entries that it brings, and keeps the last value of each key.
func withoutMerges(content []*yamlv3.Node) (plain []*yamlv3.Node) {
	index := map[string]int{}
	for entry := range slices.Chunk(content, 2) {
		if merged := entry[1]; entry[0].Tag == mergeTag && merged.Kind == yamlv3.MappingNode {
			entry = merged.Content
		} else if entry[0].Tag == mergeTag {
			entry = nil
			for _, source := range slices.Backward(merged.Content) {
				entry = append(entry, source.Content...)
			}
		}
		for pair := range slices.Chunk(entry, 2) {
			if i, seen := index[pair[0].Value]; seen {
				plain[i+1] = pair[1]
			} else {
				index[pair[0].Value], plain = len(plain), append(plain, pair...)
			}
		}
	}
	return plain
}
