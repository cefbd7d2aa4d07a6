package term

import (
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/simplify"
	"github.com/bylaw-dev/bylaw/internal/cel/symbolic"
)

// CEL's format writes lists and maps as Rego does, but for the space after a key.
const (
	formatted = `"%s".format([_0])`
	// parts cuts a text into its quoted strings and what is between them.
	parts  = `.findAll(r'"([^"\\]|\\.)*"|[^"]+')`
	spaced = formatted + parts + `.map(part, part.startsWith('"') ? part : part.replace(":", ": ")).join()`
)

// Text returns the CEL string that sprintf makes of a value for %v: a string as it is, and the source of any other.
func Text(v Value) expr.Expr {
	return ByKind(v, symbolic.String, Value.Expr, Source)
}

// ByKind returns the CEL string that one function makes of the leaves that have one of the kinds, and another of the rest.
func ByKind(v Value, kinds symbolic.Kind, then, otherwise func(leaf Value) expr.Expr) expr.Expr {
	text := func(f func(Value) expr.Expr) func(Value) Value {
		return func(leaf Value) Value { return symbolic.Text(f(leaf), symbolic.Free) }
	}
	return v.Case(kinds, text(then), text(otherwise)).Expr()
}

// Source returns the CEL string of a value as it is written in Rego.
func Source(v Value) expr.Expr { return ByKind(v, Anything, sourceOfLeaf, nil) }

func sourceOfLeaf(v Value) expr.Expr {
	if constant, ok := Constant(v); ok {
		return expr.String(constant.String())
	}
	switch kinds := v.Kinds(); {
	case !v.IsComputed():
		return sourceOfCollection(v)
	case kinds == symbolic.String:
		return expr.Template("strings.quote(_0)", v.Expr())
	case kinds&symbolic.String != 0:
		return ByKind(v, symbolic.String, Source, Source)
	case kinds == symbolic.Double:
		return expr.If(IsWhole(v.Expr()), expr.Template("string(int(_0))", v.Expr()), expr.Call("string", v.Expr()))
	case kinds&^symbolic.Scalar == 0:
		return expr.Call("string", v.Expr())
	case kinds&symbolic.Object == 0 && (kinds&symbolic.List == 0 || v.Type().ItemType().Kinds&Collection == 0):
		return expr.Template(formatted, simplify.Dyn(v.Expr()))
	}
	return expr.Template(spaced, simplify.Dyn(v.Expr()))
}

func sourceOfCollection(v Value) expr.Expr {
	comma := expr.String(", ")
	if v.Kinds() == symbolic.Object {
		pairs := symbolic.Map(Pairs(v, true), func(e Entry) expr.Expr { return expr.Concat(Source(e.Key), expr.String(": "), Source(e.Value)) })
		return expr.Concat(expr.String("{"), Join(pairs, comma), expr.String("}"))
	}
	items := symbolic.Map(Sequence(v), Source)
	if v.Kinds() == symbolic.List {
		return expr.Concat(expr.String("["), Join(items, comma), expr.String("]"))
	}
	return simplify.Pick(items.Any(), expr.Concat(expr.String("{"), Join(items, comma), expr.String("}")), expr.String("set()"))
}

// Join returns the CEL that joins some CEL strings with a separator.
func Join(texts symbolic.Seq[expr.Expr], separator expr.Expr) expr.Expr {
	if fixed, ok := texts.Fixed(); ok {
		var pieces []expr.Expr
		for _, text := range fixed {
			pieces = append(pieces, separator, text)
		}
		return expr.Concat(pieces[min(1, len(pieces)):]...)
	}
	return texts.Reduce(asString, func(list expr.Expr) expr.Expr { return expr.Method(list, "join", separator) })
}

// asString gives a string the CEL type string, which it may lack. The items of a list must be of one type.
func asString(text expr.Expr) expr.Expr {
	if _, constant := expr.AsString(text); constant || expr.IsCall(text, "quote") || expr.IsCall(text, "string") {
		return text
	}
	return expr.Call("string", text)
}
