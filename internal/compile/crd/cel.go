package crd

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/google/cel-go/common/operators"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/compile/keyword"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
	"github.com/bylaw-dev/bylaw/internal/policy"
)

var oldSelf = expr.Ident(policy.NameOldSelf)

// test is a demand on the value at a part's field.
type test struct {
	holds, message expr.Expr
	// member is the field of a union that the test is about.
	member string
}

// asCEL returns the plan that makes a part CEL rules in the schema, or else why there is none.
// The leaf is the node of the part's field, and shape that of its values.
func (p *part) asCEL(root, leaf *node, shape schema.Shape, checker *expr.Checker) (*plan, string) {
	start := p.start(root, leaf)
	rest := p.Field[len(start.path):]
	switch {
	case p.bylaw.Spec.OnError == v1alpha1.OnErrorAllow:
		return nil, "a schema's CEL refuses what it cannot evaluate, and its bylaw has onError: Allow"
	case p.isTransition() && slices.ContainsFunc(rest, func(step fieldpath.Step) bool { return step.Kind == fieldpath.Each }):
		return nil, "a schema cannot compare an item with its old value and also read outside it"
	case p.demand == "immutable" && len(p.Field) == 0:
		return nil, "a schema's CEL cannot leave metadata and status out of a comparison"
	}
	result := &plan{class: singleField, form: "CEL", choices: make([][]edit, 2)}
	for _, t := range p.tests(shape) {
		if text, constant := expr.AsString(p.Message); !constant || text != "" {
			t.message = foldConstants(p.Message, checker)
		}
		rule := p.ruleAt(start, rest, t)
		rule.sink(checker, p.isTransition())
		rewriter := &crdRewriter{}
		rewritten := rewriter.rewrite(rule.holds, rule.at)
		if rewriter.objection != "" && (p.demand != "immutable" || !p.onlyComparisonDiffers(start, rest)) {
			return nil, rewriter.objection
		}
		if result.at == nil || len(rule.at.path) < len(result.at.path) {
			result.at = rule.at
		}
		result.reads = append(result.reads, rewriter.fields()...)
		result.madeRequired = append(result.madeRequired, rule.required...)
		if len(rewriter.fields()) > 1 {
			result.class = severalFields
		}
		for i, entry := range p.entries(rule, expr.Print(rewritten), t.member) {
			result.choices[i] = append(slices.Concat(result.choices[i], rule.required), edit{rule.at.path, celRules, entry})
		}
	}
	if p.isTransition() {
		result.class = transition
	}
	if result.at == nil {
		result.at = start // A union whose choices all have no member.
	}
	return result, ""
}

// onlyComparisonDiffers reports whether all that a crdRewriter objects to in an immutable part is how old and new are compared.
// That cannot change the verdict on a create, and is reported among the differences on update.
func (p *part) onlyComparisonDiffers(start *node, rest fieldpath.Path) bool {
	value, present := access(policy.Self, rest)
	before, _ := access(oldSelf, rest)
	rewriter := &crdRewriter{}
	rewriter.rewrite(expr.List(present, bind(p.guard, value, before), bind(p.When, value, before)), start)
	return rewriter.objection == ""
}

// start returns the deepest node at which a rule can be written as it stands. It sinks from there.
func (p *part) start(root, leaf *node) *node {
	if p.reads(policy.NameObject) {
		return root
	}
	start := leaf
	for !p.Field.HasPrefix(start.path) || start.implicit {
		start = start.parent
	}
	if p.demand == "required" || p.demand == "immutable" {
		// No rule runs on an absent value, so these start from the last item on the way.
		for start.parent != nil && (start.parent.elem() == nil || p.demand == "required" && len(start.path) > len(p.requiredPath())) {
			start = start.parent
		}
	}
	return start
}

// tests returns what the part demands of a value. A union gives one test for each member.
func (p *part) tests(shape schema.Shape) []test {
	switch p.demand {
	case "required":
		return []test{{holds: expr.True, message: expr.String("is required")}}
	case "immutable":
		return []test{{holds: expr.True, message: expr.String("is immutable")}}
	case "require":
		return []test{{holds: p.Require, message: expr.String("must satisfy " + strings.Join(strings.Fields(p.rule.Require), " "))}}
	case "union":
		return unionTests(p.rule.Union)
	}
	holds, message := keyword.First(p.rule, shape)
	return []test{{holds: holds, message: message}}
}

