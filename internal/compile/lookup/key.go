package lookup

import (
	"maps"
	"regexp"
	"slices"

	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/index"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
)

// probe is a way to find some of a lookup's objects without reading the others.
type probe struct {
	// key holds value in those objects. Without a key, where passes them.
	key   *index.Column
	value expr.Expr
	where *index.Filter
	// around holds the tests and loops, innermost first, in which the value can be evaluated.
	around []enclosure
}

// enclosure is a test, or with a name a loop over a list.
type enclosure struct {
	name string
	of   expr.Expr
}

// probes find, between them, every object for which a test has some result.
// The empty list says that there is no such object, and nil that all must be read.
type probes []probe

// mostProbes bounds the copies of a loop.
const mostProbes = 8

func (ps probes) within(e enclosure) probes {
	ps = slices.Clone(ps)
	for i := range ps {
		if ps[i].key != nil {
			ps[i].around = append(slices.Clip(ps[i].around), e)
		}
	}
	return ps
}

// rank is higher for probes that are likely to find fewer objects.
func (ps probes) rank() int {
	switch {
	case ps == nil:
		return 0
	case len(ps) == 0:
		return 5
	case !slices.ContainsFunc(ps, func(p probe) bool { return p.key != nil }):
		return 1
	case ps[0].key != nil && slices.Equal(ps[0].key.Path, namespacePath):
		return 2
	case ps[0].key != nil && slices.Equal(ps[0].key.Path, namePath):
		return 4
	}
	return 3
}

var (
	namePath      = fieldpath.Of("metadata", "name")
	namespacePath = fieldpath.Of("metadata", "namespace")
)

// row holds the names that depend on a looked-up object, each with its column, or nil if it is none.
type row struct {
	names map[string]*index.Column
	t     *schema.Type
}

func (r row) with(name string, c *index.Column) row {
	r.names = maps.Clone(r.names)
	r.names[name] = c
	return r
}

func (r row) isReadBy(e expr.Expr) bool { return expr.Reads(e, slices.Collect(maps.Keys(r.names))...) }

// probes works out which objects can make a test give the wanted result.
func (r row) probes(test expr.Expr, want bool) probes {
	test = expr.Bare(test)
	if expr.IsBool(test, !want) {
		return probes{}
	}
	if test.Kind() != ast.CallKind || !r.isReadBy(test) {
		return nil
	}
	function, operands := test.AsCall().FunctionName(), expr.Children(test)
	is := func(ifTrue, ifFalse string) bool { return want && function == ifTrue || !want && function == ifFalse }
	switch {
	case function == operators.LogicalNot:
		return r.probes(operands[0], !want)
	case function == "bool":
		return r.probes(operands[0], want)
	case is(operators.LogicalAnd, operators.LogicalOr):
		return r.ofEach(expr.Terms(function, test), want)
	case is(operators.LogicalOr, operators.LogicalAnd):
		return union(r.probes(operands[0], want), r.probes(operands[1], want))
	case function == operators.Conditional:
		taken := resultIs(operands[0], want)
		return union(r.ofEach([]expr.Expr{taken, operands[1]}, want), r.ofEach([]expr.Expr{expr.Not(taken), operands[2]}, want))
	case is(operators.Exists, operators.All) && len(operands) == 3:
		return r.ofLoop(operands[0], operands[1].AsIdent(), operands[2], want)
	case is(operators.Equals, operators.NotEquals):
		if found := r.ofEquality(operands[0], operands[1]); found != nil {
			return found
		}
		return r.ofEquality(operands[1], operands[0])
	case want:
		return r.ofSearch(function, operands)
	}
	return nil
}

// resultIs tests whether a test has a result.
func resultIs(test expr.Expr, result bool) expr.Expr {
	if result {
		return test
	}
	return expr.Not(test)
}

func union(a, b probes) probes {
	if a == nil || b == nil || len(a)+len(b) > mostProbes {
		return nil
	}
	return append(slices.Clip(a), b...)
}

// ofEach is for tests that must all have the result. Any one of them narrows the objects down.
func (r row) ofEach(tests []expr.Expr, want bool) (best probes) {
	for _, test := range tests {
		if found := r.probes(test, want); found.rank() > best.rank() {
			best = found
		}
	}
	for _, test := range slices.Backward(tests) {
		if !r.isReadBy(test) {
			best = best.within(enclosure{of: resultIs(test, want)})
		}
	}
	return best
}

func (r row) ofLoop(over expr.Expr, name string, body expr.Expr, want bool) probes {
	if !r.isReadBy(over) {
		inner := row{maps.Clone(r.names), r.t}
		delete(inner.names, name)
		return inner.probes(body, want).within(enclosure{name, over})
	}
	if list := expr.Bare(over); list.Kind() == ast.ListKind && len(expr.Children(list)) == 1 {
		item := expr.Children(list)[0]
		if !expr.IsPlainList(list) {
			item = expr.Method(item, "value")
		}
		return r.with(name, r.column(item)).probes(body, want)
	}
	return r.with(name, itemsOf(r.column(over))).probes(body, want)
}

