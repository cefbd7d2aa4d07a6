package expr

import (
	"cmp"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/parser"
)

// macros holds an environment's macros, of which none takes a varying number of arguments.
type macros map[signature]cel.Macro

type signature struct {
	name      string
	arguments int
	isMethod  bool
}

func macrosOf(env *cel.Env) macros {
	all := macros{}
	for _, macro := range env.Macros() {
		all[signature{macro.Function(), macro.ArgCount(), macro.IsReceiverStyle()}] = macro
	}
	return all
}

// expand returns what the environment's own parser would make of a tree's text, without positions.
// It fails if a macro is misused.
func (m macros) expand(tree Expr) (ast.Expr, bool) {
	x := &expander{macros: m}
	expanded := x.expand(tree)
	return expanded, !x.failed
}

var factory = ast.NewExprFactory()

// expander builds cel-go's trees. It is the parser.ExprHelper with which the macros build their nodes.
type expander struct {
	macros
	lastID int64
	failed bool
}

func (x *expander) id() int64 {
	x.lastID++
	return x.lastID
}

func (x *expander) expand(e Expr) ast.Expr {
	operands := make([]ast.Expr, len(e.children))
	for i, child := range e.children {
		operands[i] = x.expand(child)
	}
	var entries []ast.EntryExpr
	switch e.Kind() {
	case ast.IdentKind:
		return x.NewIdent(e.name)
	case ast.LiteralKind:
		return x.NewLiteral(e.literal)
	case ast.SelectKind:
		return x.NewSelect(operands[0], e.name)
	case ast.CallKind:
		return x.call(e, operands)
	case ast.ListKind:
		return factory.NewList(x.id(), operands, cmp.Or(e.marks, &marks{}).optional)
	case ast.MapKind:
		for i := range len(operands) / 2 {
			entries = append(entries, x.NewMapEntry(operands[2*i], operands[2*i+1], e.isOptional(i)))
		}
		return x.NewMap(entries...)
	}
	for i, value := range operands {
		entries = append(entries, x.NewStructField(e.marks.fields[i], value, e.isOptional(i)))
	}
	return x.NewStruct(e.name, entries...)
}

func (x *expander) call(e Expr, args []ast.Expr) ast.Expr {
	var target ast.Expr
	if e.method {
		target, args = args[0], args[1:]
	}
	if macro, found := x.macros[signature{e.name, len(args), e.method}]; found {
		expanded, fault := macro.Expander()(x, target, args)
		if x.failed = x.failed || fault != nil; fault == nil && expanded != nil {
			return expanded
		}
	}
	if e.method {
		return x.NewMemberCall(e.name, target, args...)
	}
	return x.NewCall(e.name, args...)
}

func (x *expander) Copy(e ast.Expr) ast.Expr {
	e = factory.CopyExpr(e)
	e.RenumberIDs(func(int64) int64 { return x.id() })
	return e
}

func (x *expander) NewLiteral(value ref.Val) ast.Expr        { return factory.NewLiteral(x.id(), value) }
func (x *expander) NewList(items ...ast.Expr) ast.Expr       { return factory.NewList(x.id(), items, nil) }
func (x *expander) NewMap(entries ...ast.EntryExpr) ast.Expr { return factory.NewMap(x.id(), entries) }
func (x *expander) NewIdent(name string) ast.Expr            { return factory.NewIdent(x.id(), name) }
func (x *expander) NewAccuIdent() ast.Expr                   { return x.NewIdent(parser.HiddenAccumulatorName) }
func (*expander) AccuIdentName() string                      { return parser.HiddenAccumulatorName }
func (*expander) OffsetLocation(int64) common.Location       { return common.NoLocation }

func (x *expander) NewCall(function string, args ...ast.Expr) ast.Expr {
	return factory.NewCall(x.id(), function, args...)
}

func (x *expander) NewSelect(e ast.Expr, field string) ast.Expr {
	return factory.NewSelect(x.id(), e, field)
}

func (x *expander) NewPresenceTest(e ast.Expr, field string) ast.Expr {
	return factory.NewPresenceTest(x.id(), e, field)
}

func (x *expander) NewMemberCall(function string, target ast.Expr, args ...ast.Expr) ast.Expr {
	return factory.NewMemberCall(x.id(), function, target, args...)
}

func (x *expander) NewMapEntry(key, value ast.Expr, optional bool) ast.EntryExpr {
	return factory.NewMapEntry(x.id(), key, value, optional)
}

func (x *expander) NewStruct(name string, fields ...ast.EntryExpr) ast.Expr {
	return factory.NewStruct(x.id(), name, fields)
}

func (x *expander) NewStructField(name string, value ast.Expr, optional bool) ast.EntryExpr {
	return factory.NewStructField(x.id(), name, value, optional)
}

func (x *expander) NewComprehension(over ast.Expr, name, accumulator string, start, condition, step, result ast.Expr) ast.Expr {
	return factory.NewComprehension(x.id(), over, name, accumulator, start, condition, step, result)
}

func (x *expander) NewComprehensionTwoVar(over ast.Expr, key, value, accumulator string, start, condition, step, result ast.Expr) ast.Expr {
	return factory.NewComprehensionTwoVar(x.id(), over, key, value, accumulator, start, condition, step, result)
}

func (*expander) NewError(id int64, message string) *common.Error {
	return common.NewError(id, message, common.NoLocation)
}
