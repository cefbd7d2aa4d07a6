package index

import (
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Shape is the part of a value that is kept.
type Shape struct {
	Form Form `json:"form"`
	// Fields holds the keys that are kept of a Record.
	Fields map[string]*Shape `json:"fields,omitempty"`
	// Elem is what is kept of each item of a List, or each value of a Map.
	Elem *Shape `json:"elem,omitempty"`
}

// Form is the sort of a shape. The more the schema says of a value, the less CEL it takes to read it.
type Form string

// The forms.
const (
	// Presence keeps only that there is a value.
	Presence Form = "presence"
	Text     Form = "text"
	// Scalar keeps any value but a list or map. To read one of those is an error.
	Scalar Form = "scalar"
	// Record keeps some constant keys of a map.
	Record Form = "record"
	List   Form = "list"
	Map    Form = "map"
	// Any is a List or Map if it has Elem, and a Record if not. It also keeps a scalar.
	Any Form = "any"
)

// MaxDepth is how deep a shape may nest. Each level has separators of its own.
const MaxDepth = 26

// Every separator is the mark and one more character. In text, the mark is followed by an underscore.
const (
	mark        = "|"
	escapedMark = mark + "_"

	keyStart     = mark + "0"
	rowsStart    = mark + "1"
	rowSeparator = mark + "2"
	namespaceEnd = mark + "3"
)

func itemSeparator(depth int) string { return mark + string(rune('A'+depth)) }
func keySeparator(depth int) string  { return mark + string(rune('a'+depth)) }

func escape(text string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(text, "\uFFFD"), mark, escapedMark)
}

// A value starts with a tag. An absent one is empty.
const (
	tagString     = "s"
	tagInt        = "i"
	tagDouble     = "d"
	tagTrue       = "t"
	tagFalse      = "f"
	tagNull       = "n"
	tagMap        = "m"
	tagList       = "l"
	tagUnreadable = "x"
)

// encode returns what the shape keeps of a value. A value that the schema does not allow counts as absent.
func (s *Shape) encode(value any, depth int) string {
	fields, isMap := value.(map[string]any)
	items, isList := value.([]any)
	_, isText := value.(string)
	switch {
	case s.Form == Presence:
		return tagTrue
	case isMap && (s.Form == Record || s.Form == Any && s.Elem == nil):
		return s.encodeRecord(fields, depth)
	case isMap && (s.Form == Map || s.Form == Any):
		return s.encodeMap(fields, depth)
	case isList && (s.Form == List || s.Form == Any):
		return s.encodeList(items, depth)
	case s.Form == Scalar || s.Form == Any || s.Form == Text && isText:
		return encodeScalar(value)
	}
	return ""
}

func (s *Shape) fieldNames() []string { return slices.Sorted(maps.Keys(s.Fields)) }

func (s *Shape) encodeRecord(fields map[string]any, depth int) string {
	parts := make([]string, len(s.Fields))
	for i, name := range s.fieldNames() {
		if value, found := fields[name]; found {
			parts[i] = s.Fields[name].encode(value, depth+1)
		}
	}
	return tagMap + strings.Join(parts, itemSeparator(depth))
}

func (s *Shape) encodeMap(fields map[string]any, depth int) string {
	var parts []string
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		if value := s.Elem.encode(fields[key], depth+1); value != "" {
			parts = append(parts, escape(key)+keySeparator(depth)+value)
		}
	}
	return tagMap + strings.Join(parts, itemSeparator(depth))
}

func (s *Shape) encodeList(items []any, depth int) string {
	if s.Elem == nil {
		return tagList
	}
	var parts []string
	for _, item := range items {
		value := s.Elem.encode(item, depth+1)
		if s.Form == Any {
			value = keySeparator(depth) + value // One loop then reads both a list and a map.
		}
		if value != "" {
			parts = append(parts, value)
		}
	}
	return tagList + strings.Join(parts, itemSeparator(depth))
}

func encodeScalar(value any) string {
	switch value := value.(type) {
	case nil:
		return tagNull
	case string:
		return tagString + escape(value)
	case int64:
		return tagInt + strconv.FormatInt(value, 10)
	case float64:
		return tagDouble + strconv.FormatFloat(value, 'g', -1, 64)
	case bool:
		if value {
			return tagTrue
		}
		return tagFalse
	}
	return tagUnreadable
}
