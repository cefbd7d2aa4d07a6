package convert

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/google/cel-go/common/ast"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/patch"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/kube/schema"
	"github.com/bylaw-dev/bylaw/internal/policy"
)

// MutatingRule returns the rule that makes some changes where a test holds. The last argument writes CEL.
func MutatingRule(name string, when expr.Expr, changes []patch.Change, spell func(expr.Expr) string) v1alpha1.Rule {
	rule := v1alpha1.Rule{Name: name}
	if len(changes) == 1 {
		changes[0].When = expr.And(when, changes[0].When)
		only := writeChange(changes[0], spell)
		rule.Field, rule.When, rule.Edit = only.Field, only.When, only.Edit
		return rule
	}
	if !expr.IsBool(when, true) {
		rule.When = spell(when)
	}
	for _, c := range changes {
		rule.Changes = append(rule.Changes, writeChange(c, spell))
	}
	return rule
}

func writeChange(c patch.Change, spell func(expr.Expr) string) v1alpha1.Change {
	written := v1alpha1.Change{Field: c.Path.String()}
	if !expr.IsBool(c.When, true) {
		written.When = spell(c.When)
	}
	for _, l := range c.Loops {
		written.ForEach = append(written.ForEach, v1alpha1.Loop{Name: l.Name, In: spell(l.In)})
	}
	for i, name := range c.Names {
		if expr.Reads(expr.List(c.When, c.Value), name, name+patch.IndexSuffix) {
			written.As = slices.Clone(c.Names[:i+1])
		}
	}
	if c.First {
		written.Position = v1alpha1.PositionFirst
	}
	raw, _ := json.Marshal(valueOf(c.Value, spell)) // It is made of JSON values.
	switch value := (&apiextensionsv1.JSON{Raw: raw}); c.Verb {
	case patch.Default:
		written.Default = value
	case patch.Set:
		written.Set = value
	case patch.Add:
		written.Add = value
	case patch.Merge:
		written.Merge = value
	case patch.Remove:
		written.Remove = true
	}
	return written
}

// valueOf returns the JSON for an expression: as much as its form shows, with the rest in ${CEL}.
func valueOf(e expr.Expr, spell func(expr.Expr) string) any {
	e = expr.Bare(e)
	value, constant := expr.AsLiteral(e)
	switch text, isText := value.(string); {
	case isText && constant:
		return EscapeMessage(text)
	case expr.IsPlainList(e):
		items := []any{}
		for _, item := range expr.Children(e) {
			items = append(items, valueOf(item, spell))
		}
		return items
	case e.Kind() == ast.MapKind && !slices.ContainsFunc(expr.Entries(e), func(each expr.Entry) bool { return each.Optional }):
		fields := map[string]any{}
		for _, each := range expr.Entries(e) {
			fields[fmt.Sprint(valueOf(each.Key, spell))] = valueOf(each.Value, spell)
		}
		return fields
	case constant && value != nil: // kubectl would drop a plain null from the bylaw.
		return value
	}
	return interpolation(e, spell)
}

func interpolation(e expr.Expr, spell func(expr.Expr) string) string {
	var template strings.Builder
	for _, part := range concatenated(e) {
		// A dollar just before ${ would escape it.
		if text, constant := expr.AsString(part); constant && !strings.HasSuffix(text, "$") {
			template.WriteString(EscapeMessage(text))
		} else {
			template.WriteString(Computed(spell(part)))
		}
	}
	return template.String()
}

// mutationName names a mutation by its index, since it has no name of its own.
func mutationName(index int) string { return fmt.Sprintf("mutation-%d", index+1) }

// mutation lowers a mutation in the style of a MutatingAdmissionPolicy. An ApplyConfiguration becomes a merge.
func (s *session) mutation(at Source, m admissionv1.Mutation) Rule {
	rule := Rule{At: at}
	var text string
	switch {
	case m.PatchType == admissionv1.PatchTypeJSONPatch && m.JSONPatch != nil:
		at, text = at.Key("jsonPatch", "expression"), m.JSONPatch.Expression
	case m.PatchType == admissionv1.PatchTypeApplyConfiguration && m.ApplyConfiguration != nil:
		at, text = at.Key("applyConfiguration", "expression"), m.ApplyConfiguration.Expression
	default:
		rule.Faults = diag.List{at.Diagnostic(diag.Error, "invalid-value", "a mutation needs a patchType, JSONPatch or ApplyConfiguration, and the field of that name", "")}
		return rule
	}
	plain := text
	if tree, err := s.Trees.Parse(trim(text)); err == nil {
		plain = s.Trees.PrintLine(patch.Plain(tree))
	}
	result := s.lower(at, plain)
	rule.Faults, rule.reads = result.faults, variablesIn(result.tree)
	switch {
	case m.PatchType == admissionv1.PatchTypeApplyConfiguration:
		rule.Rule = MutatingRule("", expr.True, []patch.Change{narrowed(patch.Change{Verb: patch.Merge, When: expr.True, Value: result.tree})}, s.Trees.Print)
	case expr.Print(result.tree) == plain:
		rule.JSONPatch = trim(text)
	default:
		rule.JSONPatch = result.text
	}
	return rule
}

// narrowed moves the keys that a merge only passes through into its field.
func narrowed(c patch.Change) patch.Change {
	for value := expr.Bare(c.Value); value.Kind() == ast.MapKind && len(expr.Entries(value)) == 1; value = expr.Bare(c.Value) {
		only := expr.Entries(value)[0]
		key, constant := expr.AsString(only.Key)
		if !constant || only.Optional {
			break
		}
		c.Path, c.Value = c.Path.Key(key), only.Value
	}
	return c
}

// KindOfRequest makes object.kind the kind of the real object. In a bylaw's view of a pod template it is Pod.
func KindOfRequest(e expr.Expr) expr.Expr {
	isKind := func(c expr.Chain) bool { return !c.Test && slices.Equal(c.Steps, []expr.Access{{Key: "kind"}}) }
	if !slices.ContainsFunc(expr.Chains(e, "object"), isKind) {
		return e
	}
	return expr.RewriteChains(expr.Reserve(e, "object", "request"), "object", func(c expr.Chain) expr.Expr {
		if isKind(c) {
			return expr.Template("request.kind.kind")
		}
		return c.Expr()
	})
}

// CreateOnly is how a bylaw that changes Pods or Jobs differs from another engine's policy.
const CreateOnly = "a Pod or a Job is changed only when it is created"

// ForMutation suits a draft that has its match to rules that change objects, and says how it then differs.
func (d *Draft) ForMutation(catalog *schema.Catalog) (differences []string) {
	d.Spec.FinalizerRemoval = ""
	for _, s := range append([]v1alpha1.Selector{d.Spec.Match.Selector}, d.Spec.Match.AnyOf...) {
		targets, _ := policy.Targets(s, catalog) // The compiler reports any fault.
		if (len(s.Operations) == 0 || slices.Contains(s.Operations, admissionv1.Update)) &&
			slices.ContainsFunc(targets, func(t policy.Target) bool { return t.Covers(policy.Pods) || t.Covers(policy.Jobs) }) {
			return []string{CreateOnly}
		}
	}
	return nil
}
