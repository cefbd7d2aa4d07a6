package condition

import (
	"encoding/json"
	"slices"

	"github.com/google/cel-go/common/operators"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/simplify"
	"github.com/bylaw-dev/bylaw/internal/cel/symbolic"
	"github.com/bylaw-dev/bylaw/internal/frontend/kyverno/pattern"
)

// membership is one of the set operators. Each is false, even if negated, of a key or value that is no set.
type membership struct {
	// anyKey asks of one of the keys, and not of all, that it is in the value or, if negated, that it is not.
	anyKey, negated bool
	// legacy marks In and NotIn, which know no ranges, and no wildcards in a list of keys.
	legacy bool
}

func (m membership) test(key, value symbolic.Value) expr.Expr {
	return symbolic.WhenBoth(key, symbolic.AnyKind, value, symbolic.AnyKind, func(key, value symbolic.Value) expr.Expr {
		return expr.Or(
			both(key, symbolic.Scalar, value, symbolic.List, func(key, list symbolic.Value) expr.Expr { return m.sign(among(key, list)) }),
			both(key, symbolic.Scalar, value, symbolic.String, m.keyInText),
			both(key, symbolic.List, value, symbolic.List, m.keysInList),
			both(key, symbolic.List, value, symbolic.String, m.keysInText),
			both(key, symbolic.List, value, symbolic.Bool|symbolic.Number, func(keys, value symbolic.Value) expr.Expr {
				return expr.And(expr.Bool(m.anyKey && !m.legacy), m.keysInList(keys, symbolic.Tuple(value)))
			}),
		)
	})
}

func (m membership) sign(test expr.Expr) expr.Expr {
	if m.negated {
		return simplify.Not(test)
	}
	return test
}

// ofKeys asks a test of any or all of the keys.
func (m membership) ofKeys(keys symbolic.Value, test func(key symbolic.Value) expr.Expr) expr.Expr {
	ofLeaves := func(key symbolic.Value) expr.Expr { return key.When(symbolic.AnyKind, test) }
	if m.anyKey {
		return keys.Items().Exists(ofLeaves)
	}
	return keys.Items().All(ofLeaves)
}

func (m membership) keysInList(keys, list symbolic.Value) expr.Expr {
	if !m.legacy {
		return m.ofKeys(keys, func(key symbolic.Value) expr.Expr { return m.sign(among(key, list)) })
	}
	return expr.And(list.Items().All(func(item symbolic.Value) expr.Expr { return item.Is(symbolic.String) }),
		m.ofKeys(keys, func(key symbolic.Value) expr.Expr { return m.sign(exactlyAmong(key, list)) }))
}

func (m membership) keyInText(key, text symbolic.Value) expr.Expr {
	set := m.parseSet(text)
	test := expr.And(set.valid, m.sign(expr.And(set.isArray, exactlyAmong(key.String(), set.array))))
	if r := pattern.ParseRange(text, "-"); !m.legacy && !expr.IsBool(r.Is, false) {
		test = simplify.If(r.Is, m.sign(r.Holds(key)), test)
	}
	return simplify.If(symbolic.Glob(text, key), m.sign(expr.True), test)
}

func (m membership) keysInText(keys, text symbolic.Value) expr.Expr {
	set := m.parseSet(text)
	test := simplify.If(set.isArray, m.keysInList(keys, set.array), expr.And(set.valid, m.keysInList(keys, symbolic.Tuple(text))))
	if r := pattern.ParseRange(text, "-"); !m.legacy && !expr.IsBool(r.Is, false) {
		test = simplify.If(r.Is, m.ofKeys(keys, func(key symbolic.Value) expr.Expr {
			return simplify.If(key.Is(symbolic.Scalar), simplify.If(expr.Bool(m.anyKey && m.negated), r.Lacks(key), m.sign(r.Holds(key))),
				expr.Bool(m.negated && !m.anyKey))
		}), test)
	}
	// A single key that is the very text is in it, whatever the text is. NotIn has that the wrong way round.
	if constant, ok := text.ConstantText(); ok && !m.legacy && (expr.IsBool(expr.And(set.valid, simplify.Not(set.isArray)), true) || len(constant) > 0 && constant[0] == '[') {
		return test
	}
	only := expr.And(simplify.Compare(operators.Equals, keys.Size(), expr.Int(1)), exactlyAmong(text, keys))
	return simplify.If(only, expr.Bool(!m.negated || m.legacy), test)
}

