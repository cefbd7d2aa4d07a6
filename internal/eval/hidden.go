package eval

import (
	"errors"
	"maps"
	"slices"

	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"

	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
)

// Hidden is a value of a request's object that only the cluster will know, such as an encrypted one.
// A rule that depends on it is Undecided.
type Hidden struct {
	Path fieldpath.Path
	// Why ends the sentence "the rule reads PATH, which".
	Why string
}

// firstHiddenID is the CEL ID of the unknown that stands for a request's first hidden value.
const firstHiddenID = 100

func hiddenValue(i int) *types.Unknown { return types.NewUnknown(int64(firstHiddenID+i), nil) }

// hiddenError stands in an object for one of a request's hidden values, and becomes an unknown if an
// expression ends in it. An unknown in the object itself would also make has() unknown.
type hiddenError int

func (hiddenError) Error() string { return "the value is hidden" }

// failure returns the value of an expression that ended in an error.
func failure(err error) ref.Val {
	if i, ok := errors.AsType[hiddenError](err); ok {
		return hiddenValue(int(i))
	}
	return types.NewErrFromString(err.Error())
}

// hide returns an object's content with a hiddenError in the place of each hidden value.
func (r Request) hide(content any) any {
	for i, hidden := range r.Hidden {
		content = withUnknown(content, hidden.Path, types.WrapErr(hiddenError(i)))
	}
	return content
}

// withUnknown copies a value along a path. An unknown item makes its whole list unknown, because
// CEL's `in` would take the item to differ from everything.
func withUnknown(value any, path fieldpath.Path, unknown ref.Val) any {
	if len(path) == 0 {
		return unknown
	}
	switch value := value.(type) {
	case map[string]any:
		inner, present := value[path[0].Key]
		if !present && len(path) > 1 {
			return value
		}
		copied := maps.Clone(value)
		copied[path[0].Key] = withUnknown(inner, path[1:], unknown)
		return copied
	case []any:
		if len(path) == 1 {
			return unknown
		} else if path[0].Index < len(value) {
			copied := slices.Clone(value)
			copied[path[0].Index] = withUnknown(value[path[0].Index], path[1:], unknown)
			return copied
		}
	}
	return value
}

// hiddenIn returns the first hidden value that an unknown waits for.
func (r Request) hiddenIn(unknown *types.Unknown) (Hidden, bool) {
	for i, hidden := range r.Hidden {
		if unknown.Contains(hiddenValue(i)) {
			return hidden, true
		}
	}
	return Hidden{}, false
}
