package cost

import (
	"maps"
	"regexp/syntax"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
)

// The bounds on one Bylaw. A tenant writes it, and the controller and every API server must compile it.
const (
	// TenantBytes bounds the spec as JSON, without its parameters.
	TenantBytes = 128 << 10
	// TenantEntries bounds each of: rules, variables, selectors, and the kinds that those name.
	TenantEntries = 200
	// TenantCalls bounds the operators and calls of one expression. The time to type-check it grows with their square.
	TenantCalls = 300
	// TenantWork bounds the Work of the CEL that it compiles to. That is a second or two of one core,
	// and room for both Pod Security Standards or some hundred everyday rules.
	TenantWork = 3_000_000
)

// Depth bounds what makes the output, or the time to check it, grow exponentially.
type Depth struct {
	// Loops bounds the [*] in a field, and UnknownLoops those over values that have no schema.
	Loops, UnknownLoops int
	// TypeSize bounds the lists, maps and scalars in the type of a value.
	TypeSize int
}

// DepthFor returns the bounds for a Bylaw, or else for a ClusterBylaw.
func DepthFor(tenant bool) Depth {
	if tenant {
		return Depth{Loops: 5, UnknownLoops: 2, TypeSize: 16}
	}
	return Depth{Loops: 8, UnknownLoops: 4, TypeSize: 256}
}

// Work estimates the time to parse and check an expression whose text has some size, in units of one byte.
func Work(e expr.Expr, size int) int {
	operations := 0
	for node := range expr.Nodes(e) {
		if kind := node.Kind(); kind == ast.CallKind || kind == ast.ListKind || kind == ast.MapKind {
			operations++
		}
		size += patternWork(node)
	}
	return size + 10*operations + operations*operations/4
}

// patternWork returns the size of the program for the constant regular expression in a call, which is compiled with it.
func patternWork(e expr.Expr) int {
	if !expr.IsCall(e, "matches") && !expr.IsCall(e, "find") && !expr.IsCall(e, "findAll") || len(expr.Children(e)) < 2 {
		return 0
	}
	pattern, _ := expr.AsString(withoutDyn(expr.Children(e)[1]))
	parsed, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return 0
	}
	return instructions(parsed)
}

func instructions(pattern *syntax.Regexp) int {
	size := 1
	for _, part := range pattern.Sub {
		size += instructions(part)
	}
	return size * max(1, pattern.Min, pattern.Max)
}

// TypeSize returns at least the size of the largest type within an expression, without checking it.
// Each {x: x} doubles that of x, and the checker takes as long as a type is large.
func TypeSize(e expr.Expr, ofVariable func(name string) *cel.Type) int {
	s := sizer{ofVariable: ofVariable}
	s.size(e, map[string]int{})
	return s.largest
}

type sizer struct {
	ofVariable func(name string) *cel.Type
	largest    int
}

func (s *sizer) size(e expr.Expr, names map[string]int) int {
	const overflow = 1 << 20
	size := min(max(s.sizeOf(e, names), 1), overflow)
	s.largest = max(s.largest, size)
	return size
}

func (s *sizer) sizeOf(e expr.Expr, names map[string]int) int {
	if access, ok := expr.AsVariable(e); ok {
		return sizeOfType(s.ofVariable(access.Key))
	}
	if e.Kind() == ast.IdentKind {
		return names[e.AsIdent()]
	}
	// The sizes of the first operand, and the largest at even and at odd places: the keys and values of a map.
	var first, last int
	var largest [2]int
	for i, child := range expr.Children(e) {
		last = s.size(child, names)
		largest[i%2] = max(largest[i%2], last)
		if bound := expr.LoopVariables(e); i == 0 {
			if first = last; len(bound) > 0 {
				names = maps.Clone(names)
				names[bound[0]], names[bound[len(bound)-1]] = first-1, first-1
			}
		}
	}
	switch {
	case e.Kind() == ast.MapKind:
		return 1 + largest[0] + largest[1]
	case e.Kind() == ast.ListKind, expr.IsCall(e, "of"), expr.IsCall(e, "ofNonZeroValue"), expr.IsCall(e, "type"):
		return 1 + max(largest[0], largest[1])
	case expr.IsBoolean(e), expr.IsCall(e, "dyn"), expr.IsCall(e, "size"), expr.IsCall(e, "string"):
		return 1
	case expr.IsCall(e, "transformMap"):
		return first + last
	case expr.IsCall(e, operators.Filter), expr.IsCall(e, "sortBy"):
		return first
	case expr.IsLoop(e):
		return 1 + last
	case e.Kind() == ast.SelectKind, expr.IsCall(e, operators.Index):
		return first - 1
	}
	return max(largest[0], largest[1])
}

func sizeOfType(t *cel.Type) int {
	size := 1
	if t != nil {
		for _, parameter := range t.Parameters() {
			size += sizeOfType(parameter)
		}
	}
	return size
}
