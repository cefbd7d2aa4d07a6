// Package validating writes groups of units as ValidatingAdmissionPolicies, and binds them.
package validating

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/admission"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/compile/fuse"
	"github.com/bylaw-dev/bylaw/internal/compile/lower"
	"github.com/bylaw-dev/bylaw/internal/compile/pool"
	"github.com/bylaw-dev/bylaw/internal/digest"
	"github.com/bylaw-dev/bylaw/internal/policy"
)

// writer writes the objects for one group.
type writer struct{ fuse.Group }

// Write returns the policy for a group. With a checker, it also compiles the policy as the API
// server will, and gives it a fast path.
func Write(g fuse.Group, checker *expr.Checker) (w *Written) {
	defer func() {
		// One bylaw must not end the controller that compiles everybody's.
		if cause := recover(); cause != nil {
			w = &Written{Err: fmt.Errorf("the compiler failed: %v", cause)}
		}
	}()
	if checker == nil {
		return writer{g}.write()
	}
	return writer{g}.verified(checker)
}

// namespaceSelector returns the bounds that all units have, or nil.
func (g writer) namespaceSelector() *metav1.LabelSelector {
	common := slices.Clone(g.Units[0].Namespaces)
	for _, u := range g.Units {
		common = slices.DeleteFunc(common, func(bound metav1.LabelSelectorRequirement) bool {
			return !slices.ContainsFunc(u.Namespaces, func(other metav1.LabelSelectorRequirement) bool { return reflect.DeepEqual(bound, other) })
		})
	}
	if len(common) == 0 {
		return nil
	}
	return &metav1.LabelSelector{MatchExpressions: common}
}

// Written is the policy for a group, before it has a name or bindings.
type Written struct {
	spec    admissionv1.ValidatingAdmissionPolicySpec
	sources []admission.Source
	trees   map[string]expr.Expr
	// Err is why the API server would not accept it.
	Err error
}

// Content is equal for groups whose policies are, whoever owns them.
func Content(g fuse.Group) string {
	targets := make([]string, len(g.Targets))
	for i, t := range g.Targets {
		targets[i] = string(spellTarget(t))
	}
	spelt := spelling("[]compile.Target{" + strings.Join(targets, ", ") + "}")
	return digest.OfValues(g.Owner != "", g.Action, g.FailOpen, g.Reference.Kind, g.AttachedBy, g.FastPath, spelt, fuse.UnitIDs(g.Units))
}

// write returns the group's policy, without a fast path.
func (g writer) write() *Written {
	w := &Written{spec: admissionv1.ValidatingAdmissionPolicySpec{
		FailurePolicy:    ptr.To(admissionv1.Fail),
		MatchConstraints: &admissionv1.MatchResources{ResourceRules: g.resourceRules(), NamespaceSelector: g.namespaceSelector()},
		MatchConditions:  g.matchConditions(),
	}}
	if g.FailOpen {
		// Under Fail, a fault in matching or parameters refuses a request even through a Warn binding.
		w.spec.FailurePolicy = ptr.To(admissionv1.Ignore)
	}
	if g.Reference.Kind != "" {
		w.spec.ParamKind = &admissionv1.ParamKind{APIVersion: "v1", Kind: g.Reference.Kind}
	}

	d := pool.NewDeclarations(g.variables())
	lines := make([]expr.Expr, len(g.Units))
	for i, u := range g.Units {
		holds := d.Share(u.Hint, lower.Provided(g.applies(u), u.Holds))
		w.spec.Validations = append(w.spec.Validations, admissionv1.Validation{
			Expression: signed(d, holds, u.Source),
			Message:    policy.OneLine(u.Source.Policy + "/" + u.Source.Rule + ": " + u.Source.Message + u.Help),
		})
		// Messages are evaluated without the authorizer, so a rule that asks it stays out of the summary.
		if !u.AsksAuthorizer {
			lines[i] = d.Share(u.Hint+"_violations", expr.If(holds, expr.String(""), u.Lines))
		}
		source := u.Source
		for _, c := range u.Clauses {
			source.Clauses = append(source.Clauses, admission.Clause{Holds: expr.AsPrinted(d.Resolve(c.Holds)), Violations: expr.AsPrinted(d.Resolve(c.Violations))})
		}
		w.sources = append(w.sources, source)
	}
	for i, message := range g.messages(d, lines) {
		if message != nil {
			w.spec.Validations[i].MessageExpression = d.Print(message)
		}
	}
	w.spec.Variables, w.trees = d.List, d.Trees
	return w
}

// signed prints a validation with its rule's name in a comment, since the API server quotes an expression that fails.
func signed(d *pool.Declarations, holds expr.Expr, source admission.Source) string {
	text := d.Print(holds)
	whole := text + " // " + policy.OneLine(source.Policy+"/"+source.Rule)
	d.Trees[whole] = d.Trees[text]
	return whole
}

