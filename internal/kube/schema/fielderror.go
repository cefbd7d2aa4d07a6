package schema

import (
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
)

// faultsOf keeps the server's messages, and finds their fields in the object.
func faultsOf(errs field.ErrorList, object map[string]any) []Fault {
	var faults []Fault
	for _, err := range errs {
		faults = append(faults, Fault{Path: resolve(err.Field, object), Message: err.ErrorBody()})
	}
	return faults
}

// resolve reads a path as the API server prints it. The server quotes no key, so a.b may be one key
// or two, and a[0] a key or an index: the object decides.
func resolve(text string, value any) fieldpath.Path {
	if text == (*field.Path)(nil).String() {
		return nil
	}
	var path fieldpath.Path
	for text != "" {
		fields, isMap := value.(map[string]any)
		items, _ := value.([]any)
		bracketed := text[0] == '['
		var key string
		key, text = cutKey(text, fields)
		if index, err := strconv.Atoi(key); bracketed && !isMap && err == nil && index >= 0 {
			if path, value = path.Index(index), nil; index < len(items) {
				value = items[index]
			}
		} else {
			path, value = path.Key(key), fields[key]
		}
	}
	return path
}

// cutKey takes the longest key that the fields hold from the front of a path, or else the shortest possible.
func cutKey(text string, fields map[string]any) (key, rest string) {
	text, bracketed := strings.CutPrefix(strings.TrimPrefix(text, "."), "[")
	found := false
	for end := range len(text) + 1 {
		atEnd := end == len(text)
		if !atEnd && (bracketed && text[end] != ']' || !bracketed && text[end] != '.' && text[end] != '[') {
			continue
		}
		if _, held := fields[text[:end]]; held || !found {
			key, rest, found = text[:end], text[end:], true
		}
	}
	if bracketed {
		rest = strings.TrimPrefix(rest, "]")
	}
	return key, rest
}
