package crd

import (
	"math"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/compile/keyword"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
)

// asKeyword returns the plan that makes a part an OpenAPI keyword, or nil if none means exactly the same.
// The leaf is the node of the part's field.
func (p *part) asKeyword(leaf *node) *plan {
	if !expr.IsBool(p.guard, true) || !expr.IsBool(p.When, true) {
		return nil
	}
	if p.demand == "required" {
		return p.asRequired(leaf)
	}
	name, value := p.keyword(leaf)
	// A path with an index or a map's key is about one of the node's values.
	if value == nil || !slices.Equal(leaf.path, p.Field) || leaf.isResource() || leaf.isMetadata() {
		return nil
	}
	return &plan{class: classOfKeyword(name), form: name, at: leaf, choices: [][]edit{{{leaf.path, name, value}}}}
}

// asRequired requires every field on the way from the last [*], since a value is also absent when its parent is.
func (p *part) asRequired(leaf *node) *plan {
	path := p.requiredPath()
	if len(path) < len(p.Field) {
		leaf = leaf.parent
	}
	var edits []edit
	for _, step := range slices.Backward(path) {
		if step.Kind == fieldpath.Each {
			break
		}
		if leaf.implicit || leaf.parent.shape() != schema.Object {
			return nil
		}
		edits, leaf = append(edits, edit{leaf.parent.path, "required", step.Key}), leaf.parent
	}
	if !path.HasPrefix(leaf.path) {
		return nil
	}
	return &plan{class: structure, form: "required", at: leaf, choices: [][]edit{edits}}
}

// requiredPath returns the field, or for list[*] the list, whose items are always there.
func (p *part) requiredPath() fieldpath.Path {
	if last := len(p.Field) - 1; p.Field[last].Kind == fieldpath.Each {
		return p.Field[:last]
	}
	return p.Field
}

func (p *part) keyword(leaf *node) (name string, value any) {
	r, shape := &p.rule, leaf.shape()
	limit := map[string]*int64{"minLength": r.MinLength, "maxLength": r.MaxLength, "minItems": r.MinItems, "maxItems": r.MaxItems}[p.demand]
	switch {
	case r.Minimum != nil:
		return p.demand, numericBound(keyword.Decode(r.Minimum), shape, math.Ceil)
	case r.Maximum != nil:
		return p.demand, numericBound(keyword.Decode(r.Maximum), shape, math.Floor)
	case r.Enum != nil:
		return p.demand, enumValues(r.Enum, leaf)
	case r.Pattern != "" && shape == schema.String:
		return p.demand, r.Pattern
	case limit == nil:
	case strings.HasSuffix(p.demand, "Length") && shape == schema.String, strings.HasSuffix(p.demand, "Items") && shape == schema.List:
		return p.demand, *limit
	case strings.HasSuffix(p.demand, "Items") && (shape == schema.Map || shape == schema.Object):
		return strings.Replace(p.demand, "Items", "Properties", 1), *limit
	}
	return "", nil
}

// numericBound returns the value for minimum or maximum, or nil. The API server cuts the fraction off a bound
// before it compares a whole number with it, and refuses every int32 if the bound is out of that range.
func numericBound(limit any, shape schema.Shape, inward func(float64) float64) any {
	_, isText := limit.(string)
	switch bound := asFloat(limit); {
	case isText || math.Abs(bound) > math.MaxInt32:
		return nil
	case shape == schema.Integer:
		return int64(inward(bound))
	case shape == schema.Number && inward(bound) == math.Trunc(bound):
		return limit
	}
	return nil
}

// enumValues returns the values for enum, or nil. The API server converts a value to the type of each entry
// before it compares them, so that 1.5 passes for 1; hence all must be of the field's own type.
func enumValues(entries []apiextensionsv1.JSON, leaf *node) any {
	var values []any
	for _, entry := range entries {
		value, shape := keyword.Decode(&entry), schema.Any
		switch value.(type) {
		case string:
			shape = schema.String
		case int64:
			shape = schema.Integer
		case bool:
			shape = schema.Boolean
		}
		if shape == schema.Any || shape != leaf.shape() {
			return nil
		}
		values = append(values, value)
	}
	if existing := leaf.list("enum"); existing != nil && len(common(existing, values)) == 0 {
		return nil // An empty enum would allow everything.
	}
	return values
}
