// Package keyword holds the keywords of a rule, such as minimum and pattern, and turns a rule into
// clauses. A new keyword is one row in the table `keywords`.
package keyword

import (
	"fmt"
	"maps"
	"regexp/syntax"
	"slices"
	"strings"

	"github.com/google/cel-go/common/operators"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/compile/podsecurity"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
	"github.com/bylaw-dev/bylaw/internal/policy"
)

// demand is a test of self, with what to say when it fails.
type demand struct{ holds, message expr.Expr }

// keyword is one of the declarative demands that a rule can hold.
type keyword struct {
	name  string
	given func(*policy.Rule) bool
	// shapes are those of the values that it can judge, and suits names them. Nil means all.
	shapes []schema.Shape
	suits  string
	demand func(*policy.Rule, value) demand
}

// value is what is known of self at compile time.
type value struct {
	shape schema.Shape
	// secret keeps the value out of default messages, which reach logs.
	secret bool
}

var (
	numbers     = []schema.Shape{schema.Integer, schema.Number, schema.Quantity, schema.IntOrString}
	texts       = []schema.Shape{schema.String, schema.Quantity, schema.IntOrString}
	collections = []schema.Shape{schema.List, schema.Map, schema.Object}
)

var keywords = []keyword{
	{"minimum", func(r *policy.Rule) bool { return r.Minimum != nil }, numbers, "a number",
		func(r *policy.Rule, v value) demand { return v.bound(r.Minimum, operators.GreaterEquals, "at least") }},
	{"maximum", func(r *policy.Rule) bool { return r.Maximum != nil }, numbers, "a number",
		func(r *policy.Rule, v value) demand { return v.bound(r.Maximum, operators.LessEquals, "at most") }},
	{"minLength", func(r *policy.Rule) bool { return r.MinLength != nil }, texts, "a string",
		func(r *policy.Rule, v value) demand {
			return sized(v.text(), operators.GreaterEquals, *r.MinLength, "at least", "character")
		}},
	{"maxLength", func(r *policy.Rule) bool { return r.MaxLength != nil }, texts, "a string",
		func(r *policy.Rule, v value) demand {
			return sized(v.text(), operators.LessEquals, *r.MaxLength, "at most", "character")
		}},
	{"minItems", func(r *policy.Rule) bool { return r.MinItems != nil }, collections, "a list or map",
		func(r *policy.Rule, _ value) demand {
			return sized(policy.Self, operators.GreaterEquals, *r.MinItems, "at least", "item")
		}},
	{"maxItems", func(r *policy.Rule) bool { return r.MaxItems != nil }, collections, "a list or map",
		func(r *policy.Rule, _ value) demand {
			return sized(policy.Self, operators.LessEquals, *r.MaxItems, "at most", "item")
		}},
	{"pattern", func(r *policy.Rule) bool { return r.Pattern != "" }, texts, "a string", pattern},
	{"enum", func(r *policy.Rule) bool { return len(r.Enum) > 0 }, nil, "", enum},
	{"union", func(r *policy.Rule) bool { return r.Union != nil }, []schema.Shape{schema.Object, schema.Map}, "an object", union},
	{"unique", func(r *policy.Rule) bool { return r.Unique != "" }, slices.Concat(texts, numbers), "a string or a number", unique},
}

// Names returns the names of the keywords that test one value, as a rule spells them.
func Names() []string {
	names := make([]string, len(keywords))
	for i, k := range keywords {
		names[i] = k.name
	}
	return names
}

