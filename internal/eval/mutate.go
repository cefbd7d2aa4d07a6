package eval

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	admissionapi "k8s.io/api/admission/v1"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	serveradmission "k8s.io/apiserver/pkg/admission"
	plugincel "k8s.io/apiserver/pkg/admission/plugin/cel"
	serverpatch "k8s.io/apiserver/pkg/admission/plugin/policy/mutating/patch"
	celconfig "k8s.io/apiserver/pkg/apis/cel"

	"github.com/bylaw-dev/bylaw/internal/admission"
	"github.com/bylaw-dev/bylaw/internal/cel/patch"
	"github.com/bylaw-dev/bylaw/internal/kube/delta"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
)

// Mutation is what mutating admission makes of a request.
type Mutation struct {
	// Object is the request's own if nothing changes. Otherwise it is a copy with the changes, and with no default added.
	Object *unstructured.Unstructured
	// Defaulted is the changed object as the API server has it. Its defaults date from before the
	// changes, so they may not be those that Object would get.
	Defaulted *unstructured.Unstructured
	// Changes says which rule changed which field, in order.
	Changes []Change
	// Findings holds the rules that could not be evaluated.
	Findings    []Finding
	Assumptions []Assumption
}

// Change is a field that a rule has changed.
type Change struct {
	Policy string `json:"policy"`
	// Bylaw is the name of the bylaw that holds the rule.
	Bylaw string `json:"-"`
	Rule  string `json:"rule"`
	Path  string `json:"path"`
	// Message says what becomes of the field.
	Message string `json:"message"`
}

// ID returns "policy/rule".
func (c Change) ID() string { return c.Policy + "/" + c.Rule }

// mutation is one mutation of a policy, which stands for the rules from one index up to another.
type mutation struct {
	patch    func() *program
	from, to int
}

// newMutator returns a mutating policy in the form of a validating one, since the API server matches
// both alike. It has a validation for each rule, which is never run.
func newMutator(source admission.MutatingPolicy, programs *programs) *policy {
	spec := source.MAP.Spec
	sources := slices.Concat(source.Sources...)
	p := newPolicy(admission.Policy{
		VAP: &admissionv1.ValidatingAdmissionPolicy{ObjectMeta: source.MAP.ObjectMeta, Spec: admissionv1.ValidatingAdmissionPolicySpec{
			ParamKind: spec.ParamKind, MatchConstraints: spec.MatchConstraints, MatchConditions: spec.MatchConditions,
			FailurePolicy: spec.FailurePolicy, Variables: spec.Variables, Validations: make([]admissionv1.Validation, len(sources)),
		}},
		Bindings: []*admissionv1.ValidatingAdmissionPolicyBinding{{Spec: admissionv1.ValidatingAdmissionPolicyBindingSpec{
			ParamRef: source.Binding.Spec.ParamRef, ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny},
		}}},
		Sources: sources, Trees: source.Trees,
	}, programs)
	from := 0
	for i, rules := range source.Sources {
		compiled := sync.OnceValue(func() *program { return programs.compilePatch(spec.Mutations[i].JSONPatch.Expression, p) })
		p.mutations = append(p.mutations, mutation{compiled, from, from + len(rules)})
		from += len(rules)
	}
	return p
}

func (p *programs) compilePatch(text string, in *policy) *program {
	checker := p.borrow(nil)
	defer p.idle.Put(checker)
	for name, i := range in.variableIndex {
		checker.Declare(name, in.variables[i]().output)
	}
	planned, err := patch.Program(checker.Checker, text)
	return &program{tracked: func() (cel.Program, error) { return planned, err }, err: err}
}

// Mutate returns what the API server's mutating admission policies would make of a request. Its
// object is as it was sent, and gets its defaults here, unless it is stored and has them already.
func (e *Evaluator) Mutate(request Request, stored bool) Mutation {
	m := &mutator{Evaluator: e.mutating, Mutation: Mutation{Object: request.Object}, request: request, stored: stored}
	if e.mutating == nil || request.Object == nil || !e.mutating.Matches(request) {
		return m.Mutation
	}
	var faults []schema.Fault
	if m.request.Object, faults = m.decode(request.Object); len(faults) > 0 && request.Kind.BuiltIn {
		return m.Mutation // No policy sees an object that cannot be decoded.
	}
	for _, c := range m.candidates(newInput(request)) {
		m.run(c)
	}
	return m.Mutation
}

// mutator is one call of Mutate.
type mutator struct {
	*Evaluator
	Mutation
	// request holds the object as the next mutation sees it.
	request Request
	stored  bool
}

func (m *mutator) decode(object *unstructured.Unstructured) (*unstructured.Unstructured, []schema.Fault) {
	if m.stored {
		return object, nil
	}
	return m.context.Catalog.Decode(object)
}

