package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"

	yamlv2 "go.yaml.in/yaml/v2"
	kjson "sigs.k8s.io/json"
)

// The limits on one YAML or JSON document. A file may hold any number of documents.
const (
	// MaxDocumentBytes bounds its text, and also its keys and values once aliases are expanded.
	MaxDocumentBytes = 64 << 20
	// MaxDepth bounds the nesting of its maps and lists.
	MaxDepth = 200
)

var (
	errTooLarge = fmt.Errorf("the document is larger than the limit of %d MiB", MaxDocumentBytes>>20)
	errExpands  = fmt.Errorf("aliases expand the document beyond the limit of %d MiB", MaxDocumentBytes>>20)
	errTooDeep  = fmt.Errorf("the document is nested deeper than the limit of %d levels", MaxDepth)
	errTrailing = errors.New("more follows the end of the document")
)

// value returns the document's content as JSON values, and whether a key may have been set twice.
//
// The result is that of kubectl's sigs.k8s.io/yaml, but without printing JSON and parsing that again.
// All but plain documents go through the same parser as there.
func (d *document) value() (value any, repeats bool, err error) {
	if d.isJSON {
		if duplicates, err := kjson.UnmarshalStrict(d.text, &value, kjson.DisallowDuplicateFields); err == nil {
			value, err = convert(value)
			return value, len(duplicates) > 0, err
		}
	}
	if value, ok := d.plainValue(); ok {
		return value, false, nil
	}
	value, err = parseYAML(d.text, true)
	if _, repeats = errors.AsType[*yamlv2.TypeError](err); repeats {
		value, err = parseYAML(d.text, false)
	}
	if err != nil {
		return nil, false, err
	}
	value, err = convert(value)
	return value, repeats, err
}

// parseYAML is the parser that kubectl uses. If strict, a key that is set twice is a TypeError.
func parseYAML(text []byte, strict bool) (value any, err error) {
	decoder := yamlv2.NewDecoder(bytes.NewReader(text))
	decoder.SetStrict(strict)
	if err := decoder.Decode(&value); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	switch err := decoder.Decode(new(any)); {
	case errors.Is(err, io.EOF):
		return value, nil
	case err != nil:
		return nil, err
	default:
		return nil, errTrailing
	}
}

// convert turns what a parser returns into JSON values, within the limits.
func convert(parsed any) (any, error) {
	c := converter{room: MaxDocumentBytes}
	value := c.convert(parsed, 0)
	return value, c.err
}

type converter struct {
	room int
	err  error
}

func (c *converter) convert(value any, depth int) any {
	if c.room--; c.room < 0 {
		c.err = errExpands
	} else if depth > MaxDepth {
		c.err = errTooDeep
	}
	if c.err != nil {
		return nil
	}
	switch value := value.(type) {
	case map[any]any:
		fields := make(map[string]any, len(value))
		for key, inner := range value {
			fields[c.key(key)] = c.convert(inner, depth+1)
		}
		return fields
	case map[string]any:
		for key, inner := range value {
			value[key] = c.convert(inner, depth+1)
		}
		return value
	case []any:
		for i, item := range value {
			value[i] = c.convert(item, depth+1)
		}
		return value
	}
	return c.scalar(value)
}

func (c *converter) scalar(value any) any {
	switch typed := value.(type) {
	case string:
		c.room -= len(typed)
	case int:
		return int64(typed)
	case uint64:
		return float64(typed)
	case float64:
		if math.IsNaN(typed) || math.IsInf(typed, 0) {
			c.err = fmt.Errorf("JSON has no number %v; put the value in quotes", typed)
		} else if typed == math.Trunc(typed) && math.Abs(typed) < math.MaxInt64 {
			return int64(typed)
		}
	case nil, bool, int64:
	default:
		c.err = fmt.Errorf("JSON has no form for %v; put the value in quotes, without a tag", typed)
	}
	return value
}

func (c *converter) key(key any) string {
	switch key := key.(type) {
	case string:
		c.room -= len(key)
		return key
	case float64:
		return strings.NewReplacer("+Inf", ".inf", "Inf", ".inf", "NaN", ".nan").Replace(strconv.FormatFloat(key, 'g', -1, 32))
	case int, int64, bool:
		return fmt.Sprint(key)
	}
	c.err = fmt.Errorf("%v cannot be a key; put it in quotes", key)
	return ""
}