func unionTests(union *v1alpha1.Union) []test {
	var tests []test
	for _, member := range slices.Compact(slices.Sorted(maps.Values(union.Members))) {
		choices := maps.Clone(union.Members)
		maps.DeleteFunc(choices, func(_, chosen string) bool { return chosen != member })
		if member != "" {
			holds, _ := keyword.First(v1alpha1.Rule{Union: &v1alpha1.Union{Discriminator: union.Discriminator, Members: choices}}, schema.Object)
			message := fmt.Sprintf("%s must be set when %s is %s, and only then",
				member, union.Discriminator, strings.Join(slices.Sorted(maps.Keys(choices)), " or "))
			tests = append(tests, test{holds: holds, message: expr.String(message), member: member})
		}
	}
	return tests
}

// ruleAt writes a test for a node above the field, from which the rest of the path leads to it.
func (p *part) ruleAt(start *node, rest fieldpath.Path, t test) *celRule {
	rule := &celRule{at: start, message: t.message, text: fixedText(t.message)}
	if p.demand == "required" {
		rest = p.requiredPath()[len(start.path):]
	}
	value, present := access(policy.Self, rest)
	before, hadValue := access(oldSelf, rest)
	holds := expr.If(p.When, t.holds, expr.True)
	switch {
	case p.demand == "immutable":
		applies := bind(p.When, value, before)
		if expr.Reads(p.When, policy.NameSelf) {
			applies = expr.And(present, applies)
		}
		if expr.Reads(p.When, policy.NameOldSelf) {
			applies = expr.And(hadValue, applies)
		}
		rule.holds = expr.If(applies, expr.If(present, expr.And(hadValue, expr.Equal(value, before)), expr.Not(hadValue)), expr.True)
	case p.isTransition():
		rule.holds = expr.Or(expr.Not(present), expr.Not(hadValue), bind(holds, value, before))
	default:
		rule.holds = p.forEach(policy.Self, start, rest, holds)
	}
	rule.holds = expr.Reserve(expr.If(bind(p.guard, policy.Self, oldSelf), rule.holds, expr.True), policy.NameSelf, policy.NameOldSelf)
	if slices.Contains(rest, fieldpath.Step{Kind: fieldpath.Each}) || len(start.path) > 0 && expr.Reads(rule.message, policy.NameObject) {
		rule.message = nil
	} else {
		rule.message = expr.Reserve(bind(rule.message, value, before), policy.NameSelf, policy.NameOldSelf)
	}
	return rule
}

// bind writes an expression about a field for a rule at the root, or at a node if it does not read the object.
func bind(e, value, before expr.Expr) expr.Expr {
	return expr.Substitute(e, map[string]expr.Expr{policy.NameSelf: value, policy.NameOldSelf: before, policy.NameObject: policy.Self})
}

// forEach tests every value that a path leads to from a value at a node.
func (p *part) forEach(from expr.Expr, at *node, path fieldpath.Path, holds expr.Expr) expr.Expr {
	each := slices.Index(path, fieldpath.Step{Kind: fieldpath.Each})
	if each < 0 {
		value, present := access(from, path)
		if p.demand == "required" {
			return present
		}
		return expr.Or(expr.Not(present), bind(holds, value, oldSelf))
	}
	collection, present := access(from, path[:each])
	at, _ = at.follow(path[:each])
	name := "item" + strconv.Itoa(len(at.path))
	item := expr.Ident(name)
	if at.shape() == schema.Map {
		item = expr.Call(operators.Index, collection, item)
	}
	return expr.Or(expr.Not(present), expr.Loop(collection, "all", name, p.forEach(item, at.elem(), path[each+1:], holds)))
}

// access returns the value at the end of some steps, and the test for whether it is there.
func access(from expr.Expr, steps fieldpath.Path) (value, present expr.Expr) {
	value, present = from, expr.True
	for _, step := range steps {
		if step.Kind == fieldpath.Index {
			index := expr.Int(int64(step.Index))
			value, present = expr.Call(operators.Index, value, index), expr.And(present, expr.Call(operators.Greater, expr.Call("size", value), index))
		} else {
			value, present = expr.Select(value, step.Key), expr.And(present, expr.Has(value, step.Key))
		}
	}
	return value, present
}
