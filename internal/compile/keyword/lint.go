package keyword

import (
	"slices"

	"github.com/bylaw-dev/bylaw/internal/compile/view"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
	"github.com/bylaw-dev/bylaw/internal/policy"
)

// Lint finds keywords that compile, but refuse what their author must have meant to allow.
func Lint(r *policy.Rule, way view.FieldAccess, f *diag.Collector) {
	shape := way.Leaf.Shape()
	for i := range r.Enum {
		at, value := r.At.Key("enum").Index(i), Decode(&r.Enum[i])
		if !canBe(shape, value) {
			f.Errorf("never-met", at, "%s is %s, and never equals %s", r.Field, shape, r.Enum[i].Raw).Remedy =
				"write strings in quotes, and numbers and booleans without"
		} else if r.Required && way.DropsZero() && slices.Contains([]any{false, int64(0), ""}, value) {
			f.Errorf("never-met", at, "the API server drops %s when it is %s, and then it is missing", r.Field, r.Enum[i].Raw).Remedy =
				"remove required: an absent value passes"
		}
	}
	crossed := func(low, high *int64) bool { return low != nil && high != nil && *low > *high }
	if crossed(r.MinLength, r.MaxLength) || crossed(r.MinItems, r.MaxItems) || exceeds(Decode(r.Minimum), Decode(r.Maximum)) {
		f.Errorf("never-met", r.At, "the lower bound is above the upper one, so no value passes")
	}
}

// canBe reports whether a value of a shape can equal a JSON value.
func canBe(shape schema.Shape, value any) bool {
	shapes := []schema.Shape{schema.Any}
	switch value.(type) {
	case string:
		shapes = append(shapes, schema.String, schema.IntOrString)
	case int64, float64:
		shapes = append(shapes, schema.Integer, schema.Number, schema.IntOrString)
	case bool:
		shapes = append(shapes, schema.Boolean)
	default:
		return true
	}
	return slices.Contains(shapes, shape) || shape == schema.Quantity && isQuantity(value)
}

func exceeds(low, high any) bool {
	a, hasLow := asQuantity(low)
	b, hasHigh := asQuantity(high)
	return hasLow && hasHigh && a.Cmp(b) > 0
}