// hasMembers reports whether a path can go on from a column. A default that has no text is empty or null, and adds no members.
func hasMembers(c *index.Column) bool { return c != nil && (c.Default == nil || *c.Default == "") }

func itemsOf(list *index.Column) *index.Column {
	if !hasMembers(list) {
		return nil
	}
	return &index.Column{Path: list.Path.Each(), MapKeys: true}
}

func (r row) ofEquality(field, value expr.Expr) probes {
	if expr.IsBool(value, true) && expr.IsBoolean(field) {
		return r.probes(field, true)
	}
	return r.holding(r.column(field), value)
}

// holding finds the objects that have a value in a column.
func (r row) holding(c *index.Column, value expr.Expr) probes {
	if c == nil || r.isReadBy(value) {
		return nil
	}
	if t, _ := r.t.At(c.Path); !c.MapKeys && slices.Contains([]schema.Shape{schema.Object, schema.Map, schema.List}, t.Shape()) {
		return nil
	}
	if constant, ok := expr.AsLiteral(value); ok {
		return probes{{where: &index.Filter{Column: *c, OneOf: []string{index.ValueText(constant)}}}}
	}
	return probes{{key: c, value: value}}
}

// ofSearch is for `in`, and for a match of a constant pattern.
func (r row) ofSearch(function string, operands []expr.Expr) probes {
	if len(operands) != 2 {
		return nil
	}
	c := r.column(operands[0])
	constant, _ := expr.AsLiteral(operands[1])
	switch constant := constant.(type) {
	case string:
		pattern, known := map[string]string{
			"matches": constant, "contains": regexp.QuoteMeta(constant),
			"startsWith": "^" + regexp.QuoteMeta(constant), "endsWith": regexp.QuoteMeta(constant) + "$",
		}[function]
		if _, err := regexp.Compile(pattern); known && c != nil && pattern != "" && err == nil {
			return probes{{where: &index.Filter{Column: *c, Pattern: pattern}}}
		}
	case []any:
		if function == operators.In && c != nil {
			where := &index.Filter{Column: *c}
			for _, item := range constant {
				where.OneOf = append(where.OneOf, index.ValueText(item))
			}
			return probes{{where: where}}
		}
	}
	switch {
	case function != operators.In:
		return nil
	case r.isReadBy(operands[1]):
		return r.holding(itemsOf(r.column(operands[1])), operands[0])
	}
	name := expr.Fresh("wanted", operands...)
	return r.holding(c, expr.Ident(name)).within(enclosure{name, operands[1]})
}

// column returns the column that an expression reads, or nil if it is anything else, or an optional.
func (r row) column(e expr.Expr) *index.Column {
	if c, optional := r.maybeColumn(e); !optional {
		return c
	}
	return nil
}

func (r row) maybeColumn(e expr.Expr) (c *index.Column, optional bool) {
	e = expr.Bare(e)
	if operand, access, ok := expr.AsAccess(e); ok {
		if c, optional = r.maybeColumn(operand); !hasMembers(c) {
			return nil, false
		}
		return &index.Column{Path: c.Path.Key(access.Key), MapKeys: c.MapKeys}, optional || access.Optional
	}
	operands := expr.Children(e)
	switch {
	case e.Kind() == ast.IdentKind:
		return r.names[e.AsIdent()], false
	case expr.IsCall(e, "string"):
		return r.column(operands[0]), false
	case expr.IsCall(e, "value"):
		c, _ = r.maybeColumn(operands[0])
		return c, false
	case expr.IsCall(e, "orValue"):
		c, _ = r.maybeColumn(operands[0])
		return withDefault(c, operands[1]), false
	case expr.IsCall(e, operators.Conditional):
		if c = r.column(operands[1]); c != nil && r.testsPresence(operands[0], c.Path) {
			return withDefault(c, operands[2]), false
		}
	}
	return nil, false
}

// testsPresence reports whether a test is true wherever the path leads to a value.
func (r row) testsPresence(test expr.Expr, path fieldpath.Path) bool {
	return !slices.ContainsFunc(expr.Terms(operators.LogicalAnd, test), func(term expr.Expr) bool {
		if !expr.IsCall(term, operators.Has) && !expr.IsCall(term, "hasValue") {
			return true
		}
		tested, _ := r.maybeColumn(expr.Children(term)[0])
		return tested == nil || tested.Default != nil || !path.HasPrefix(tested.Path)
	})
}

func withDefault(c *index.Column, fallback expr.Expr) *index.Column {
	fallback = expr.Bare(fallback)
	constant, isConstant := expr.AsLiteral(fallback)
	switch {
	case c == nil || c.Default != nil:
		return nil
	case fallback.Kind() == ast.LiteralKind && isConstant:
		return &index.Column{Path: c.Path, MapKeys: c.MapKeys, Default: new(index.ValueText(constant))}
	case (fallback.Kind() == ast.ListKind || fallback.Kind() == ast.MapKind) && len(expr.Children(fallback)) == 0:
		return &index.Column{Path: c.Path, MapKeys: c.MapKeys, Default: new("")}
	}
	return nil
}
