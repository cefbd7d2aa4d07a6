package compile

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/utils/ptr"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
)

// written is the policy for a group, before it has a name or bindings.
type written struct {
	spec    admissionv1.ValidatingAdmissionPolicySpec
	sources []Source
	trees   map[string]expr.Expr
	// err is why the API server would not accept it.
	err error
}

// content is equal for groups whose policies are, whoever owns them.
func (g group) content() string {
	return digestOf(g.owner != "", g.action, g.failOpen, g.reference.Kind, g.attachedBy, g.gated, g.targets, unitIDs(g.units))
}

// write returns the group's policy, without a gate.
func (g group) write() *written {
	w := &written{spec: admissionv1.ValidatingAdmissionPolicySpec{
		FailurePolicy:    ptr.To(admissionv1.Fail),
		MatchConstraints: &admissionv1.MatchResources{ResourceRules: g.resourceRules(), NamespaceSelector: g.namespaceSelector()},
		MatchConditions:  g.matchConditions(),
	}}
	if g.failOpen {
		// Under Fail, a fault in matching or parameters refuses a request even through a Warn binding.
		w.spec.FailurePolicy = ptr.To(admissionv1.Ignore)
	}
	if g.reference.Kind != "" {
		w.spec.ParamKind = &admissionv1.ParamKind{APIVersion: "v1", Kind: g.reference.Kind}
	}

	d := newDeclarations(g.variables())
	lines := make([]expr.Expr, len(g.units))
	for i, u := range g.units {
		holds := d.share(u.hint, provided(g.applies(u), u.holds))
		w.spec.Validations = append(w.spec.Validations, admissionv1.Validation{
			Expression: d.print(holds),
			Message:    oneLine(u.source.Policy + "/" + u.source.Rule + ": " + u.source.Message),
		})
		// Messages are evaluated without the authorizer, so a rule that asks it keeps its fixed message.
		if !u.asksAuthorizer {
			lines[i] = d.share(u.hint+"_violations", expr.If(holds, expr.String(""), u.lines))
		}
		source := u.source
		for _, c := range u.clauses {
			source.Clauses = append(source.Clauses, Clause{expr.AsPrinted(d.resolve(c.Holds)), expr.AsPrinted(d.resolve(c.Violations))})
		}
		w.sources = append(w.sources, source)
	}
	for i, message := range g.messages(d, lines) {
		if message != nil {
			w.spec.Validations[i].MessageExpression = d.print(message)
		}
	}
	w.spec.Variables, w.trees = d.list, d.trees
	return w
}

func (g group) variables() pool {
	all := pool{}
	for _, u := range slices.Backward(g.units) {
		maps.Copy(all, u.variables)
	}
	return all
}

// messages returns the messageExpression for each unit that has lines. The API server returns
// every warning but only one refusal, so under Enforce they are all the same summary.
func (g group) messages(d *declarations, lines []expr.Expr) []expr.Expr {
	messages := make([]expr.Expr, len(lines))
	var all expr.Expr
	if given := slices.DeleteFunc(slices.Clone(lines), func(e expr.Expr) bool { return e == nil }); g.action == v1alpha1.Enforce && len(given) > 0 {
		all = summary(d, given)
	}
	for i, own := range lines {
		if own != nil {
			messages[i] = cmp.Or(all, expr.Template(`_0.trim().replace("\n", "; ")`, own))
		}
	}
	return messages
}

// summary joins all violations, cut to the 5 KiB past which the API server discards a message.
// CEL cuts by characters and the limit is in bytes, hence the lengths to try.
func summary(d *declarations, lines []expr.Expr) expr.Expr {
	all := d.share("violations", expr.Template(`_0.join().trim().replace("\n", ";\n")`, expr.List(lines...)))
	head := expr.Template(`[5080, 3810, 2540, 1270].filter(n, n <= size(_0) && size(bytes(_0.substring(0, n))) <= 5080).map(n, _0.substring(0, n))[0]`, all)
	shown := d.share("violationsShown", expr.Let("head", head,
		expr.Template(`head.contains("\n") ? head.substring(0, head.lastIndexOf("\n")) : head + "…"`)))
	more := expr.Let("more", expr.Template(`size(_0.split("\n")) - size(_1.split("\n"))`, all, shown),
		expr.Template(`more > 0 ? " and " + string(more) + " more" : ""`))
	return d.share("summary", expr.Template(`(size(bytes(_0)) <= 5120 ? _0 : _1 + _2).replace("\n", " ")`, all, shown, more))
}

func (g group) operations() []admissionv1.OperationType {
	var all []admissionv1.OperationType
	for _, u := range g.units {
		all = append(all, u.operations...)
	}
	return operations(all)
}

// exemptsAll reports whether an exemption lifts every unit, and can be a match condition.
func (g group) exemptsAll(id string) bool {
	return !slices.ContainsFunc(g.units, func(u *unit) bool { return !slices.Contains(u.exemptions, id) })
}

// applies tests whether a unit applies to a request that the group's policy matches.
func (g group) applies(u *unit) expr.Expr {
	test := operationIs(g.operations(), u.operations...)
	for _, id := range u.exemptions {
		if !g.exemptsAll(id) {
			test = expr.And(test, expr.Not(readVariable(id)))
		}
	}
	return expr.And(test, u.applies)
}

func (g group) matchConditions() []admissionv1.MatchCondition {
	var conditions []admissionv1.MatchCondition
	for _, id := range g.units[0].exemptions {
		if v := g.units[0].variables[id]; g.exemptsAll(id) {
			conditions = append(conditions, admissionv1.MatchCondition{Name: "unless-" + v.hint, Expression: expr.Print(expr.Not(v.tree))})
		}
	}
	if g.attachedBy != "" {
		// The binding's selector also matches the old object, and the update that detaches must pass.
		attached := expr.Or(expr.Template("object == null"), expr.Has(object, "metadata", "labels", g.attachedBy))
		conditions = append(conditions, admissionv1.MatchCondition{Name: "attached", Expression: expr.Print(attached)})
	}
	return conditions
}

func (g group) resourceRules() []admissionv1.NamedRuleWithOperations {
	var rules []admissionv1.NamedRuleWithOperations
	for _, t := range g.targets {
		// The API server wants a wildcard resource in a rule of its own.
		i := slices.IndexFunc(rules, func(r admissionv1.NamedRuleWithOperations) bool {
			return r.APIGroups[0] == t.Group && r.APIVersions[0] == t.Version && !strings.Contains(r.Resources[0]+t.path(), wildcard)
		})
		if i < 0 {
			rule := admissionv1.Rule{APIGroups: []string{t.Group}, APIVersions: []string{t.Version}}
			if g.owner != "" {
				rule.Scope = ptr.To(admissionv1.NamespacedScope)
			}
			i = len(rules)
			rules = append(rules, admissionv1.NamedRuleWithOperations{
				RuleWithOperations: admissionv1.RuleWithOperations{Operations: g.operations(), Rule: rule},
			})
		}
		rules[i].Resources = append(rules[i].Resources, t.path())
	}
	return rules
}
