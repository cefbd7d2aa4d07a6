// Package delta compares JSON values, as unstructured objects hold them.
package delta

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
)

// Operation is an operation of a JSON patch (RFC 6902).
type Operation struct {
	// Op is add, replace or remove.
	Op   string
	Path fieldpath.Path
	// Old is nil for add, and Value for remove.
	Old, Value any
}

// The values of Op.
const (
	Add     = "add"
	Replace = "replace"
	Remove  = "remove"
)

var pointerEscapes = strings.NewReplacer("~", "~0", "/", "~1")

// Pointer returns a path without [*] as a JSON pointer.
func Pointer(path fieldpath.Path) string {
	var text strings.Builder
	for _, step := range path {
		if text.WriteByte('/'); step.Kind == fieldpath.Index {
			text.WriteString(strconv.Itoa(step.Index))
		} else {
			text.WriteString(pointerEscapes.Replace(step.Key))
		}
	}
	return text.String()
}

// MarshalJSON writes the operation as RFC 6902 has it.
func (o Operation) MarshalJSON() ([]byte, error) {
	fields := map[string]any{"op": o.Op, "path": Pointer(o.Path)}
	if o.Op != Remove {
		fields["value"] = o.Value
	}
	return json.Marshal(fields)
}

// Between returns the patch that turns one value into another.
func Between(before, after any) []Operation { return between(nil, nil, before, after) }

func between(patch []Operation, path fieldpath.Path, before, after any) []Operation {
	if reflect.DeepEqual(before, after) {
		return patch
	}
	if from, to, ok := both[map[string]any](before, after); ok {
		keys := slices.AppendSeq(slices.Collect(maps.Keys(from)), maps.Keys(to))
		slices.Sort(keys)
		for _, key := range slices.Compact(keys) {
			old, was := from[key]
			switch value, is := to[key]; {
			case !was:
				patch = append(patch, Operation{Op: Add, Path: path.Key(key), Value: value})
			case !is:
				patch = append(patch, Operation{Op: Remove, Path: path.Key(key), Old: old})
			default:
				patch = between(patch, path.Key(key), old, value)
			}
		}
		return patch
	}
	if from, to, ok := both[[]any](before, after); ok {
		return betweenLists(patch, path, from, to)
	}
	return append(patch, Operation{Op: Replace, Path: path, Old: before, Value: after})
}

func betweenLists(patch []Operation, path fieldpath.Path, from, to []any) []Operation {
	at := 0
	for _, pair := range Align(from, to) {
		switch {
		case pair.After < 0:
			patch = append(patch, Operation{Op: Remove, Path: path.Index(at), Old: from[pair.Before]})
			continue
		case pair.Before < 0:
			patch = append(patch, Operation{Op: Add, Path: path.Index(at), Value: to[pair.After]})
		default:
			patch = between(patch, path.Index(at), from[pair.Before], to[pair.After])
		}
		at++
	}
	return patch
}

func both[T any](a, b any) (first, second T, ok bool) {
	first, isFirst := a.(T)
	second, isSecond := b.(T)
	return first, second, isFirst && isSecond
}

// Pair holds the indexes of one item in two lists. An index is -1 where a list lacks the item.
type Pair struct{ Before, After int }

// Align pairs the items of two lists, in order. Items are the same if they are equal or have one
// name. Where both lists have others between two such items, those are paired as they come.
func Align(before, after []any) (pairs []Pair) {
	i, j := 0, 0
	upTo := func(endBefore, endAfter int) {
		for ; i < endBefore && j < endAfter && mayBeSame(before[i], after[j]); i, j = i+1, j+1 {
			pairs = append(pairs, Pair{i, j})
		}
		for ; i < endBefore; i++ {
			pairs = append(pairs, Pair{i, -1})
		}
		for ; j < endAfter; j++ {
			pairs = append(pairs, Pair{-1, j})
		}
	}
	for next, item := range before {
		found := slices.IndexFunc(after[j:], func(other any) bool { return reflect.DeepEqual(item, other) })
		if found < 0 && Name(item) != "" {
			found = slices.IndexFunc(after[j:], func(other any) bool { return Name(item) == Name(other) })
		}
		if found >= 0 {
			upTo(next, j+found)
			pairs, i, j = append(pairs, Pair{i, j}), i+1, j+1
		}
	}
	upTo(len(before), len(after))
	return pairs
}

func mayBeSame(a, b any) bool { return Name(a) == Name(b) || Name(a) == "" || Name(b) == "" }

// Name returns the name of an item, or "" if it has none.
func Name(item any) string {
	fields, _ := item.(map[string]any)
	text, _ := fields["name"].(string)
	return text
}

// Carry makes in a value as it was written the changes that lead from before to after, where before
// is that value with its defaults. So the result gains no default. No argument is changed.
func Carry(written, before, after any) any {
	if reflect.DeepEqual(before, after) {
		return written
	}
	if from, to, ok := both[map[string]any](before, after); ok {
		fields, _ := written.(map[string]any)
		return carryFields(fields, from, to)
	}
	items, _ := written.([]any)
	from, to, ok := both[[]any](before, after)
	if !ok || len(items) != len(from) {
		return after
	}
	carried := make([]any, 0, len(to))
	for _, pair := range Align(from, to) {
		if pair.Before < 0 {
			carried = append(carried, to[pair.After])
		} else if pair.After >= 0 {
			carried = append(carried, Carry(items[pair.Before], from[pair.Before], to[pair.After]))
		}
	}
	return carried
}

func carryFields(written, from, to map[string]any) map[string]any {
	carried := map[string]any{}
	maps.Copy(carried, written)
	for key := range from {
		if _, stays := to[key]; !stays {
			delete(carried, key)
		}
	}
	for key, value := range to {
		if !reflect.DeepEqual(from[key], value) {
			carried[key] = Carry(written[key], from[key], value)
		}
	}
	return carried
}
