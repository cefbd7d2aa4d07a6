// Package eval judges requests by ValidatingAdmissionPolicies, as an API server does.
//
// It runs the compiler's output, so that a bylaw has one meaning online and offline. It says more
// than a server: every violation instead of the first, each with its rule and path. And it knows
// less: what only a cluster could tell is either assumed, and the result says so, or unknown.
package eval

import (
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bylaw-dev/bylaw/internal/admission"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/compile"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
)

// Context is what policies know of the cluster beyond a request.
type Context struct {
	// Catalog tells the scope of parameters and the versions of a resource. It is required.
	Catalog *schema.Catalog
	Version expr.Version
	// Params holds the objects that bindings may refer to, as the API server would store them.
	Params []*unstructured.Unstructured
	// Mutating holds the policies that Mutate runs.
	Mutating []admission.MutatingPolicy
}

// Evaluator judges requests by a fixed set of policies. It is safe for concurrent use.
type Evaluator struct {
	context  Context
	policies []*policy
	// mutating holds the mutating policies, if there are any.
	mutating *Evaluator
	// routes maps each route that was asked for to its candidates.
	routes sync.Map
}

// New returns an evaluator. It is cheap: an expression is compiled when a request first needs it.
// The policies and the context must not change afterwards.
func New(policies []compile.Policy, context Context) *Evaluator {
	e := &Evaluator{context: context}
	programs := &programs{version: context.Version}
	for _, p := range policies {
		e.policies = append(e.policies, newPolicy(p, programs))
	}
	if len(context.Mutating) > 0 {
		e.mutating = &Evaluator{context: context}
		for _, p := range context.Mutating {
			e.mutating.policies = append(e.mutating.policies, newMutator(p, programs))
		}
	}
	return e
}

// Judge returns what the API server's validating admission policies would make of a request.
func (e *Evaluator) Judge(request Request) Result {
	in := newInput(request)
	in.metering = true
	if result := e.judge(in); !in.overLimit {
		return result
	}
	return e.judge(newInput(request))
}

func (e *Evaluator) judge(in *input) Result {
	var findings []Finding
	for _, c := range e.candidates(in) {
		findings = append(findings, e.judgeBy(c, in)...)
	}
	findings = tidy(findings)
	return Result{Verdict: Decide(findings), Findings: findings, Assumptions: in.assumptions}
}

// Matches reports whether the resource rules of any policy cover a kind of request. Only the
// request's operation, kind and subresource count, and whether it has a namespace.
func (e *Evaluator) Matches(request Request) bool {
	return len(e.candidates(newInput(request))) > 0 || e.mutating != nil && e.mutating.Matches(request)
}

// MatchesKind is Matches for the creation of any object of a kind.
func (e *Evaluator) MatchesKind(kind schema.Kind) bool {
	object := &unstructured.Unstructured{}
	if kind.Namespaced {
		object.SetNamespace("default")
	}
	return e.Matches(Request{Kind: kind, Object: object})
}

// judgeBy runs one policy, once for each parameter object of each binding that matches.
func (e *Evaluator) judgeBy(c candidate, in *input) []Finding {
	kind, ok := c.constraints.match(in, c.equivalents)
	if !ok {
		return nil
	}
	var findings []Finding
	for _, b := range c.bindings {
		if _, ok := b.resources.match(in, c.equivalents); !ok {
			continue
		}
		params, err := e.collectParams(c.policy, b, in)
		if err != nil {
			findings = append(findings, c.findings(b, c.everyRule(outcome{result: Error, message: err.Error(), fatal: true}))...)
		}
		for _, param := range params {
			findings = append(findings, c.findings(b, c.validate(in.as(kind), param))...)
		}
	}
	return findings
}

// tidy sorts findings by policy, which keeps their order apart from how rules were fused, and
// drops those that two bindings or parameter objects both gave.
func tidy(findings []Finding) []Finding {
	if len(findings) < 2 {
		return findings
	}
	slices.SortStableFunc(findings, compareFindings)
	seen := make(map[Finding]bool, len(findings))
	return slices.DeleteFunc(findings, func(f Finding) bool {
		repeated := seen[f]
		seen[f] = true
		return repeated
	})
}
