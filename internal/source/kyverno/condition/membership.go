package condition

import (
	"encoding/json"
	"slices"

	"github.com/google/cel-go/common/operators"

	"github.com/bylaw-dev/bylaw/internal/expr"
	"github.com/bylaw-dev/bylaw/internal/source/kyverno/logic"
	"github.com/bylaw-dev/bylaw/internal/source/kyverno/pattern"
	"github.com/bylaw-dev/bylaw/internal/source/kyverno/sym"
)

// membership is one of the set operators. Each is false, even if negated, of a key or value that is no set.
type membership struct {
	// anyKey asks of one of the keys, and not of all, that it is in the value or, if negated, that it is not.
	anyKey, negated bool
	// legacy marks In and NotIn, which know no ranges, and no wildcards in a list of keys.
	legacy bool
}

func (m membership) test(key, value sym.Value) expr.Expr {
	return key.When(sym.AnyKind, func(key sym.Value) expr.Expr {
		return value.When(sym.AnyKind, func(value sym.Value) expr.Expr {
			return expr.Or(
				both(key, sym.Scalar, value, sym.List, func(key, list sym.Value) expr.Expr { return m.sign(among(key, list)) }),
				both(key, sym.Scalar, value, sym.String, m.keyInText),
				both(key, sym.List, value, sym.List, m.keysInList),
				both(key, sym.List, value, sym.String, m.keysInText),
				both(key, sym.List, value, sym.Bool|sym.Number, func(keys, value sym.Value) expr.Expr {
					return expr.And(expr.Bool(m.anyKey && !m.legacy), m.keysInList(keys, sym.Tuple(value)))
				}),
			)
		})
	})
}

func (m membership) sign(test expr.Expr) expr.Expr {
	if m.negated {
		return logic.Not(test)
	}
	return test
}

// ofKeys asks a test of any or all of the keys.
func (m membership) ofKeys(keys sym.Value, test func(key sym.Value) expr.Expr) expr.Expr {
	ofLeaves := func(key sym.Value) expr.Expr { return key.When(sym.AnyKind, test) }
	if m.anyKey {
		return keys.Items().Exists(ofLeaves)
	}
	return keys.Items().All(ofLeaves)
}

func (m membership) keysInList(keys, list sym.Value) expr.Expr {
	if !m.legacy {
		return m.ofKeys(keys, func(key sym.Value) expr.Expr { return m.sign(among(key, list)) })
	}
	return expr.And(list.Items().All(func(item sym.Value) expr.Expr { return item.Is(sym.String) }),
		m.ofKeys(keys, func(key sym.Value) expr.Expr { return m.sign(exactlyAmong(key, list)) }))
}

func (m membership) keyInText(key, text sym.Value) expr.Expr {
	set := m.parseSet(text)
	test := expr.And(set.valid, m.sign(expr.And(set.isArray, exactlyAmong(key.String(), set.array))))
	if r := pattern.ParseRange(text, "-"); !m.legacy && !expr.IsBool(r.Is, false) {
		test = logic.If(r.Is, m.sign(r.Holds(key)), test)
	}
	return logic.If(sym.Glob(text, key), m.sign(expr.True), test)
}

func (m membership) keysInText(keys, text sym.Value) expr.Expr {
	set := m.parseSet(text)
	test := logic.If(set.isArray, m.keysInList(keys, set.array), expr.And(set.valid, m.keysInList(keys, sym.Tuple(text))))
	if r := pattern.ParseRange(text, "-"); !m.legacy && !expr.IsBool(r.Is, false) {
		test = logic.If(r.Is, m.ofKeys(keys, func(key sym.Value) expr.Expr {
			return logic.If(key.Is(sym.Scalar), logic.If(expr.Bool(m.anyKey && m.negated), r.Lacks(key), m.sign(r.Holds(key))),
				expr.Bool(m.negated && !m.anyKey))
		}), test)
	}
	// A single key that is the very text is in it, whatever the text is. NotIn has that the wrong way round.
	if constant, ok := text.ConstantText(); ok && !m.legacy && (expr.IsBool(expr.And(set.valid, logic.Not(set.isArray)), true) || len(constant) > 0 && constant[0] == '[') {
		return test
	}
	only := expr.And(logic.Compare(operators.Equals, keys.Size(), expr.Int(1)), exactlyAmong(text, keys))
	return logic.If(only, expr.Bool(!m.negated || m.legacy), test)
}

