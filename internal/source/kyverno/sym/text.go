package sym

import (
	"encoding/json"
	"regexp"
	"strconv"
	"strings"

	"github.com/bylaw-dev/bylaw/internal/expr"
	"github.com/bylaw-dev/bylaw/internal/source/kyverno/logic"
)

// Concat joins strings, each of which is a leaf.
func Concat(parts ...Value) Value {
	if len(parts) == 1 {
		return parts[0]
	}
	format, pieces := Plain, make([]expr.Expr, len(parts))
	for i, part := range parts {
		format, pieces[i] = min(format, part.typ.Format), part.Expr()
	}
	return Text(expr.Concat(pieces...), format)
}

// String returns a string as it is, and any other value as JSON.
//
// CEL cannot recurse, so a list or object whose type is unknown fails at run time.
func (v Value) String() Value {
	return v.Case(AnyKind, func(leaf Value) Value {
		switch {
		case leaf.typ.Kinds == String:
			return leaf
		case leaf.cel != nil && leaf.typ.Kinds&String != 0:
			return leaf.Case(NotNull, func(leaf Value) Value { return Text(expr.Call("string", leaf.cel), leaf.typ.Format) }, Value.String)
		case leaf.typ.Kinds&(List|Object) == 0:
			return Text(leaf.json(0), Plain)
		}
		return Text(leaf.json(0), Free)
	}, nil)
}

func (v Value) json(depth int) expr.Expr {
	const deepest = 3
	return walk(v, func(leaf Value) expr.Expr {
		join := func(list expr.Expr) expr.Expr { return expr.Method(list, "join", expr.String(",")) }
		switch kinds := leaf.typ.Kinds; {
		case leaf.constant != nil:
			text, _ := json.Marshal(*leaf.constant) // It was read from JSON.
			return expr.String(string(text))
		case kinds&Null != 0:
			return logic.Pick(leaf.hasKind(Null), expr.String("null"), leaf.narrow(NotNull).json(depth))
		case kinds == String:
			return expr.Template("strings.quote(_0)", leaf.cel)
		case kinds&String != 0:
			return expr.Template("type(_0) == string ? strings.quote(_0) : string(_0)", leaf.cel)
		case kinds == Double:
			return expr.Template("_0 > -1e15 && _0 < 1e15 && _0 == double(int(_0)) ? string(int(_0)) : string(_0)", leaf.cel)
		case kinds == List && (depth < deepest || leaf.cel == nil):
			items := leaf.Items().Reduce(func(item Value) expr.Expr { return item.json(depth + 1) }, join)
			return expr.Concat(expr.String("["), items, expr.String("]"))
		case kinds == Object && (depth < deepest || leaf.cel == nil):
			entries := leaf.SortedEntries().Reduce(func(e Entry) expr.Expr {
				return expr.Concat(e.Key.json(depth), expr.String(":"), e.Value.json(depth+1))
			}, join)
			return expr.Concat(expr.String("{"), entries, expr.String("}"))
		case kinds&(List|Object) != 0:
			return expr.Call("string", leaf.Dyn())
		}
		return expr.Call("string", leaf.cel)
	}, logic.Pick)
}

// globToRegexp turns a glob into an RE2 expression at run time. All that is not a wildcard is quoted.
const globToRegexp = `"(?s)^\\Q" + _0.replace("\\E", "\\E\\\\E\\Q").replace("*", "\\E.*\\Q").replace("?", "\\E.\\Q") + "\\E$"`

var numberGlob = regexp.MustCompile(`^[-+0-9.eE*?]*$`)

// Glob tests whether the text of a scalar matches a string, in which * and ? are wildcards. Both are leaves.
func Glob(pattern, subject Value) expr.Expr {
	glob, constant := pattern.ConstantText()
	switch {
	case !constant:
		return expr.Or(Equal(subject.String(), pattern), Wildcards(pattern, subject))
	case subject.constant != nil:
		return logic.Matches(subject.String().Expr(), expr.GlobRegexp(glob))
	case subject.typ.Kinds == String && strings.Trim(glob, "*") == "?" && len(glob) > 1:
		return logic.Not(Equal(subject, Const("")))
	case subject.typ.Kinds == String:
		return expr.Glob(subject.cel, glob)
	case glob != "" && strings.Trim(glob, "*") == "":
		return expr.True
	case strings.Trim(glob, "*") == "?" && len(glob) > 1:
		return logic.Not(Equal(subject, Const("")))
	}
	var tests []expr.Expr
	for _, truth := range []bool{true, false} {
		tests = append(tests, expr.And(Glob(pattern, Const(truth)), Equal(subject, Const(truth))))
	}
	if number, err := strconv.ParseFloat(glob, 64); err == nil && strconv.FormatFloat(number, 'f', -1, 64) == glob && numberGlob.MatchString(glob) {
		tests = append(tests, Equal(subject, Const(number)))
	} else if expr.IsGlob(glob) && numberGlob.MatchString(glob) {
		tests = append(tests, subject.When(Number, func(number Value) expr.Expr { return Glob(pattern, number.String().Leaf()) }))
	}
	return expr.Or(expr.Or(tests...), subject.When(String, func(text Value) expr.Expr { return Glob(pattern, text) }))
}

// HasWildcard tests whether a string, which is a leaf, holds * or ?.
func HasWildcard(pattern Value) expr.Expr {
	return expr.And(expr.Bool(pattern.typ.Format == Free), logic.Matches(pattern.Expr(), "[*?]"))
}

// Wildcards is Glob for a pattern that has a wildcard, and is false for any other.
func Wildcards(pattern, subject Value) expr.Expr {
	if pattern.constant != nil {
		return expr.And(HasWildcard(pattern), Glob(pattern, subject))
	}
	return expr.And(HasWildcard(pattern), expr.Method(subject.String().Expr(), "matches", expr.Template(globToRegexp, pattern.cel)))
}
