package validate

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/simplify"
	"github.com/bylaw-dev/bylaw/internal/cel/symbolic"
	"github.com/bylaw-dev/bylaw/internal/frontend/kyverno/engine"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
	"github.com/bylaw-dev/bylaw/internal/kube/pod"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
)

const nameSelf = "self"

// fieldRule is a test of the values at a path. It starts as a test of the whole object, and is
// narrowed step by step for as long as its verdict stays the same.
type fieldRule struct {
	path fieldpath.Path
	// root is the name by which the test reads a value, and typ is the value's type.
	root          string
	typ           symbolic.Type
	when, require expr.Expr
	// absent is what the test makes of a key that is missing since the last loop. It is nil if none can be.
	absent expr.Expr
}

// narrow returns the rule on the deepest field that says the same as a test of the object.
func narrow(t *engine.Target, when, require expr.Expr) fieldRule {
	f := fieldRule{root: engine.NameObject, typ: t.Typ, when: when, require: require}
	best := f
	for ok := true; ok; {
		next, isLoop := f.intoLoop(t)
		if f, ok = next, true; !isLoop {
			f, ok = next.intoKey(t)
		}
		// A bylaw may not name a field that a known CRD lacks, and a policy may.
		ok = ok && (t.BuiltIn || !slices.ContainsFunc(t.Schemas, func(s *schema.Type) bool { _, found := s.At(f.path); return !found }))
		// To say `spec` or `metadata` tells nobody anything.
		if ok && (len(f.path) > 1 || !slices.Contains([]string{"spec", "status", "metadata"}, f.path[0].Key)) {
			best = f
		}
	}
	return best
}

func (f fieldRule) required() bool { return f.absent != nil && expr.IsBool(f.absent, false) }

// intoLoop narrows `!has(x.list) || x.list.all(item, test)` to a test of list[*].
func (f fieldRule) intoLoop(t *engine.Target) (fieldRule, bool) {
	terms := expr.Terms(operators.LogicalOr, f.require)
	last := terms[len(terms)-1]
	if !expr.IsCall(last, operators.All) || f.required() {
		return f, false
	}
	loop := expr.Children(last)
	next, list := f, expr.AsChain(loop[0])
	if t.IsPod() && f.root == engine.NameObject && expr.Same(loop[0], engine.AllContainers(expr.Template("object.spec"), pod.ContainerLists)) {
		list = expr.AsChain(expr.Template("object.spec.containers"))
		next.path = fieldpath.Of("containers")
	} else {
		next.path = next.path.Key(list.Keys()...)
	}
	for _, step := range list.Steps {
		next.typ, _ = next.typ.FieldType(step.Key)
	}
	if !expr.IsIdent(list.Root, f.root) || len(list.Steps) == 0 || next.typ.Kinds&symbolic.NotNull != symbolic.List || expr.Reads(loop[2], nameSelf) {
		return f, false
	}
	// Terms that are false wherever the list is there only exempt the objects that lack it.
	others := expr.Or(terms[:len(terms)-1]...)
	if !expr.IsBool(simplify.Simplify(others, expr.Has(list.Root, list.Keys()...), expr.Template("_0 != null", list.Expr())), false) {
		if expr.Reads(others, nameSelf) || expr.Contains(others, expr.IsLoop) {
			return f, false
		}
		next.when = expr.And(next.when, simplify.Not(others))
	}
	next.path, next.typ, next.root, next.absent = next.path.Each(), next.typ.ItemType(), nameSelf, nil
	next.require = expr.Substitute(loop[2], map[string]expr.Expr{loop[1].AsIdent(): expr.Ident(nameSelf)})
	return next, true
}

