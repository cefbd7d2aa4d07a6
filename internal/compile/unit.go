package compile

import (
	"slices"
	"sync"

	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
)

// unit is one rule with one action in one view: what becomes one validation. It never changes once it is made.
type unit struct {
	// id is equal for units that say the same.
	id         string
	source     Source
	at         fieldpath.Path
	hint       string
	action     v1alpha1.Action
	operations []admissionv1.OperationType
	// exemptions are the ids of variables that read no others, never fail, and lift the rule when true.
	exemptions []string
	applies    expr.Expr
	body
	// variables holds all that the unit reads.
	variables pool
	// namespaces is what the labels of a namespace must meet if the unit is to apply in it.
	namespaces []requirement
	// pod is nil if the unit cannot stand behind a gate.
	pod            *gatedPod
	asksAuthorizer bool
	// size is the length of the unit's text, gateSize that of its part of a gate, and weight its cost on a large object.
	size, gateSize, weight int
}

// body is what a rule demands.
type body struct {
	// strict forgives nothing, and holds forgives what it should.
	strict, holds expr.Expr
	// lines and clauses list the violations of holds.
	lines   expr.Expr
	clauses []Clause
}

func (s *side) unit(r *rule, action v1alpha1.Action, applies expr.Expr, b body) *unit {
	u := &unit{
		source:     Source{Bylaw: s.Name, Policy: s.ReportAs, Rule: r.Name, Message: r.fallback},
		at:         r.at,
		hint:       s.hint(r.Name),
		action:     action,
		operations: s.view.operations,
		exemptions: s.exemptions(),
		applies:    s.view.project(applies),
		body:       b,
		namespaces: s.namespaceBounds(),
	}
	whole := newVariable("", expr.List(u.applies, u.holds, u.lines))
	strict := s.pool.measure("", expr.List(u.applies, u.strict))
	u.id = digestOf(s.Name, s.title(r), r.fallback, action, u.operations, s.view.seesPod(), u.namespaces, u.exemptions, whole.id)
	u.variables = s.pool.closure(slices.Concat(whole.needs, strict.needs, u.exemptions))
	u.size, u.gateSize, u.weight = whole.size, strict.gateSize, strict.weight
	for _, v := range s.pool.closure(strict.needs) {
		u.weight += v.weight
	}
	readsNamespace := expr.Reads(expr.List(u.applies, u.holds), nameNamespace)
	u.asksAuthorizer = whole.readsAuthorizer
	for _, v := range u.variables {
		readsNamespace, u.asksAuthorizer = readsNamespace || v.readsNamespace, u.asksAuthorizer || v.readsAuthorizer
	}
	if s.hasPod() && !readsNamespace && u.gateSize < maxGate/2 {
		u.pod = s.gatedPod()
	}
	return u
}

// exemptions returns the variables that tell the requests which no rule of the bylaw may refuse.
func (s *side) exemptions() []string {
	var ids []string
	if s.Spec.FinalizerRemoval != v1alpha1.FinalizerRemovalJudge && slices.Contains(s.view.operations, admissionv1.Update) {
		ids = append(ids, s.pool.put(onlyRemovesFinalizers()))
	}
	if s.Tenant {
		ids = append(ids, s.pool.put(isHousekeeping()))
	}
	return ids
}

// onlyRemovesFinalizers allows for the null that a server-side apply leaves of a custom resource's last finalizer.
var onlyRemovesFinalizers = sync.OnceValue(func() *variable {
	return newVariable("onlyRemovesFinalizers", expr.Template(`request.operation == "UPDATE" && oldObject.?metadata.?finalizers.orValue(null) != null &&
	(object.metadata.?finalizers.orValue(null) == null || size(_0) < size(_1) && _0.all(finalizer, finalizer in _1)) && _2 && _3`,
		expr.Select(object, "metadata", "finalizers"), expr.Select(oldObject, "metadata", "finalizers"),
		sameBut(object, oldObject, "metadata"),
		sameBut(expr.Select(object, "metadata"), expr.Select(oldObject, "metadata"), "finalizers", "managedFields", "resourceVersion", "generation"))).infallible(aTest)
})
