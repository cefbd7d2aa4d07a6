package crd

import (
	"reflect"
	"slices"
	"strings"

	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
)

// edit adds one constraint to a schema. It never loosens one that is there.
type edit struct {
	at      fieldpath.Path
	keyword string
	// value is one more entry for required and for CEL rules.
	value any
}

// apply reports whether the schema changed, which it does not if it already held the constraint.
func (e edit) apply(root *node) bool {
	n, _ := root.follow(e.at)
	existing, keyword, value := n.keywords[e.keyword], e.keyword, e.value
	switch {
	case keyword == celRules:
		if slices.Contains(n.rules(), value.(map[string]any)["rule"].(string)) {
			return false
		}
		value = append(n.list(keyword), value)
	case keyword == "required":
		value = with(n.list(keyword), value)
	case existing == nil || reflect.DeepEqual(existing, value):
	case keyword == "pattern":
		keyword, value = "allOf", with(n.list("allOf"), map[string]any{"pattern": value})
	case keyword == "enum":
		value = common(n.list(keyword), value.([]any))
	case !tighter(keyword, value, existing):
		return false
	default:
		delete(n.keywords, exclusive[keyword])
	}
	if reflect.DeepEqual(n.keywords[keyword], value) {
		return false
	}
	n.attach()
	n.keywords[keyword] = value
	return true
}

var exclusive = map[string]string{"minimum": "exclusiveMinimum", "maximum": "exclusiveMaximum"}

// tighter reports whether one value of a keyword such as maxItems allows less than another.
func tighter(keyword string, a, b any) bool {
	if strings.HasPrefix(keyword, "min") {
		return asFloat(a) > asFloat(b)
	}
	return asFloat(a) < asFloat(b)
}

func asFloat(number any) float64 {
	if integer, ok := number.(int64); ok {
		return float64(integer)
	}
	float, _ := number.(float64)
	return float
}

func contains(list []any, value any) bool {
	return slices.ContainsFunc(list, func(item any) bool { return reflect.DeepEqual(item, value) })
}

// with adds to a list the values that it lacks.
func with(list []any, values ...any) []any {
	for _, value := range values {
		if !contains(list, value) {
			list = append(list, value)
		}
	}
	return list
}

func common(a, b []any) []any {
	return slices.DeleteFunc(slices.Clone(a), func(item any) bool { return !contains(b, item) })
}
