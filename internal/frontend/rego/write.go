package rego

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/google/cel-go/common/operators"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/dialect"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/simplify"
	"github.com/bylaw-dev/bylaw/internal/cel/symbolic"
	"github.com/bylaw-dev/bylaw/internal/frontend/convert"
	"github.com/bylaw-dev/bylaw/internal/frontend/rego/term"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
	"github.com/bylaw-dev/bylaw/internal/kube/pod"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
)

// writer turns violations into rules.
type writer struct {
	Constraint
	body Body
	// trees holds all the CEL of the rules.
	trees []expr.Expr
}

func (w *writer) write(all []violation) {
	for _, v := range all {
		test := w.lower(v.test)
		when, broken := split(v.field, test)
		rule := v1alpha1.Rule{Field: v.field.String(), Require: w.print(tidy(simplify.Not(broken))), Message: w.message(v)}
		if !expr.IsBool(when, true) {
			rule.When = w.print(tidy(when))
		}
		w.body.Rules = append(w.body.Rules, rule)
	}
	if len(all) == 0 {
		w.body.Rules = []v1alpha1.Rule{{Description: "With these parameters the Rego finds no violation in any request.", Require: "true"}}
	}
	if len(w.Kinds) > 0 && !slices.ContainsFunc(w.Kinds, func(k schema.Kind) bool { return k.Group != "" || k.Kind != "Pod" }) {
		w.body.Rules = joinContainers(w.body.Rules)
	}
	for i := range w.body.Rules {
		w.body.Rules[i].Name = RulePrefix + strconv.Itoa(i+1) // A violation has no name of its own.
	}
}

// lower returns a tree in the CEL of the target version.
func (w *writer) lower(e expr.Expr) expr.Expr {
	if fault := term.FindUnknown(e); fault != nil {
		symbolic.RefuseAt(fault.Path, fault.ID, "%s", fault.Message)
	}
	lowered, err := dialect.Lower(e, w.Version)
	if unsupported, ok := errors.AsType[*dialect.Unsupported](err); ok {
		symbolic.Refuse(unsupported.ID, "the Rego builds a value for which CEL's %s", unsupported.Message)
	}
	return symbolic.Bounded(lowered)
}

// keep notes a finished tree. In one for objects as they are written, no schema may be held against the tests of their kinds.
func (w *writer) keep(e expr.Expr) expr.Expr {
	if w.trees = append(w.trees, e); !w.AsWritten {
		return e
	}
	untyped := map[string]expr.Expr{}
	for _, name := range []string{"self", "object", "oldObject"} {
		untyped[name] = expr.Dyn(expr.Ident(name))
	}
	return expr.Substitute(e, untyped)
}

func (w *writer) print(e expr.Expr) string {
	text := w.Trees.Print(expr.AsPrinted(w.keep(e)))
	if len(text) > expr.MaxSize {
		symbolic.TooLarge()
	}
	return text
}

// split takes from a test the terms that are not about the value at the field, and drops those that the field implies.
func split(field fieldpath.Path, test expr.Expr) (when, rest expr.Expr) {
	if len(field) == 0 {
		return expr.True, test
	}
	var outer, inner []expr.Expr
	for _, e := range expr.Terms(operators.LogicalAnd, test) {
		if expr.Reads(e, self.AsIdent()) {
			inner = append(inner, e)
		} else {
			outer = append(outer, e)
		}
	}
	all := expr.Chains(expr.List(outer...), "object")
	outer = slices.DeleteFunc(outer, func(e expr.Expr) bool {
		tested, ok := simplify.AsPresence(e)
		// Unlike the rest, `when` is evaluated where the field is absent. It keeps what its other terms rely on.
		return ok && expr.IsIdent(tested.Root, "object") && field.HasPrefix(fieldpath.Of(tested.Keys()...)) && readersOf(tested, all) == 1
	})
	return expr.And(outer...), expr.And(inner...)
}

// readersOf counts the chains that go through the first key that a test of presence does not take for granted.
func readersOf(tested expr.Chain, chains []expr.Chain) (count int) {
	way := tested.Keys()
	if first := slices.IndexFunc(tested.Steps, func(step expr.Access) bool { return step.Optional }); first >= 0 {
		way = way[:first+1]
	}
	for _, c := range chains {
		if len(c.Steps) >= len(way) && slices.Equal(c.Keys()[:len(way)], way) {
			count++
		}
	}
	return count
}

// elision stands for a part of a message that CEL cannot print.
const elision = "…"

// message returns the template of a violation's message. A verdict never depends on it.
func (w *writer) message(v violation) string {
	parts := []expr.Expr{v.message}
	if !v.several {
		parts = expr.Terms(operators.Add, v.message)
	}
	for i, part := range parts {
		var lowered expr.Expr
		if fault := symbolic.Catch(func() { lowered = w.lower(part) }); fault != nil {
			w.body.Differences = convert.Union(w.body.Differences, "a message has "+elision+" for a part, since "+fault.Message)
			lowered, v.several = expr.String(elision), false
		}
		// A message shows any value. Only a dollar before it is joined to it as a string.
		before, _ := expr.AsString(parts[max(i-1, 0)])
		if parts[i] = tidy(lowered); expr.IsCall(lowered, "string") && !strings.HasSuffix(before, "$") {
			parts[i] = expr.Children(parts[i])[0]
		}
		parts[i] = w.keep(parts[i])
	}
	if v.several {
		return "${" + w.Trees.PrintLine(expr.Call("each", parts[0])) + "}"
	}
	return cmp.Or(convert.MessageOf(w.Trees, parts...), "violates the constraint")
}

// joinContainers makes one rule on containers[*] of equal rules on each of a Pod's lists of containers.
func joinContainers(rules []v1alpha1.Rule) []v1alpha1.Rule {
	on := func(rule v1alpha1.Rule, list string) func(v1alpha1.Rule) bool {
		return func(other v1alpha1.Rule) bool {
			return other.Field == "spec."+list+rule.Field[len("spec.containers"):] && other.When == rule.When && other.Require == rule.Require && other.Message == rule.Message
		}
	}
	for i := 0; i < len(rules); i++ {
		rule := rules[i]
		field, _ := fieldpath.Parse(rule.Field) // It was printed from a path.
		lacks := func(list string) bool { return !slices.ContainsFunc(rules, on(rule, list)) }
		if !field.HasPrefix(fieldpath.Of("spec", "containers").Each()) || slices.ContainsFunc(pod.ContainerLists, lacks) {
			continue
		}
		rules[i].Field = field[1:].String()
		for _, list := range pod.ContainerLists {
			rules = slices.DeleteFunc(rules, on(rule, list))
		}
		i = -1
	}
	return rules
}