// set is a string that stands for a set: a JSON array of strings, or else, if it is no JSON, itself alone.
type set struct {
	valid, isArray expr.Expr
	array          sym.Value
}

const (
	jsonArray  = `^\s*(null|` + sym.JSONStrings + `)\s*$`
	jsonScalar = `true|false|-?(0|[1-9][0-9]*)([.][0-9]+)?([eE][-+]?[0-9]+)?`
	otherJSON  = `(?s)^\s*(` + jsonScalar + `|` + sym.JSONString + `|\{\s*(".*)?\}|\[\s*(` + jsonScalar + `|[\[{]).*\])\s*$`
)

func (m membership) parseSet(text sym.Value) set {
	s := set{isArray: expr.False, array: sym.Tuple()}
	switch constant, ok := text.ConstantText(); {
	case ok:
		var array []string
		s.isArray = expr.Bool(json.Unmarshal([]byte(constant), &array) == nil)
		s.valid = expr.Or(s.isArray, expr.Bool(!json.Valid([]byte(constant))))
		items := make([]sym.Value, len(array))
		for i, item := range array {
			items[i] = sym.Const(item)
		}
		s.array = sym.Tuple(items...)
	case text.Format() != sym.Free:
		s.valid = logic.Not(logic.Matches(text.Expr(), "^("+jsonScalar+")$"))
	default:
		s.isArray, s.valid = logic.Matches(text.Expr(), jsonArray), logic.Not(logic.Matches(text.Expr(), otherJSON))
		s.array = text.QuotedStrings()
	}
	if m.legacy {
		s.valid = s.isArray
	}
	return s
}

func exactlyAmong(key, list sym.Value) expr.Expr {
	return list.Items().Exists(func(item sym.Value) expr.Expr {
		return both(key, sym.Scalar, item, sym.Scalar, sameText)
	})
}

func sameText(a, b sym.Value) expr.Expr {
	text, constant := b.String().ConstantText()
	switch _, swap := a.Constant(); {
	case swap && !constant:
		return sameText(b, a)
	case constant && !expr.IsGlob(text):
		return sym.Glob(sym.Const(text), a)
	case a.Kinds() == b.Kinds() && a.Kinds()&(a.Kinds()-1) == 0:
		return sym.Equal(a, b)
	}
	return sym.Equal(a.String(), b.String())
}

// among tests whether a key, which is a leaf, matches an item of a list. Either side may be a glob,
// so that a role with the verb * is among any verbs. Both are compared as text.
func among(key, list sym.Value) expr.Expr {
	matched := list.Items().Exists(func(item sym.Value) expr.Expr {
		return expr.Or(
			both(key, sym.Scalar, item, sym.Scalar, func(key, item sym.Value) expr.Expr {
				if glob, ok := item.ConstantText(); ok && expr.IsGlob(glob) {
					return sym.Glob(item, key)
				}
				return expr.Or(sameText(key, item), item.When(sym.String, func(glob sym.Value) expr.Expr { return sym.Wildcards(glob, key) }))
			}),
			both(key, sym.Null|sym.List|sym.Object, item, sym.Null|sym.List|sym.Object, sym.Equal),
			both(key, sym.Null|sym.List|sym.Object, item, sym.String, func(_, item sym.Value) expr.Expr { return sym.Equal(item, sym.Const("*")) }),
		)
	})
	return expr.Or(matched, key.When(sym.String, func(glob sym.Value) expr.Expr { return matchesAny(glob, list) }))
}

// matchesAny tests whether a key that has wildcards matches an item of a list.
func matchesAny(glob, list sym.Value) expr.Expr {
	// One loop over constants is shorter than a test for each.
	if fixed, ok := list.Items().Fixed(); ok && len(fixed) > 1 && !slices.ContainsFunc(fixed, isVariable) && isVariable(glob) {
		texts := make([]string, len(fixed))
		for i, item := range fixed {
			texts[i], _ = item.String().ConstantText()
		}
		list = sym.Of(expr.Strings(texts...), sym.ListOf(sym.Type{Kinds: sym.String}))
	}
	has := sym.HasWildcard(glob)
	return expr.And(has, logic.Simplify(list.Items().Exists(func(item sym.Value) expr.Expr {
		return item.When(sym.Scalar, func(item sym.Value) expr.Expr { return sym.Wildcards(glob, item) })
	}), has))
}

func isVariable(v sym.Value) bool {
	_, constant := v.Constant()
	return !constant
}
