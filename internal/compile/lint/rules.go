package lint

import (
	"cmp"
	"maps"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/compile/keyword"
	"github.com/bylaw-dev/bylaw/internal/compile/typecheck"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/kube/fieldpath"
	"github.com/bylaw-dev/bylaw/internal/policy"
)

// keywords finds the keywords that no value of their field meets. Kinds may differ in the type of
// a field, so a fault counts only if it holds for each kind that has the field.
func (l *linter) keywords() {
	for _, r := range l.Rules {
		var common []*diag.Fault
		first := true
		for _, v := range l.views {
			access, missed := v.Access(r.Path)
			if missed != nil {
				continue
			}
			var found diag.Collector
			if keyword.Lint(r, access, &found); first {
				common, first = found.Faults, false
			}
			common = slices.DeleteFunc(common, func(fault *diag.Fault) bool {
				return !slices.ContainsFunc(found.Faults, func(other *diag.Fault) bool { return slices.Equal(fault.At, other.At) })
			})
		}
		l.Faults = append(l.Faults, common...)
	}
}

// operations finds what reads an object that none of the matched operations has.
func (l *linter) operations() {
	only := func(operation admissionv1.OperationType) bool {
		return slices.Equal(l.Operations, []admissionv1.OperationType{operation})
	}
	if only(admissionv1.Delete) {
		l.isNull(policy.NameObject, "a deletion has no object", "read oldObject")
	}
	if only(admissionv1.Create) {
		l.isNull(policy.NameOldObject, "a creation has no old object", "add UPDATE to the operations")
	}
	for _, r := range l.Rules {
		if !slices.Contains(l.Operations, admissionv1.Update) && (r.Immutable || expr.Reads(r.CEL.Require, policy.NameOldSelf)) {
			l.Errorf("never-matches", r.At, "the rule judges a change, and the match has no UPDATE").Remedy = "add UPDATE to the operations"
		}
	}
}

// isNull reports each read of a field of the name, unless the policy asks whether there is one.
func (l *linter) isNull(name, cause, remedy string) {
	var reads []fieldpath.Path
	for _, e := range l.Expressions() {
		chains := expr.Chains(*e.Tree, name)
		if expr.Keys(*e.Tree)["operation"] || slices.ContainsFunc(chains, func(c expr.Chain) bool { return len(c.Steps) == 0 }) {
			return
		}
		if len(chains) > 0 {
			reads = append(reads, e.At)
		}
	}
	for _, at := range reads {
		l.Errorf("unknown-field", at, "%s", cause).Remedy = remedy
	}
}

// params finds the parameters that are read as if they were there, and are not. One that the
// policy asks for anywhere is optional.
func (l *linter) params() {
	if l.Values == nil || l.ParamsFailed {
		return
	}
	optional, expressions := map[string]bool{}, l.Expressions()
	for _, e := range expressions {
		for _, c := range expr.Chains(*e.Tree, policy.NameParams) {
			if len(c.Steps) == 0 {
				return // It may ask for any.
			}
			optional[c.Steps[0].Key] = optional[c.Steps[0].Key] || c.IsOptional(1) || c.Test && len(c.Steps) == 1
		}
	}
	for _, e := range expressions {
		for _, c := range expr.Chains(*e.Tree, policy.NameParams) {
			name := c.Steps[0].Key
			if _, given := l.Values[name]; !given && !optional[name] {
				l.Errorf("unknown-param", e.At, "there is no parameter %q, so reading it is an error", name).Remedy =
					cmp.Or(diag.Suggest(name, slices.Sorted(maps.Keys(l.Values))), "give it in spec.params, or read it as params.?"+name)
			}
		}
	}
}

// types checks each expression against the schemas of the matched kinds.
func (l *linter) types() { typecheck.Run(l.Policy, l.views, l.checker, l.Collector) }