// Validate finds the faults that show without a schema.
func Validate(r *policy.Rule, f *diag.Collector) {
	if r.PodSecurity != nil {
		if _, err := podsecurity.Checks(*r.PodSecurity); err != nil {
			for fault := range strings.SplitSeq(err.Error(), "\n") {
				f.Errorf("invalid-value", r.At.Key("podSecurity"), "%s", fault)
			}
		}
		if r.Field != "" {
			f.Errorf("invalid-rule", r.At.Key("field"), "podSecurity judges the whole Pod, and takes no field")
		}
	}
	declarative := slices.IndexFunc(keywords, func(k keyword) bool { return k.given(r) })
	switch {
	case r.Enum != nil && len(r.Enum) == 0:
		f.Errorf("invalid-value", r.At.Key("enum"), "enum lists no value")
	case declarative < 0 && !r.Required && !r.Immutable && r.Require == "" && r.PodSecurity == nil:
		f.Errorf("invalid-rule", r.At, "the rule demands nothing").Remedy = "give it require, required, pattern or another keyword"
	case r.Field == "" && r.Required:
		f.Errorf("invalid-rule", r.At.Key("required"), "required needs a field")
	case r.Field == "" && declarative >= 0 && keywords[declarative].name != "union":
		f.Errorf("invalid-rule", r.At.Key(keywords[declarative].name), "%s needs a field", keywords[declarative].name)
	}
	for i, bound := range []*apiextensionsv1.JSON{r.Minimum, r.Maximum} {
		if bound != nil && !isQuantity(Decode(bound)) {
			f.Errorf("invalid-value", r.At.Key(keywords[i].name), "%s is not a number or a quantity", bound.Raw)
		}
	}
	if _, err := syntax.Parse(r.Pattern, syntax.Perl); err != nil {
		f.Errorf("invalid-value", r.At.Key("pattern"), "%v", err)
	}
	if r.Union != nil && (r.Union.Discriminator == "" || len(r.Union.Members) == 0) {
		f.Errorf("missing-field", r.At.Key("union"), "a union needs a discriminator and members")
	}
}

// CheckType finds the keywords that do not suit the type of the rule's field.
func CheckType(r *policy.Rule, t *schema.Type, f *diag.Collector) {
	v := value{shape: t.Shape()}
	for _, k := range keywords {
		if !k.given(r) {
			continue
		}
		if r.Field != "" && k.shapes != nil && v.shape != schema.Any && !slices.Contains(k.shapes, v.shape) {
			found := f.Errorf("wrong-type", r.At.Key(k.name), "%s needs %s, and %s is not one", k.name, k.suits, r.Field)
			if v.shape == schema.List || v.shape == schema.Map {
				found.Remedy = "to judge each entry, end the field with [*]"
			}
		}
	}
	if r.Union != nil && v.shape == schema.Object {
		for _, name := range append(slices.Sorted(maps.Values(r.Union.Members)), r.Union.Discriminator) {
			if _, ok := t.Field(name); !ok && name != "" {
				f.Errorf("unknown-path", r.At.Key("union"), "the union has no field %q", name).Remedy = diag.Suggest(name, t.FieldNames())
			}
		}
	}
}

// demands returns the tests for a rule's keywords.
func demands(r *policy.Rule, v value) []demand {
	var all []demand
	for _, k := range keywords {
		if k.given(r) {
			all = append(all, k.demand(r, v))
		}
	}
	return all
}

// First returns the test that the first keyword of a rule, such as minimum or union, makes of
// a `self` of the given shape, and its default message. Both are nil if the rule has no keyword.
func First(source v1alpha1.Rule, shape schema.Shape) (holds, message expr.Expr) {
	if all := demands(&policy.Rule{Rule: source}, value{shape: shape}); len(all) > 0 {
		return all[0].holds, all[0].message
	}
	return nil, nil
}

// Decode returns a value that was JSON when its bylaw was read.
func Decode(source *apiextensionsv1.JSON) (decoded any) {
	if source == nil || json.Unmarshal(source.Raw, &decoded) != nil {
		return nil
	}
	return decoded
}

func asQuantity(value any) (resource.Quantity, bool) {
	amount, err := resource.ParseQuantity(fmt.Sprint(value))
	return amount, err == nil
}

func isQuantity(value any) bool {
	_, ok := asQuantity(value)
	return ok
}

func (v value) text() expr.Expr {
	if v.shape == schema.String {
		return policy.Self
	}
	return expr.Call("string", policy.Self)
}

// instead ends a default message with the value that was found.
func (v value) instead(wanted string) expr.Expr {
	if v.secret {
		return expr.String(wanted)
	}
	return expr.Concat(expr.String(wanted+", not "), policy.Show(policy.Self))
}

