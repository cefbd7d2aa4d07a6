package expr

import (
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
func (m macros) expand(tree Expr) (Expr, bool) {
	x := &expander{macros: m}
	expanded := factory.CopyExpr(x.expand(tree))
	var id int64
	expanded.RenumberIDs(func(int64) int64 {
		id++
		return id
	})
	return expanded, !x.failed
}

// expander is the parser.ExprHelper with which cel-go's macros build their nodes.
type expander struct {
	macros
	failed bool
}

func (x *expander) expand(e Expr) Expr {
	if e = MapChildren(e, x.expand); e.Kind() != ast.CallKind {
		return e
	}
	call := e.AsCall()
	macro, found := x.macros[signature{call.FunctionName(), len(call.Args()), call.IsMemberFunction()}]
	if !found {
		return e
	}
	expanded, fault := macro.Expander()(x, call.Target(), call.Args())
	if x.failed = x.failed || fault != nil; fault != nil || expanded == nil {
		return e
	}
	return expanded
}

func (*expander) Copy(e Expr) Expr                     { return e }
func (*expander) NewLiteral(value ref.Val) Expr        { return factory.NewLiteral(0, value) }
func (*expander) NewList(items ...Expr) Expr           { return List(items...) }
func (*expander) NewMap(entries ...ast.EntryExpr) Expr { return factory.NewMap(0, entries) }
func (*expander) NewIdent(name string) Expr            { return Ident(name) }
func (*expander) NewAccuIdent() Expr                   { return Ident(parser.HiddenAccumulatorName) }
func (*expander) AccuIdentName() string                { return parser.HiddenAccumulatorName }
func (*expander) OffsetLocation(int64) common.Location { return common.NoLocation }

func (*expander) NewCall(function string, args ...Expr) Expr { return Call(function, args...) }
func (*expander) NewSelect(e Expr, field string) Expr        { return factory.NewSelect(0, e, field) }
func (*expander) NewPresenceTest(e Expr, field string) Expr {
	return factory.NewPresenceTest(0, e, field)
}

func (*expander) NewMemberCall(function string, target Expr, args ...Expr) Expr {
	return Method(target, function, args...)
}

func (*expander) NewMapEntry(key, value Expr, optional bool) ast.EntryExpr {
	return factory.NewMapEntry(0, key, value, optional)
}

func (*expander) NewStruct(name string, fields ...ast.EntryExpr) Expr {
	return factory.NewStruct(0, name, fields)
}

func (*expander) NewStructField(name string, value Expr, optional bool) ast.EntryExpr {
	return factory.NewStructField(0, name, value, optional)
}

func (*expander) NewComprehension(over Expr, name, accumulator string, start, condition, step, result Expr) Expr {
	return factory.NewComprehension(0, over, name, accumulator, start, condition, step, result)
}

func (*expander) NewComprehensionTwoVar(over Expr, key, value, accumulator string, start, condition, step, result Expr) Expr {
	return factory.NewComprehensionTwoVar(0, over, key, value, accumulator, start, condition, step, result)
}

func (*expander) NewError(id int64, message string) *common.Error {
	return common.NewError(id, message, common.NoLocation)
}
