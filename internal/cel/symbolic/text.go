package symbolic

import (
	"encoding/json"
	"regexp"
	"regexp/syntax"
	"slices"
	"strconv"
	"strings"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/helper"
	"github.com/bylaw-dev/bylaw/internal/cel/simplify"
)

// Concat joins strings, each of which is a leaf.
func Concat(parts ...Value) Value {
	if len(parts) == 1 {
		return parts[0]
	}
	t, pieces := Type{Kinds: String, Format: Plain}, make([]expr.Expr, len(parts))
	for i, part := range parts {
		text, _ := part.ConstantText()
		t.Format, t.noAmount, pieces[i] = min(t.Format, part.typ.Format), t.noAmount || !fitsAmount(text), part.Expr()
	}
	return Of(expr.Concat(pieces...), t)
}

// String returns a string as it is, and any other value as JSON. To stay short, it fails at run
// time on a list or object where nothing is known of the value; ToString does not.
func (v Value) String() Value {
	return v.Case(AnyKind, func(leaf Value) Value {
		switch {
		case leaf.typ.Kinds == String:
			return leaf
		case leaf.cel != nil && leaf.typ.Kinds&String != 0:
			return leaf.Case(NotNull, func(leaf Value) Value { return Text(expr.Call("string", leaf.cel), leaf.typ.Format) }, Value.String)
		case leaf.typ.Kinds&(List|Object) == 0:
			return Text(leaf.json(), Plain)
		}
		return Text(leaf.json(), Free)
	}, nil)
}

// ToString is String for a value that may well be a list or an object.
func (v Value) ToString() Value {
	return v.Case(List|Object, Value.String, Value.String)
}

// compactJSON takes the spaces out of what format makes of a list or map, which is JSON with sorted keys.
const compactJSON = `"%s".format([_0]).findAll(r'"([^"\\]|\\.)*"|[^ "]+').join()`

func (v Value) json() expr.Expr {
	return walk(v, func(leaf Value) expr.Expr {
		join := func(list expr.Expr) expr.Expr { return expr.Method(list, "join", expr.String(",")) }
		switch kinds := leaf.typ.Kinds; {
		case leaf.constant != nil:
			text, _ := json.Marshal(*leaf.constant) // It was read from JSON.
			return expr.String(string(text))
		case leaf.cel != nil && kinds&(List|Object) != 0 && kinds&String == 0:
			return expr.Template(compactJSON, leaf.cel)
		case leaf.cel != nil && kinds&(List|Object) != 0:
			return expr.Template("type(_0) == string ? strings.quote(_0) : "+compactJSON, leaf.cel)
		case kinds&Null != 0:
			return simplify.Pick(leaf.hasKind(Null), expr.String("null"), leaf.narrow(NotNull).json())
		case kinds == String:
			return expr.Template("strings.quote(_0)", leaf.cel)
		case kinds&String != 0:
			return expr.Template("type(_0) == string ? strings.quote(_0) : string(_0)", leaf.cel)
		case kinds == Double:
			return expr.Template("_0 > -1e15 && _0 < 1e15 && _0 == double(int(_0)) ? string(int(_0)) : string(_0)", leaf.cel)
		case kinds == List:
			return expr.Concat(expr.String("["), leaf.Items().Reduce(Value.json, join), expr.String("]"))
		case kinds == Object:
			entry := func(e Entry) expr.Expr { return expr.Concat(e.Key.json(), expr.String(":"), e.Value.json()) }
			return expr.Concat(expr.String("{"), leaf.SortedEntries().Reduce(entry, join), expr.String("}"))
		}
		return expr.Call("string", leaf.cel)
	}, simplify.Pick)
}

// Regular expressions for a string, and for an array of strings, in JSON.
const (
	JSONString  = `"([^"\\]|\\.)*"`
	JSONStrings = `\[\s*(` + JSONString + `\s*(,\s*` + JSONString + `\s*)*)?\]`
)

// QuotedStrings returns the list of the strings in a JSON text, which is a leaf. Escapes stay as they are.
func (v Value) QuotedStrings() Value {
	return Of(expr.Template("_0.findAll(_1).map(quoted, quoted.substring(1, size(quoted) - 1))", v.Expr(), expr.String(JSONString)),
		ListOf(Type{Kinds: String}))
}

var numberGlob = regexp.MustCompile(`^[-+0-9.eE*?]*$`)

// Glob tests whether the text of a scalar matches a string, in which * and ? are wildcards. Both are leaves.
func Glob(pattern, subject Value) expr.Expr {
	glob, constant := pattern.ConstantText()
	switch {
	case !constant:
		return expr.Or(Equal(subject.String(), pattern), Wildcards(pattern, subject))
	case subject.constant != nil:
		return simplify.Matches(subject.String().Expr(), expr.GlobRegexp(glob))
	case strings.Trim(glob, "*") == "?" && len(glob) > 1:
		return simplify.Not(Equal(subject, Const("")))
	case subject.typ.Kinds == String:
		return expr.Glob(subject.cel, glob)
	case glob != "" && strings.Trim(glob, "*") == "":
		return expr.True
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
	return expr.And(expr.Bool(pattern.typ.Format == Free), simplify.Matches(pattern.Expr(), "[*?]"))
}

// Wildcards is Glob for a pattern that has a wildcard, and is false for any other.
func Wildcards(pattern, subject Value) expr.Expr {
	if pattern.constant != nil {
		return expr.And(HasWildcard(pattern), Glob(pattern, subject))
	}
	return expr.And(HasWildcard(pattern), expr.Method(subject.String().Expr(), "matches", expr.Template(helper.GlobToRegexp, expr.Null, pattern.cel)))
}

// RegexpParts returns the parts that a regular expression matches one after the other.
func RegexpParts(tree *syntax.Regexp) []*syntax.Regexp {
	if tree.Op == syntax.OpConcat {
		return tree.Sub
	}
	return []*syntax.Regexp{tree}
}

// LooksAround reports whether a match depends on the text around it: at an anchor, or at the end of a word.
func LooksAround(tree *syntax.Regexp) bool {
	return tree.Op >= syntax.OpBeginLine && tree.Op <= syntax.OpNoWordBoundary || slices.ContainsFunc(tree.Sub, LooksAround)
}
