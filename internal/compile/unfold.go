package compile

import (
	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
)

// Unfolded is a bylaw whose expressions stand alone, for a target that has no variables and no
// parameters. An expression still reads `params` if they come by reference, and `variables` if it
// would be too long without.
type Unfolded struct {
	Targets    []Target
	Operations []admissionv1.OperationType
	// Conditions is the conjunction of those in spec.match.
	Conditions expr.Expr
	// Rules has an entry for each of the bylaw's.
	Rules []UnfoldedRule
}

// UnfoldedRule is a rule of an Unfolded bylaw. An expression that was not given is true, or for the message "".
type UnfoldedRule struct {
	// Title is "policy/rule".
	Title                  string
	Field                  fieldpath.Path
	When, Require, Message expr.Expr
}

// Unfold parses a bylaw in which Compile finds no error.
func Unfold(b Bylaw, options Options) Unfolded {
	f := &faults{}
	m := parse(newJob(b, options, f), expr.NewChecker(options.Version, nameSelf, nameOldSelf), f)
	unfold := func(e expr.Expr) expr.Expr {
		settled := m.settle(e)
		in := inliner{room: expr.MaxSize, define: func(name string) (expr.Expr, int) {
			tree := m.definition(name).settled
			return tree, len(expr.Print(tree))
		}}
		if whole := in.inline(settled); in.room >= 0 {
			return whole
		}
		return settled
	}
	unfolded := Unfolded{Targets: m.match.targets(), Operations: m.operations, Conditions: unfold(expr.And(m.match.conditions...))}
	for _, r := range m.rules {
		unfolded.Rules = append(unfolded.Rules, UnfoldedRule{
			Title: m.title(r), Field: r.field, When: unfold(r.when), Require: unfold(r.require), Message: unfold(r.message),
		})
	}
	return unfolded
}

// Keyword returns the test that the first keyword of a rule, such as minimum or union, makes of
// a `self` of the given shape, and its default message. Both are nil if the rule has no keyword.
func Keyword(source v1alpha1.Rule, shape schema.Shape) (holds, message expr.Expr) {
	r := &rule{Rule: source}
	for _, k := range keywords {
		if k.given(r) {
			d := k.demand(r, value{shape: shape})
			return d.holds, d.message
		}
	}
	return nil, nil
}