// set is a string that stands for a set: a JSON array of strings, or else, if it is no JSON, itself alone.
type set struct {
	valid, isArray expr.Expr
	array          symbolic.Value
}

const (
	jsonArray  = `^\s*(null|` + symbolic.JSONStrings + `)\s*$`
	jsonScalar = `true|false|-?(0|[1-9][0-9]*)([.][0-9]+)?([eE][-+]?[0-9]+)?`
	otherJSON  = `(?s)^\s*(` + jsonScalar + `|` + symbolic.JSONString + `|\{\s*(".*)?\}|\[\s*(` + jsonScalar + `|[\[{]).*\])\s*$`
)

func (m membership) parseSet(text symbolic.Value) set {
	s := set{isArray: expr.False, array: symbolic.Tuple()}
	switch constant, ok := text.ConstantText(); {
	case ok:
		var array []string
		s.isArray = expr.Bool(json.Unmarshal([]byte(constant), &array) == nil)
		s.valid = expr.Or(s.isArray, expr.Bool(!json.Valid([]byte(constant))))
		s.array = symbolic.Strings(array)
	case text.Format() != symbolic.Free:
		s.valid = simplify.Not(simplify.Matches(text.Expr(), "^("+jsonScalar+")$"))
	default:
		s.isArray, s.valid = simplify.Matches(text.Expr(), jsonArray), simplify.Not(simplify.Matches(text.Expr(), otherJSON))
		s.array = text.QuotedStrings()
	}
	if m.legacy {
		s.valid = s.isArray
	}
	return s
}

func exactlyAmong(key, list symbolic.Value) expr.Expr {
	return list.Items().Exists(func(item symbolic.Value) expr.Expr {
		return both(key, symbolic.Scalar, item, symbolic.Scalar, sameText)
	})
}

func sameText(a, b symbolic.Value) expr.Expr {
	text, constant := b.String().ConstantText()
	switch _, swap := a.Constant(); {
	case swap && !constant:
		return sameText(b, a)
	case constant && !expr.IsGlob(text):
		return symbolic.Glob(symbolic.Const(text), a)
	case a.Kinds() == b.Kinds() && a.Kinds()&(a.Kinds()-1) == 0:
		return symbolic.Equal(a, b)
	}
	return symbolic.Equal(a.String(), b.String())
}

// among tests whether a key, which is a leaf, matches an item of a list. Either side may be a glob,
// so that a role with the verb * is among any verbs. Both are compared as text.
func among(key, list symbolic.Value) expr.Expr {
	matched := list.Items().Exists(func(item symbolic.Value) expr.Expr {
		return expr.Or(
			both(key, symbolic.Scalar, item, symbolic.Scalar, func(key, item symbolic.Value) expr.Expr {
				if glob, ok := item.ConstantText(); ok && expr.IsGlob(glob) {
					return symbolic.Glob(item, key)
				}
				return expr.Or(sameText(key, item), item.When(symbolic.String, func(glob symbolic.Value) expr.Expr { return symbolic.Wildcards(glob, key) }))
			}),
			both(key, symbolic.Null|symbolic.List|symbolic.Object, item, symbolic.Null|symbolic.List|symbolic.Object, symbolic.Equal),
			both(key, symbolic.Null|symbolic.List|symbolic.Object, item, symbolic.String, func(_, item symbolic.Value) expr.Expr { return symbolic.Equal(item, symbolic.Const("*")) }),
		)
	})
	return expr.Or(matched, key.When(symbolic.String, func(glob symbolic.Value) expr.Expr { return matchesAny(glob, list) }))
}

// matchesAny tests whether a key that has wildcards matches an item of a list.
func matchesAny(glob, list symbolic.Value) expr.Expr {
	// One loop over constants is shorter than a test for each.
	if fixed, ok := list.Items().Fixed(); ok && len(fixed) > 1 && !slices.ContainsFunc(fixed, isVariable) && isVariable(glob) {
		texts := make([]string, len(fixed))
		for i, item := range fixed {
			texts[i], _ = item.String().ConstantText()
		}
		list = symbolic.Of(expr.Strings(texts...), symbolic.ListOf(symbolic.Type{Kinds: symbolic.String}))
	}
	has := symbolic.HasWildcard(glob)
	return expr.And(has, simplify.Simplify(list.Items().Exists(func(item symbolic.Value) expr.Expr {
		return item.When(symbolic.Scalar, func(item symbolic.Value) expr.Expr { return symbolic.Wildcards(glob, item) })
	}), has))
}

func isVariable(v symbolic.Value) bool {
	_, constant := v.Constant()
	return !constant
}
