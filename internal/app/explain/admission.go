package explain

import (
	"slices"
	"strings"
	"sync"

	admissionv1 "k8s.io/api/admission/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/compile"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/eval"
	"github.com/bylaw-dev/bylaw/internal/index"
	"github.com/bylaw-dev/bylaw/internal/tenancy/offer"
)

// admission is a policy that the API server runs: a bylaw or a native one.
type admission struct {
	*inventory
	title Name
	// owner is the namespace of a Bylaw.
	owner   string
	verdict offer.Verdict
	// whole is the policy itself.
	whole program
	// mutating names its rules that change objects.
	mutating []string
	// probes have rules that always fail. Each has one more part of the match than the one before,
	// so the first that finds nothing says why the policy does not apply.
	probes []probe
}

// program compiles on first use.
type program func() (*eval.Evaluator, diag.List)

type probe struct {
	program
	// whyNot is true of an object that the probes before this one find and this one does not.
	whyNot string
}

func (in *inventory) program(build func() (compile.Output, diag.List)) program {
	return sync.OnceValues(func() (*eval.Evaluator, diag.List) {
		output, diagnostics := build()
		params := in.params(output.Policies)
		for _, planned := range output.Indexes {
			params = append(params, index.Build(planned.Plan, in.lookUp).Snapshot(in.options.Now).Param())
		}
		return eval.New(output.Policies, eval.Context{Catalog: in.set.Catalog, Version: in.options.Version, Params: params}), diagnostics
	})
}

func (in *inventory) params(policies []compile.Policy) []*unstructured.Unstructured {
	var params []*unstructured.Unstructured
	if slices.ContainsFunc(policies, func(p compile.Policy) bool { return p.VAP.Spec.ParamKind != nil }) {
		for _, s := range in.sorted() {
			// An index is made anew from the objects.
			if s.GetLabels()[v1alpha1.LabelIndex] == "" {
				params = append(params, s.stored)
			}
		}
	}
	return params
}

func (in *inventory) lookUp(source index.Source) (objects []*unstructured.Unstructured) {
	for ref, s := range in.subjects {
		if source.Holds(ref.GroupKind) {
			objects = append(objects, s.stored)
		}
	}
	return objects
}

func (a *admission) name() Name { return a.title }

var operations = []admissionv1.Operation{admissionv1.Create, admissionv1.Update, admissionv1.Delete}

// judge returns the findings on a request that creates the object, updates it with no change, or deletes it.
func (a *admission) judge(p program, object *subject, operation admissionv1.Operation) []eval.Finding {
	request := eval.Request{Operation: operation, Kind: object.kind}
	if operation != admissionv1.Delete {
		request.Object = object.stored
	}
	if operation != admissionv1.Create {
		request.OldObject = object.stored
	}
	if object.kind.Namespaced {
		request.Namespace = a.namespace(object.ref.Namespace)
	}
	evaluator, _ := p()
	return evaluator.Judge(request).Findings
}

func (a *admission) relate(object *subject, why bool) []Relation {
	last := a.probes[len(a.probes)-1]
	if _, diagnostics := last.program(); diagnostics.Has(diag.Error) {
		r := notApplying(offer.ReasonInvalid, "what it matches cannot be told: %s", firstError(diagnostics))
		r.Enforced, r.noteworthy = a.verdict.Status(), true
		return []Relation{r}
	}
	r := a.applying(object)
	for _, operation := range operations {
		findings := a.judge(last.program, object, operation)
		if len(findings) > 0 {
			r.Operations = append(r.Operations, string(operation))
		}
		for _, f := range findings {
			if r.Action == "" {
				r.Action = f.Action
			}
			if f.Bylaw != "" && !slices.Contains(r.Rules, f.Rule) {
				r.Rules = append(r.Rules, f.Rule)
			}
		}
	}
	switch {
	case len(r.Operations) > 0:
		for _, f := range a.judge(a.whole, object, admissionv1.Operation(r.Operations[0])) {
			list := &r.Violations
			if f.Result == eval.Fail && slices.Contains(a.mutating, f.Rule) {
				list = &r.Changes
			}
			*list = append(*list, strings.TrimPrefix(f.String(), strings.TrimSuffix(f.ID(), f.Rule)))
		}
	case object.ref.GroupKind == offer.NamespaceKind && slices.Contains(offer.Lineage(object.stored), a.owner):
		// A Bylaw cannot match a Namespace, but governs what is in it.
	default:
		r = notApplying(reasonNotMatched, "")
		if why || strings.HasPrefix(last.whyNot, byException) {
			r.Message = a.whyNot(object)
			r.noteworthy = strings.HasPrefix(r.Message, byException)
		}
	}
	return []Relation{r}
}

func (a *admission) applying(object *subject) Relation {
	r := Relation{applies: true, Consent: []string{"none is needed: it is the cluster's"}}
	if r.set(a.verdict); a.owner != "" {
		r.Consent = []string{"none is needed: " + a.owner + " governs its own subtree"}
		if a.owner != object.ref.Home() {
			r.Through = offer.Ref{GroupKind: offer.NamespaceKind, Name: a.owner}.String()
		}
	}
	if _, diagnostics := a.whole(); diagnostics.Has(diag.Error) && a.verdict.Reason == reasonNotLive {
		r.set(offer.Verdict{Reason: offer.ReasonInvalid, Message: firstError(diagnostics).String()})
	}
	return r
}

func firstError(diagnostics diag.List) diag.Diagnostic {
	return diagnostics[slices.IndexFunc(diagnostics, func(d diag.Diagnostic) bool { return d.Severity == diag.Error })]
}

func (a *admission) whyNot(object *subject) string {
	finds := func(p probe) bool {
		return slices.ContainsFunc(operations, func(operation admissionv1.Operation) bool { return len(a.judge(p.program, object, operation)) > 0 })
	}
	// The last one is known to find nothing.
	return a.probes[slices.IndexFunc(a.probes, func(p probe) bool { return !finds(p) })].whyNot
}

func (a *admission) reaches(kind offer.Kind) bool {
	evaluator, _ := a.probes[0].program()
	sample := &unstructured.Unstructured{}
	if kind.Namespaced {
		sample.SetNamespace("any")
	}
	return slices.ContainsFunc(operations, func(operation admissionv1.Operation) bool {
		return evaluator.Matches(eval.Request{Operation: operation, Kind: kind.Kind, Object: sample})
	})
}
