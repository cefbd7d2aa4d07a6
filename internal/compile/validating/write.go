// Package validating writes groups of units as ValidatingAdmissionPolicies, and binds them.
package validating

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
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
		MatchConstraints: g.constraints(),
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
	lines, room := make([]expr.Expr, len(g.Units)), longestSummary
	for i, u := range g.Units {
		holds := lower.Provided(g.applies(u), u.Holds)
		if !isSlight(holds) {
			holds = d.Share(u.Hint, holds)
		}
		w.spec.Validations = append(w.spec.Validations, admissionv1.Validation{
			Expression: signed(d, holds, u.Source),
			Message:    policy.OneLine(u.Source.Policy + "/" + u.Source.Rule + ": " + u.Source.Message + u.Help),
		})
		// Messages are evaluated without the authorizer, so a rule that asks it stays out of the summary.
		if !u.AsksAuthorizer {
			lines[i] = expr.If(holds, expr.String(""), u.Lines)
		}
		if g.Action == v1alpha1.Enforce && lines[i] != nil {
			if size := len(expr.Print(lines[i])); size > room || expr.Contains(lines[i], expr.IsLoop) {
				lines[i] = d.Share(u.Hint+"_violations", lines[i])
			} else {
				room -= size
			}
		}
		source := u.Source
		for _, c := range u.Clauses {
			c.Holds, c.Violations = expr.AsPrinted(d.Resolve(c.Holds)), expr.AsPrinted(d.Resolve(c.Violations))
			source.Clauses = append(source.Clauses, c)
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

// The API server sets up cost tracking anew for each variable, which takes longer than a short expression
// does. So what has no loop is written out. The rest gets a variable, with limits of its own on length and cost.
const (
	// mostSlightNodes bounds a test that stands both in its validation and in its message.
	mostSlightNodes = 24
	// longestSummary bounds the text of the messages that are written out in the summary.
	longestSummary = expr.MaxSize / 5
)

func isSlight(e expr.Expr) bool { return e.Size() <= mostSlightNodes && !expr.Contains(e, expr.IsLoop) }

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
	maps.Copy(all, lower.PodVariables(g.Targets...))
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

// exemptsAll reports whether an exemption disables every unit, and can be a match condition.
func (g writer) exemptsAll(id string) bool {
	return !slices.ContainsFunc(g.Units, func(u *lower.Unit) bool { return !u.IsExemptedBy(id) })
}

// applies tests whether a unit applies to a request that the group's policy matches.
func (g writer) applies(u *lower.Unit) expr.Expr {
	test := policy.OperationIs(g.Operations(), u.Operations...)
	for _, id := range u.Exemptions {
		if !g.exemptsAll(id) {
			test = expr.And(test, expr.Not(expr.Variable(id)))
		}
	}
	return expr.And(test, u.Applies)
}

func (g writer) matchConditions() []admissionv1.MatchCondition {
	var conditions []admissionv1.MatchCondition
	seen := map[string]bool{}
	for _, u := range g.Units {
		for _, id := range u.Exemptions {
			if v := u.Variables[id]; !seen[id] && g.exemptsAll(id) {
				conditions = append(conditions, admissionv1.MatchCondition{Name: "unless-" + v.Hint, Expression: expr.Print(expr.Not(v.Tree))})
			}
			seen[id] = true
		}
	}
	if g.AttachedBy != "" {
		// The binding's selector also matches the old object, and the update that detaches must pass.
		attached := expr.Or(expr.Template("object == null"), expr.Has(policy.Object, "metadata", "labels", g.AttachedBy))
		conditions = append(conditions, admissionv1.MatchCondition{Name: "attached", Expression: expr.Print(attached)})
	}
	return conditions
}
