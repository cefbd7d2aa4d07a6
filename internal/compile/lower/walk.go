package lower

import (
	"slices"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/compile/keyword"
	"github.com/bylaw-dev/bylaw/internal/policy"
)

// walk is a clause on its way through one object.
type walk struct {
	keyword.Clause
	cursor
	// judgedBefore tests whether the rule applied to the old object. It is false if nothing is forgiven.
	judgedBefore expr.Expr
}

// test returns whether every value meets the clause or is forgiven.
func (w walk) test() expr.Expr { return w.everywhere(w.passes()) }

// everywhere returns whether a test at the cursor holds for every value.
func (w walk) everywhere(test expr.Expr) expr.Expr {
	if expr.IsBool(test, true) {
		return test
	}
	for depth := range slices.Backward(w.Loops) {
		test = expr.Loop(w.collections[depth], "all", w.names[depth], test)
	}
	if w.Name != "" {
		return w.Share(w.prefix+w.Name, test)
	}
	return test
}

// strictly returns the walk with nothing forgiven.
func (w walk) strictly() walk {
	w.judgedBefore = expr.False
	return w
}

// onOld returns the same walk through the object before an update.
func (w walk) onOld() walk {
	w.cursor = w.old.enter(w.FieldAccess)
	return w.strictly()
}

// passes returns whether the value at the cursor meets the clause or is forgiven.
func (w walk) passes() expr.Expr {
	if w.Ratchet == keyword.Never || expr.IsBool(w.judgedBefore, false) {
		return w.meets()
	}
	return orElse(w.meets(), w.forgiven())
}

// orElse is a || b, except that an error in a is never absorbed. A rule that cannot be evaluated
// is therefore an error with or without forgiveness, which lets the fast path leave forgiveness out.
func orElse(a, b expr.Expr) expr.Expr {
	if expr.IsBool(b, false) {
		return a
	}
	return expr.If(a, expr.True, b)
}

// Provided is !condition || test, except that an error in the condition is never absorbed.
func Provided(condition, test expr.Expr) expr.Expr { return expr.If(condition, test, expr.True) }

// meets returns whether the value at the cursor meets the clause.
func (w walk) meets() expr.Expr {
	before, existed := w.before()
	hadValue := expr.And(existed, expr.Not(expr.Equal(before, expr.Null)))
	if w.Immutable {
		needs := []expr.Expr{existed}
		if expr.Reads(w.When, policy.NameSelf) {
			needs = append(needs, w.present())
		}
		if expr.Reads(w.When, policy.NameOldSelf) {
			needs = append(needs, hadValue)
		}
		return Provided(expr.And(expr.And(needs...), w.at(w.When)), w.unchanged(before))
	}

	test := Provided(w.When, w.Holds)
	if expr.Reads(test, policy.NameOldSelf) {
		// As in a CRD, a rule on a transition waits for a value to have been there.
		test = Provided(hadValue, w.at(test))
	} else {
		test = w.at(test)
	}
	if w.Missing != nil {
		return expr.And(w.present(), test)
	}
	return expr.Or(expr.Not(w.present()), test)
}

// unchanged compares the value with the old one. Of a whole object, it compares all but what the
// API server and controllers write.
func (w walk) unchanged(before expr.Expr) expr.Expr {
	if len(w.Path) > 0 {
		return expr.Equal(w.valueOrNull(), before)
	}
	return sameBut(policy.Object, policy.OldObject, "metadata", "status")
}

// sameBut tests whether two maps are equal apart from some keys.
func sameBut(a, b expr.Expr, keys ...string) expr.Expr {
	return expr.Template("[_0, _1].all(fields, fields.all(key, key in _2 || _0[?key] == _1[?key]))", a, b, expr.Strings(keys...))
}

// at binds a user's expression at the cursor.
func (w walk) at(e expr.Expr) expr.Expr {
	bindings := map[string]expr.Expr{policy.NameSelf: w.value()}
	if expr.Reads(e, policy.NameOldSelf) {
		bindings[policy.NameOldSelf], _ = w.before()
	}
	return expr.Substitute(w.Bind(e), bindings)
}

// forgiven returns whether the old object had the violation at the cursor too. Items are paired
// by their keys, so that the same fault in another container is a new one. In a list without keys, any
// item may stand for it.
func (w walk) forgiven() expr.Expr {
	old := w.onOld()
	test := expr.Not(old.meets())
	if w.Ratchet == keyword.SameValue {
		if !w.Reads(expr.List(w.When, w.Holds), policy.NameObject) {
			test = expr.True // An equal value fares the same.
		}
		test = expr.And(expr.Equal(old.valueOrNull(), w.valueOrNull()), test)
	}
	for depth, l := range slices.Backward(w.Loops) {
		was, is := expr.Ident(old.names[depth]), expr.Ident(w.names[depth])
		same := l.Either(w.collections[depth], expr.Equal(was, is), l.SameItem(was, is))
		test = expr.Loop(old.collections[depth], "exists", old.names[depth], expr.And(same, test))
	}
	return expr.And(w.judgedBefore, test)
}