func (g writer) variables() pool.Pool {
	all := pool.Pool{}
	for _, u := range slices.Backward(g.Units) {
		maps.Copy(all, u.Variables)
	}
	return all
}

// messages returns the messageExpression for each unit that has lines. The API server returns
// every warning but only one refusal, so under Enforce they are all the same summary.
func (g writer) messages(d *pool.Declarations, lines []expr.Expr) []expr.Expr {
	messages := make([]expr.Expr, len(lines))
	var all expr.Expr
	if given := slices.DeleteFunc(slices.Clone(lines), func(e expr.Expr) bool { return e == nil }); g.Action == v1alpha1.Enforce && len(given) > 0 {
		all = summary(d, given)
	}
	for i, own := range lines {
		const joined = `_0.trim().replace("\n", "; ")`
		if u := g.Units[i]; own != nil {
			messages[i] = cmp.Or(all, expr.Template(joined, own))
		} else if !u.LinesAskAuthorizer {
			// Only whether the rule applies is up to the authorizer, and a message is shown only if it does.
			messages[i] = expr.Template(joined, u.Lines)
		}
	}
	return messages
}

// summary joins all violations, cut to the 5 KiB past which the API server discards a message.
// CEL cuts by characters and the limit is in bytes, hence the lengths to try.
func summary(d *pool.Declarations, lines []expr.Expr) expr.Expr {
	all := d.Share("violations", expr.Template(`_0.join().trim().replace("\n", ";\n")`, expr.List(lines...)))
	head := expr.Template(`[5080, 3810, 2540, 1270].filter(n, n <= size(_0) && size(bytes(_0.substring(0, n))) <= 5080).map(n, _0.substring(0, n))[0]`, all)
	shown := d.Share("violationsShown", expr.Let("head", head,
		expr.Template(`head.contains("\n") ? head.substring(0, head.lastIndexOf("\n")) : head + "…"`)))
	more := expr.Let("more", expr.Template(`size(_0.split("\n")) - size(_1.split("\n"))`, all, shown),
		expr.Template(`more > 0 ? " and " + string(more) + " more" : ""`))
	return d.Share("summary", expr.Template(`(size(bytes(_0)) <= 5120 ? _0 : _1 + _2).replace("\n", " ")`, all, shown, more))
}

func (g writer) operations() []admissionv1.OperationType {
	var all []admissionv1.OperationType
	for _, u := range g.Units {
		all = append(all, u.Operations...)
	}
	return policy.Operations(all)
}

// exemptsAll reports whether an exemption disables every unit, and can be a match condition.
func (g writer) exemptsAll(id string) bool {
	return !slices.ContainsFunc(g.Units, func(u *lower.Unit) bool { return !slices.Contains(u.Exemptions, id) })
}

// applies tests whether a unit applies to a request that the group's policy matches.
func (g writer) applies(u *lower.Unit) expr.Expr {
	test := policy.OperationIs(g.operations(), u.Operations...)
	for _, id := range u.Exemptions {
		if !g.exemptsAll(id) {
			test = expr.And(test, expr.Not(expr.Variable(id)))
		}
	}
	return expr.And(test, u.Applies)
}

func (g writer) matchConditions() []admissionv1.MatchCondition {
	var conditions []admissionv1.MatchCondition
	for _, id := range g.Units[0].Exemptions {
		if v := g.Units[0].Variables[id]; g.exemptsAll(id) {
			conditions = append(conditions, admissionv1.MatchCondition{Name: "unless-" + v.Hint, Expression: expr.Print(expr.Not(v.Tree))})
		}
	}
	if g.AttachedBy != "" {
		// The binding's selector also matches the old object, and the update that detaches must pass.
		attached := expr.Or(expr.Template("object == null"), expr.Has(policy.Object, "metadata", "labels", g.AttachedBy))
		conditions = append(conditions, admissionv1.MatchCondition{Name: "attached", Expression: expr.Print(attached)})
	}
	return conditions
}

func (g writer) resourceRules() []admissionv1.NamedRuleWithOperations {
	var rules []admissionv1.NamedRuleWithOperations
	for _, t := range g.Targets {
		// The API server wants a wildcard resource in a rule of its own.
		i := slices.IndexFunc(rules, func(r admissionv1.NamedRuleWithOperations) bool {
			return r.APIGroups[0] == t.Group && r.APIVersions[0] == t.Version && !strings.Contains(r.Resources[0]+t.Path(), policy.Wildcard)
		})
		if i < 0 {
			rule := admissionv1.Rule{APIGroups: []string{t.Group}, APIVersions: []string{t.Version}}
			if g.Owner != "" {
				rule.Scope = ptr.To(admissionv1.NamespacedScope)
			}
			i = len(rules)
			rules = append(rules, admissionv1.NamedRuleWithOperations{
				RuleWithOperations: admissionv1.RuleWithOperations{Operations: g.operations(), Rule: rule},
			})
		}
		rules[i].Resources = append(rules[i].Resources, t.Path())
	}
	return rules
}
