package lookup

import (
	"maps"
	"slices"

	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
)

// origin says which parts of looked-up objects a value may be, or may hold. It is nil for a value that has none.
type origin struct {
	// parts are those that the value may be.
	parts []*usage
	// fields and others are the members of a list or map that an expression built: those under constant keys, and the rest.
	fields map[string]*origin
	others *origin
}

func listOf(item *origin) *origin {
	if item == nil {
		return nil
	}
	return &origin{others: item}
}

// either returns the origin of a value that may be one of two.
func either(a, b *origin) *origin {
	if a == nil || a == b {
		return b
	} else if b == nil {
		return a
	}
	both := &origin{parts: slices.Clone(a.parts), fields: map[string]*origin{}, others: either(a.others, b.others)}
	for _, part := range b.parts {
		if !slices.Contains(both.parts, part) {
			both.parts = append(both.parts, part)
		}
	}
	maps.Copy(both.fields, a.fields)
	for key, field := range b.fields {
		both.fields[key] = either(both.fields[key], field)
	}
	return both
}

func (o *origin) field(key string) *origin {
	if o == nil {
		return nil
	}
	found := either(o.fields[key], o.others)
	for _, part := range o.parts {
		found = either(found, &origin{parts: []*usage{part.field(key)}})
	}
	return found
}

// member returns the origin of any item or value.
func (o *origin) member() *origin {
	if o == nil {
		return nil
	}
	found := o.others
	for _, field := range o.fields {
		found = either(found, field)
	}
	for _, part := range o.parts {
		found = either(found, &origin{parts: []*usage{part.each()}})
	}
	return found
}

func (o *origin) read(how reading) *origin {
	if o == nil {
		return nil
	}
	for _, part := range o.parts {
		part.reading |= how
	}
	if how&(asWhole|asHaystack) != 0 {
		o.others.read(asWhole)
		for _, field := range o.fields {
			field.read(asWhole)
		}
	}
	return o
}

// flow follows looked-up values through expressions, and records in each table's usage what is read of them.
// A function that it does not know is taken to read its arguments whole.
type flow struct {
	tables    []*table
	variables map[string]*origin
}

type locals map[string]*origin

func (f *flow) of(e expr.Expr, scope locals) *origin {
	if access, ok := expr.AsVariable(e); ok {
		return f.variables[access.Key]
	}
	if operand, access, ok := expr.AsAccess(e); ok {
		return f.of(operand, scope).field(access.Key)
	}
	switch {
	case e.Kind() == ast.IdentKind:
		return scope[e.AsIdent()]
	case e.Kind() == ast.MapKind:
		return f.ofMap(e, scope)
	case expr.IsLoop(e):
		return f.ofLoop(e, scope)
	}
	var operands []*origin
	var all *origin
	for _, child := range expr.Children(e) {
		operands = append(operands, f.of(child, scope))
		all = either(all, operands[len(operands)-1])
	}
	switch {
	case e.Kind() == ast.ListKind:
		return listOf(all)
	case expr.IsCall(e, rowsFunction):
		all.read(asScalar)
		return listOf(&origin{parts: []*usage{f.tables[tableNumber(e)].usage}})
	case e.Kind() == ast.CallKind && all != nil:
		return ofCall(e, operands, all)
	}
	all.read(asWhole)
	return nil
}

func (f *flow) ofMap(e expr.Expr, scope locals) (built *origin) {
	for _, entry := range expr.Entries(e) {
		key := entry.Key
		f.of(key, scope).read(asScalar)
		value := f.of(entry.Value, scope)
		if name, constant := expr.AsString(key); constant && value != nil {
			built = either(built, &origin{fields: map[string]*origin{name: value}})
		} else {
			built = either(built, listOf(value))
		}
	}
	return built
}

func (f *flow) ofLoop(e expr.Expr, outer locals) *origin {
	macro, names, children := e.AsCall().FunctionName(), expr.LoopVariables(e), expr.Children(e)
	over, scope := f.of(children[0], outer), locals{}
	maps.Copy(scope, outer)
	scope[names[0]] = nil
	if last := names[len(names)-1]; macro == "optMap" || macro == "optFlatMap" {
		scope[last] = over
	} else {
		scope[last] = over.member()
	}
	var result *origin
	for _, body := range children[1+len(names):] {
		result.read(asScalar) // All but the last are tests.
		result = f.of(body, scope)
	}
	switch macro {
	case "map", "transformList", "transformMap":
		return listOf(result)
	case "optMap", "optFlatMap", "transformMapEntry":
		return result
	case "filter", "sortBy":
		result.read(asScalar)
		return over
	}
	result.read(asScalar)
	return nil
}

// scalarFunctions take no list or map.
var scalarFunctions = sets.New(
	operators.LogicalAnd, operators.LogicalOr, operators.LogicalNot, operators.Negate, operators.Subtract, operators.Multiply,
	operators.Divide, operators.Modulo, operators.Less, operators.LessEquals, operators.Greater, operators.GreaterEquals,
	"type", "string", "int", "double", "bool", "timestamp", "duration", "quantity", "isQuantity", "startsWith", "endsWith", "contains",
	"matches", "find", "findAll", "split", "replace", "substring", "charAt", "trim", "lowerAscii", "upperAscii", "quote",
)

// ofCall is given the origin of each operand, and of any of them.
func ofCall(e expr.Expr, operands []*origin, all *origin) *origin {
	children := expr.Children(e)
	switch function := e.AsCall().FunctionName(); function {
	case operators.Has, "hasValue":
	case "dyn", "value", "or", "orValue", "of", "slice":
		return all
	case operators.Add, "reverse", "ofNonZeroValue":
		return all.read(asScalar | asEntries)
	case operators.Conditional:
		operands[0].read(asScalar)
		return either(operands[1], operands[2])
	case operators.Index, operators.OptIndex:
		operands[1].read(asScalar)
		return operands[0].member()
	case "first", "last":
		return all.member()
	case "flatten":
		if len(operands) > 1 {
			all.read(asWhole)
		}
		return listOf(either(all.member(), all.member().member()))
	case "size":
		all.read(asScalar | asEntries)
	case operators.In:
		operands[0].read(comparedWith(children[1], true))
		if key, constant := expr.AsString(children[0]); constant {
			operands[1].read(asHaystack).field(key)
		} else {
			operands[1].read(asHaystack | asEntries)
		}
	case operators.Equals, operators.NotEquals:
		operands[0].read(comparedWith(children[1], false))
		operands[1].read(comparedWith(children[0], false))
	default:
		if scalarFunctions.Has(function) {
			all.read(asScalar)
		} else {
			all.read(asWhole)
		}
	}
	return nil
}

// comparedWith returns how much of a value it takes to compare it with another, or with the items of that.
func comparedWith(other expr.Expr, items bool) reading {
	other = expr.Bare(other)
	switch {
	case items && other.Kind() == ast.ListKind:
		how := asScalar
		for _, item := range expr.Children(other) {
			how |= comparedWith(item, false)
		}
		return how
	case items:
		return asWhole
	case other.Kind() == ast.LiteralKind, other.Kind() == ast.CallKind && scalarFunctions.Has(other.AsCall().FunctionName()) && !givesList(other):
		return asScalar
	case (other.Kind() == ast.ListKind || other.Kind() == ast.MapKind) && len(expr.Children(other)) == 0:
		return asScalar | asEntries
	}
	return asWhole
}

func givesList(call expr.Expr) bool {
	return expr.IsCall(call, "split") || expr.IsCall(call, "findAll")
}
