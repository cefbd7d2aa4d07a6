package helper

import (
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/simplify"
)

// Fold replaces plain CEL with the helpers that stand for it. The result has the same value wherever e has one.
func Fold(e expr.Expr) expr.Expr {
	e = expr.MapChildren(e, Fold)
	for _, s := range spellings() {
		for folded := s.fold(e); folded != nil; folded = s.fold(e) {
			e = folded
		}
	}
	return foldGlob(e)
}

// spelling is plain CEL, and the call to put in its place.
type spelling struct {
	plain expr.Expr
	call  string
}

var spellings = sync.OnceValue(func() (all []spelling) {
	for _, h := range helpers {
		for _, text := range append([]string{h.plain}, h.others...) {
			plain := expr.Template(text)
			if all = append(all, spelling{plain, h.call}); isJunction(plain) {
				all = append(all, spelling{simplify.Not(plain), "!" + h.call})
			}
		}
	}
	return all
})

func isJunction(e expr.Expr) bool {
	return expr.IsCall(e, operators.LogicalAnd) || expr.IsCall(e, operators.LogicalOr)
}

// fold returns the node with the call in place of the spelling, or nil if it is not there.
// The terms of a spelling may be anywhere among those of the node, since their order decides no value.
func (s spelling) fold(e expr.Expr) expr.Expr {
	if !isJunction(s.plain) {
		if operands, ok := match(s.plain, e); ok {
			return expr.Template(s.call, operands...)
		}
		return nil
	}
	operator := s.plain.AsCall().FunctionName()
	if !expr.IsCall(e, operator) {
		return nil
	}
	terms := expr.Terms(operator, e)
	found, operands := findTerms(expr.Terms(operator, s.plain), terms, bindings{})
	if found == nil {
		return nil
	}
	var kept []expr.Expr
	for i, term := range terms {
		if i == slices.Max(found) {
			kept = append(kept, expr.Template(s.call, operands.list()...))
		} else if !slices.Contains(found, i) {
			kept = append(kept, term)
		}
	}
	if operator == operators.LogicalAnd {
		return expr.And(kept...)
	}
	return expr.Or(kept...)
}

// findTerms returns the index of a term for each of the patterns, or nil.
func findTerms(patterns, terms []expr.Expr, known bindings) ([]int, bindings) {
	if len(patterns) == 0 {
		return []int{}, known
	}
	for i, term := range terms {
		if tried := known; tried.match(patterns[0], term, nil) {
			if rest, all := findTerms(patterns[1:], terms, tried); rest != nil {
				return append(rest, i), all
			}
		}
	}
	return nil, known
}

var regexpToGlob = strings.NewReplacer(`\\`, `\`, `\.`, `.`, `\`, ``, `.*`, `*`, `.`, `?`)

// foldGlob spells a regular expression that was made of a glob as the glob again.
func foldGlob(e expr.Expr) expr.Expr {
	if operands, ok := match(expr.Template(`_0.matches(_1)`), e); ok {
		pattern, _ := expr.AsString(operands[1])
		glob := regexpToGlob.Replace(strings.TrimSuffix(strings.TrimPrefix(pattern, "(?s)^"), "$"))
		if expr.Same(expr.Glob(operands[0], glob), e) {
			return expr.Method(operands[0], "like", expr.String(glob))
		}
	}
	return e
}

// bindings holds the trees that _0 and _1 of a template stand for.
type bindings [2]expr.Expr

func (b bindings) list() []expr.Expr {
	return slices.DeleteFunc(b[:], func(e expr.Expr) bool { return e == nil })
}

// match returns the operands with which a template is the tree.
func match(template, e expr.Expr) ([]expr.Expr, bool) {
	var b bindings
	ok := b.match(template, e, nil)
	return b.list(), ok
}

// match compares a template with a tree. Within loops, renamed gives the tree's name for each of the template's variables.
func (b *bindings) match(template, e expr.Expr, renamed map[string]string) bool {
	if i := slices.Index([]string{"_0", "_1"}, template.AsIdent()); i >= 0 {
		if b[i] == nil {
			b[i] = e
		}
		return expr.Same(b[i], e) && (renamed == nil || !expr.Reads(e, slices.Collect(maps.Values(renamed))...))
	}
	if own, ok := renamed[template.AsIdent()]; ok {
		return expr.IsIdent(e, own)
	}
	if !sameHead(template, e) {
		return false
	}
	these, those := expr.Children(template), expr.Children(e)
	for i := range these {
		if i == 1 && expr.IsLoop(template) {
			renamed = map[string]string{these[1].AsIdent(): those[1].AsIdent()} // No template has a loop within a loop.
		}
		if !b.match(these[i], those[i], renamed) {
			return false
		}
	}
	return true
}

// sameHead reports whether two nodes differ at most in their operands.
func sameHead(a, b expr.Expr) bool {
	switch {
	case a.Kind() != b.Kind():
		return false
	case a.Kind() == ast.SelectKind:
		return a.AsSelect().FieldName() == b.AsSelect().FieldName()
	case a.Kind() == ast.CallKind:
		this, that := a.AsCall(), b.AsCall()
		return this.FunctionName() == that.FunctionName() && this.IsMemberFunction() == that.IsMemberFunction() && len(this.Args()) == len(that.Args())
	case a.Kind() == ast.ListKind:
		return len(expr.Children(a)) == len(expr.Children(b)) && expr.IsPlainList(b)
	}
	return expr.Same(a, b)
}