// compare is self OPERATOR limit, as quantities.
func compare(operator string, limit expr.Expr) expr.Expr {
	return expr.Call(operator, expr.Template("quantity(string(self)).compareTo(quantity(_0))", limit), expr.Int(0))
}

func (v value) bound(source *apiextensionsv1.JSON, operator, relation string) demand {
	limit := Decode(source)
	holds, isAmount := expr.Call(operator, policy.Self, expr.Literal(limit)), "type(self) == int"
	if _, written := limit.(string); written || v.shape == schema.Quantity {
		holds, isAmount = compare(operator, expr.String(fmt.Sprint(limit))), "isQuantity(string(self))"
	}
	if v.shape == schema.IntOrString {
		// A percentage or the name of a port is within no bound.
		holds = expr.And(expr.Template(isAmount), holds)
	}
	return demand{holds, v.instead(fmt.Sprintf("must be %s %v", relation, limit))}
}

func sized(e expr.Expr, operator string, limit int64, relation, unit string) demand {
	if limit != 1 {
		unit += "s"
	}
	size := expr.Call("size", e)
	return demand{
		expr.Call(operator, size, expr.Int(limit)),
		expr.Concat(expr.String(fmt.Sprintf("must have %s %d %s, not ", relation, limit, unit)), expr.Call("string", size)),
	}
}

func pattern(r *policy.Rule, v value) demand {
	return demand{expr.Method(v.text(), "matches", expr.String(r.Pattern)), v.instead("must match " + r.Pattern)}
}

func enum(r *policy.Rule, v value) demand {
	values, names := make([]any, len(r.Enum)), make([]string, len(r.Enum))
	for i := range r.Enum {
		values[i] = Decode(&r.Enum[i])
		names[i] = strings.Trim(string(r.Enum[i].Raw), `"`)
	}
	wanted := "must be " + names[0]
	if len(names) > 1 {
		wanted = "must be one of " + strings.Join(names, ", ")
	}
	if v.shape == schema.Quantity {
		// An amount has many spellings, and the API server writes 1.5 as 1500m.
		amounts := slices.DeleteFunc(names, func(name string) bool { return !isQuantity(name) })
		return demand{expr.Loop(expr.Strings(amounts...), "exists", "amount", compare(operators.Equals, expr.Ident("amount"))), v.instead(wanted)}
	}
	return demand{expr.Call(operators.In, policy.Self, expr.Literal(values)), v.instead(wanted)}
}

// union demands each member exactly when the discriminator has one of its values.
func union(r *policy.Rule, _ value) demand {
	chosenBy := map[string][]string{}
	for _, choice := range slices.Sorted(maps.Keys(r.Union.Members)) {
		if member := r.Union.Members[choice]; member != "" {
			chosenBy[member] = append(chosenBy[member], choice)
		}
	}
	discriminator := expr.OrValue(expr.Optional(policy.Self, r.Union.Discriminator), expr.String(""))
	d := demand{expr.True, expr.String("")}
	for _, member := range slices.Backward(slices.Sorted(maps.Keys(chosenBy))) {
		present := expr.Has(policy.Self, member)
		holds := expr.Equal(present, expr.OneOf(discriminator, chosenBy[member]...))
		choice := r.Union.Discriminator + " is " + strings.Join(chosenBy[member], " or ")
		message := expr.If(present, expr.String(member+" may be set only when "+choice), expr.String(member+" is required when "+choice))
		d = demand{expr.And(holds, d.holds), expr.If(holds, d.message, message)}
	}
	return d
}

// unique does not name the other object, which may be another tenant's.
func unique(r *policy.Rule, v value) demand {
	wanted := expr.String("must be unique in the " + strings.ToLower(string(r.Unique)))
	if v.secret {
		return demand{r.CEL.Unique, wanted}
	}
	return demand{r.CEL.Unique, expr.Concat(wanted, expr.String(", and "), policy.Show(policy.Self), expr.String(" is taken"))}
}
