package lower

import (
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/admission"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/compile/cost"
	"github.com/bylaw-dev/bylaw/internal/compile/pool"
	"github.com/bylaw-dev/bylaw/internal/digest"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
	"github.com/bylaw-dev/bylaw/internal/policy"
)

// Unit is one rule with one action in one view: what becomes one validation. It never changes once it is made.
type Unit struct {
	// ID is equal for units that say the same.
	ID         string
	Source     admission.Source
	At         fieldpath.Path
	Hint       string
	Action     v1alpha1.Action
	Operations []admissionv1.OperationType
	// Exemptions are the ids of variables that read no others, never fail, and disable the rule when true.
	Exemptions []string
	Applies    expr.Expr
	body
	// Mutation is what a mutating rule does under Enforce. Such a unit becomes a mutation, and its body only tells what it changes.
	Mutation *Mutation
	// Variables holds all that the unit reads.
	Variables pool.Pool
	// Namespaces is what the labels of a namespace must meet if the unit is to apply in it.
	Namespaces []Requirement
	// Inherited is true if the unit applies only in the subnamespaces of what its bylaw selects.
	Inherited bool
	// UnknownKind is the kind that the unit is for, if its group is not known either. It is then bound to every resource.
	UnknownKind string
	// SuitsFastPath is true if the unit can stand behind a fast path.
	SuitsFastPath bool
	// AsksAuthorizer is true if any part of the unit does, and LinesAskAuthorizer if its Lines do.
	AsksAuthorizer, LinesAskAuthorizer bool
	// Help ends each message.
	Help string
	// Size is the length of the unit's text, FastPathSize that of its part of a fast path, and Weight its cost on a large object.
	Size, FastPathSize, Weight int
	// Worst holds the cost on the largest object of the unit and of each variable that it needs, by their ids.
	Worst map[string]int
	// Scans is the part of the unit's own cost that comes from going through long values at its field.
	Scans int
}

// body is what a rule demands.
type body struct {
	// Strict forgives nothing, and Holds forgives what it should.
	Strict, Holds expr.Expr
	// Lines and Clauses list the violations of Holds. They mean nothing unless it is false.
	Lines   expr.Expr
	Clauses []admission.Clause
}

func (b *ObjectBuilder) unit(r *policy.Rule, action v1alpha1.Action, applies expr.Expr, demanded body) *Unit {
	u := &Unit{
		Source:     admission.Source{Bylaw: b.Name, Policy: b.ReportAs, Rule: r.Name, Message: r.Fallback},
		At:         r.At,
		Help:       b.Help(r),
		Hint:       b.Hint(r.Name),
		Action:     action,
		Operations: b.view.Operations,
		Exemptions: b.Exemptions(),
		Applies:    b.view.Project(applies),
		body:       demanded,
		Namespaces: b.NamespaceBounds(),
	}
	b.budget.spend(expr.List(u.Applies, u.Holds))
	if b.view.Group == policy.Wildcard && b.view.Resource == policy.Wildcard {
		u.UnknownKind = b.view.Kind
	}
	if u.Inherited = b.inherits && !r.Mutates(); u.Inherited {
		u.Namespaces = append(u.Namespaces, inSubnamespace)
	}
	whole := pool.NewVariable("", expr.List(u.Applies, u.Holds, u.Lines))
	strict := b.pool.Measure("", expr.List(u.Applies, u.Strict))
	u.ID = digest.OfValues(b.Name, b.Title(r), r.Fallback, action, u.Operations, b.view.SeesPod(), u.Namespaces, u.Exemptions, whole.ID)
	u.Variables = b.pool.Closure(slices.Concat(whole.Needs, strict.Needs, u.Exemptions))
	u.Size, u.FastPathSize, u.Weight = whole.Size, strict.FastPathSize, strict.Weight
	for _, v := range b.pool.Closure(strict.Needs) {
		u.Weight += v.Weight
	}
	b.estimateWorst(r, u)
	readsNamespace := u.Variables.Reads(expr.List(u.Applies, u.Holds), policy.NameNamespace)
	u.AsksAuthorizer = u.Variables.Reads(expr.List(u.Applies, u.Holds, u.Lines), policy.NameAuthorizer)
	u.LinesAskAuthorizer = u.AsksAuthorizer && b.pool.ReadBy(u.Lines).Reads(u.Lines, policy.NameAuthorizer)
	u.SuitsFastPath = b.hasPod() && b.view.AnyPod && !readsNamespace && u.FastPathSize < cost.MaxFastPath/2
	return u
}

func (b *ObjectBuilder) estimateWorst(r *policy.Rule, u *Unit) {
	own := expr.List(u.Applies, u.Holds)
	ids, trees := []string{u.ID}, []expr.Expr{own}
	for id, v := range b.pool.ReadBy(own) {
		ids, trees = append(ids, id), append(trees, v.Tree)
	}
	largest := cost.Largest{Variable: func(id string) expr.Expr { return b.pool[id].Tree }}
	if b.view.SeesPod() || b.view.IsWorkload() {
		largest.PodKeys = expr.Keys(expr.List(trees...))
	}
	u.Worst = map[string]int{}
	for i, tree := range trees {
		u.Worst[ids[i]] = largest.Cost(tree)
	}
	if len(r.Path) > 0 && r.Path[0].Key != "metadata" {
		largest.TextsOnly = true
		u.Scans = largest.Cost(own)
	}
}