// run runs one policy. A second pass, which the API server may make, is allowed only where it would change nothing.
func (m *mutator) run(c candidate) {
	in, b := newInput(m.request), c.bindings[0]
	defer m.noteAssumptions(in)
	kind, ok := c.constraints.match(in, c.equivalents)
	if !ok {
		return
	}
	params, err := m.collectParams(c.policy, b, in)
	if err != nil {
		m.Findings = append(m.Findings, c.findings(b, c.everyRule(outcome{result: Error, message: err.Error()}))...)
	}
	for _, param := range params {
		applies, doubt := c.applies(func(phase phase) *scope {
			return &scope{view: in.as(kind), policy: c.policy, param: param, phase: phase}
		})
		if applies && doubt.result != "" {
			m.Findings = append(m.Findings, c.findings(b, c.everyRule(doubt))...)
		}
		for i := 0; applies && doubt.result == "" && i < len(c.mutations); i++ {
			in := newInput(m.request)
			m.mutate(&scope{view: in.as(kind), policy: c.policy, param: param, phase: validations}, c.mutations[i])
			m.noteAssumptions(in)
		}
	}
}

func (m *mutator) noteAssumptions(in *input) {
	m.Assumptions = append(m.Assumptions, in.assumptions...)
}

func (m *mutator) mutate(s *scope, one mutation) {
	value := s.eval(one.patch())
	if unknown, ok := value.(*types.Unknown); ok {
		m.fail(s, one, outcome{result: Undecided, message: s.lacks(unknown)})
		return
	}
	before := m.request.Object
	patched, err := applyPatch(s, value, before)
	if err != nil {
		m.fail(s, one, outcome{result: Error, message: "the change cannot be made: " + err.Error()})
		return
	}
	if reflect.DeepEqual(before.Object, patched.Object) {
		return
	}
	after, faults := m.decode(patched)
	if len(faults) > 0 && m.request.Kind.BuiltIn {
		m.fail(s, one, outcome{result: Error, message: "the change makes the object invalid: " + faults[0].String(), fatal: true})
		return
	}
	if reflect.DeepEqual(before.Object, after.Object) {
		return
	}
	for i := one.from; i < one.to; i++ {
		changes, _ := s.changes(i)
		for _, o := range changes {
			source := s.policy.Sources[i]
			m.Changes = append(m.Changes, Change{Policy: source.Policy, Bylaw: source.Bylaw, Rule: source.Rule, Path: o.path, Message: o.message})
		}
	}
	m.Object = &unstructured.Unstructured{Object: delta.Carry(m.Object.Object, before.Object, patched.Object).(map[string]any)}
	m.request.Object, m.Defaulted = after, after
}

// changes returns the fields that a rule changes, and whether all of them could be worked out.
func (s *scope) changes(rule int) (found []outcome, complete bool) {
	complete = true
	for _, c := range s.policy.rules[rule].clauses {
		if c.holds != nil {
			if skipped := s.eval(c.holds()); skipped != types.False {
				return nil, skipped == types.True
			}
		}
		value := s.eval(c.violations())
		found, complete = collect(value, outcome{}, found), complete && !types.IsUnknownOrError(value)
	}
	return found, complete
}

// fail holds a failed mutation against the rules that fail alone, or else against those that would change something.
func (m *mutator) fail(s *scope, one mutation, o outcome) {
	var failing, changing, all []outcome
	for o.rule = one.from; o.rule < one.to; o.rule++ {
		changes, complete := s.changes(o.rule)
		if all = append(all, o); !complete {
			failing = append(failing, o)
		} else if len(changes) > 0 {
			changing = append(changing, o)
		}
	}
	blamed := [][]outcome{failing, changing, all}
	first := slices.IndexFunc(blamed, func(outcomes []outcome) bool { return len(outcomes) > 0 })
	for _, f := range s.policy.findings(s.policy.bindings[0], blamed[first]) {
		// No failurePolicy covers an object that the API server cannot decode.
		f.Ignored = f.Ignored && !o.fatal
		m.Findings = append(m.Findings, f)
	}
}

var noTypes = serveradmission.NewObjectInterfacesFromScheme(runtime.NewScheme())

// applyPatch hands the value of a mutation to the API server's own patcher.
func applyPatch(s *scope, value ref.Val, object *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	if err, failed := value.(*types.Err); failed {
		return nil, err
	}
	if s.spent > celconfig.RuntimeCELCostBudget {
		return nil, errors.New(outOfBudget)
	}
	patched, err := serverpatch.NewJSONPatcher(evaluated{value}).Patch(context.Background(), serverpatch.Request{
		ObjectInterfaces:    noTypes,
		VersionedAttributes: &serveradmission.VersionedAttributes{Attributes: s.attributes, VersionedObject: serveradmission.NewLazyObject(object)},
	}, celconfig.RuntimeCELCostBudget)
	if err != nil {
		return nil, err
	}
	result, ok := patched.(*unstructured.Unstructured)
	if !ok || result.GroupVersionKind() != object.GroupVersionKind() {
		return nil, fmt.Errorf("the result is no %s", object.GetKind())
	}
	return result, nil
}

// evaluated is a mutation whose value is known.
type evaluated struct{ value ref.Val }

func (e evaluated) ForInput(_ context.Context, _ *serveradmission.VersionedAttributes, _ *admissionapi.AdmissionRequest,
	_ plugincel.OptionalVariableBindings, _ *corev1.Namespace, budget int64) (plugincel.EvaluationResult, int64, error) {
	return plugincel.EvaluationResult{EvalResult: e.value}, budget, nil
}

func (evaluated) CompilationErrors() []error { return nil }
