package engine

import (
	"cmp"
	"slices"
	"strings"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/frontend/convert"
)

// CheckActions finds the faults of an action under a key, and of its overrides beside it.
func CheckActions(at convert.Source, key, action string, overrides []Override) diag.List {
	check := func(at convert.Source, action string) diag.List {
		if action == "audit" || action == "enforce" {
			return nil
		}
		return convert.OneOf(at, action, "Audit", "Enforce")
	}
	faults := check(at.Key(key), cmp.Or(action, "Audit"))
	for i, o := range overrides {
		at := at.Key(key + "Overrides").Index(i)
		faults = slices.Concat(faults, check(at.Key("action"), o.Action), checkSelector(at.Key("namespaceSelector"), o.NamespaceSelector))
	}
	return faults
}

// action returns what Kyverno's Enforce or Audit stands for. Only with emitWarning does the client see an audited violation.
func (p *Policy) action(written string) v1alpha1.Action {
	switch {
	case strings.EqualFold(written, "Enforce"):
		return v1alpha1.Enforce
	case p.EmitWarning:
		return v1alpha1.Warn
	}
	return v1alpha1.Audit
}

// BaseAction returns the action of a validate rule where no override applies.
func (r *Rule) BaseAction() v1alpha1.Action {
	return r.action(cmp.Or(r.Validate.FailureAction, r.ValidationFailureAction))
}

// setActions gives a spec the action of the rule, and its overrides.
func (v View) setActions(spec *v1alpha1.BylawSpec) {
	if v.Admission != nil && !*v.Admission {
		spec.Action = v1alpha1.Audit
		return
	}
	if v.Validate == nil {
		spec.Action = v1alpha1.Enforce
		return
	}
	spec.Action = v.BaseAction()
	overrides := v.Validate.FailureActionOverrides
	// A rule's own action wins over the overrides of its policy.
	if v.Validate.FailureAction == "" {
		overrides = slices.Concat(overrides, v.ValidationFailureActionOverrides)
	}
	for _, o := range overrides {
		var f Filter
		f.Resources.Namespaces, f.Resources.NamespaceSelector = o.Namespaces, o.NamespaceSelector
		switch requirements := v.Requirements(f); {
		case requirements.never():
		case len(requirements) == 0:
			spec.Action = v.action(o.Action)
			return
		default:
			spec.ActionOverrides = append(spec.ActionOverrides, v1alpha1.ActionOverride{Action: v.action(o.Action), Match: v.exemption(requirements)})
		}
	}
}