// intoKey narrows a test that reads a single key of the value, and has a fixed verdict where that is absent.
func (f fieldRule) intoKey(t *engine.Target) (fieldRule, bool) {
	chains := expr.Chains(f.require, f.root)
	if len(chains) == 0 || slices.ContainsFunc(chains, func(c expr.Chain) bool { return len(c.Steps) == 0 || c.Steps[0].Key != chains[0].Steps[0].Key }) {
		return f, false
	}
	key, root, next := chains[0].Steps[0].Key, expr.Ident(f.root), f
	typ, presence := f.typ.FieldType(key)
	present, notNull := expr.Has(root, key), expr.Template("_0 != null", expr.Select(root, key))
	if presence != symbolic.Always {
		next.absent = simplify.Simplify(f.require, simplify.Not(present))
		if next.absent.Kind() != ast.LiteralKind || f.absent != nil && !expr.Same(f.absent, next.absent) {
			return f, false
		}
	}
	// A bylaw takes null for absent.
	if typ.Kinds&symbolic.Null != 0 && (next.absent == nil || !expr.Same(simplify.Simplify(f.require, present, simplify.Not(notNull)), next.absent)) {
		return f, false
	}
	assumed := []expr.Expr{present}
	if t.Custom {
		assumed = append(assumed, notNull)
	}
	sound := true
	next.require = expr.RewriteChains(simplify.Simplify(f.require, assumed...), f.root, func(c expr.Chain) expr.Expr {
		sound = sound && !c.Steps[0].Optional
		return expr.Chain{Root: expr.Ident(nameSelf), Steps: c.Steps[1:], Test: c.Test}.Expr()
	})
	next.path, next.typ, next.root = f.path.Key(key), typ, nameSelf
	return next, sound
}

// keyword moves the test into a keyword of the rule, and reports whether there is one for it.
func (f fieldRule) keyword(rule *v1alpha1.Rule) bool {
	literal := func(e expr.Expr) *apiextensionsv1.JSON {
		if e.AsLiteral() == nil || expr.IsNull(e) {
			return nil
		}
		raw, _ := json.Marshal(e.AsLiteral().Value()) // A literal is a string, a number or a boolean.
		return &apiextensionsv1.JSON{Raw: raw}
	}
	self, sides := expr.Ident(nameSelf), expr.Children(f.require)
	if len(f.path) == 0 || f.require.Kind() != ast.CallKind || len(sides) != 2 {
		return false
	}
	operator, subject, operand := f.require.AsCall().FunctionName(), sides[0], sides[1]
	isAmount := f.typ.Kinds == symbolic.Int
	if f.typ.Format == symbolic.Quantity && expr.IsCall(subject, "compareTo") && expr.Same(expr.Children(subject)[0], expr.Template("quantity(string(self))")) {
		subject, operand, isAmount = self, expr.Children(expr.Children(subject)[1])[0], true
	}
	switch isText := f.typ.Kinds == symbolic.String && !isAmount; {
	case !expr.Same(subject, self):
	case operator == operators.In && operand.Kind() == ast.ListKind && (isText || f.typ.Kinds == symbolic.Int):
		for _, option := range expr.Children(operand) {
			if literal(option) == nil {
				return false
			}
			rule.Enum = append(rule.Enum, *literal(option))
		}
	case operator == operators.NotEquals && isText && f.typ.Format != symbolic.Quantity && expr.Same(operand, expr.String("")):
		rule.MinLength = new(int64(1))
	case operator == "matches" && isText && f.typ.Format != symbolic.Quantity && isWritten(operand):
		rule.Pattern, _ = expr.AsString(operand)
	case operator == operators.GreaterEquals && isAmount:
		rule.Minimum = literal(operand)
	case operator == operators.LessEquals && isAmount:
		rule.Maximum = literal(operand)
	}
	return rule.Enum != nil || rule.Pattern != "" || rule.MinLength != nil || rule.Minimum != nil || rule.Maximum != nil
}

// isWritten reports whether a regular expression is a constant that was not made of a glob, which reads better as one.
func isWritten(pattern expr.Expr) bool {
	text, constant := expr.AsString(pattern)
	return constant && !strings.HasPrefix(text, "(?s)^")
}
