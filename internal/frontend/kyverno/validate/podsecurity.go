package validate

import (
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	psa "k8s.io/pod-security-admission/api"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/cel/simplify"
	"github.com/bylaw-dev/bylaw/internal/cel/symbolic"
	"github.com/bylaw-dev/bylaw/internal/compile/podsecurity"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/frontend/convert"
	"github.com/bylaw-dev/bylaw/internal/frontend/kyverno/engine"
)

// newestStandard is the last version whose controls Kyverno has.
var newestStandard = psa.MajorMinorVersion(1, 33)

const templateDifference = "on a pod controller, labels, annotations and the spec are the template's, and all else is the controller's"

// templateOf returns the target for a podSecurity rule that names a controller itself.
func templateOf(r *engine.Rule, t *engine.Target) *engine.Target {
	if t.BuiltIn && t.Kind == engine.KindPod {
		return t
	}
	if !t.BuiltIn || !engine.IsController(t.Kind) || t.Subresource != "" {
		symbolic.Refuse("unsupported-kind", "podSecurity is for Pods and their controllers, and not for %s", t.Written)
	}
	pod := r.Targets(engine.KindPod)[0]
	pod.Written, pod.Controllers = t.Written, []string{t.Kind}
	pod.Selector.Conditions = []v1alpha1.Condition{{Expression: `request.kind.kind != "Pod"`}}
	return pod
}

// podSecurityVariants returns the rule, and once more for each exception that disables only some controls.
func podSecurityVariants(s engine.Scope, spec v1alpha1.BylawSpec, when expr.Expr, exceptions []engine.ExceptionMatch) []*engine.Variant {
	written, at := s.Validate.PodSecurity, s.At.Key("validate", "podSecurity")
	if s.Operation == admissionv1.Delete || written.Level == string(psa.LevelPrivileged) {
		return nil
	}
	standard := v1alpha1.PodSecurity{Level: written.Level, Version: written.Version}
	if _, err := podsecurity.Checks(standard); err != nil {
		symbolic.RejectAt(at.Path, "invalid-value", "%v", err)
	}
	if version, err := psa.ParseVersion(written.Version); err != nil || newestStandard.Older(version) {
		standard.Version = newestStandard.String()
	}
	standard = excluding(s, standard, at.Key("exclude"), written.Exclude)
	if exempt := setExisting(s.View, &spec); !expr.IsBool(exempt, false) {
		spec.Existing = v1alpha1.ExistingAllowRule
		s.Differs("an old violation is spared only if the preconditions also hold for the old object in this update")
	}
	if len(s.Target.Controllers) > 0 && (!s.TemplatesSuffice(when, exceptions) || s.Target.Selector.Conditions != nil && engine.Mentions(spec, "objectSelector")) {
		s.Differs(templateDifference)
	}

	whole := slices.DeleteFunc(slices.Clone(exceptions), func(e engine.ExceptionMatch) bool { return len(e.PodSecurity) > 0 })
	var variants []*engine.Variant
	add := func(when expr.Expr, standard v1alpha1.PodSecurity) {
		if when = simplify.Simplify(when); !expr.IsBool(when, false) {
			spec.Rules = []v1alpha1.Rule{{Name: s.Name, When: s.PrintUnlessTrue(when), PodSecurity: &standard, Message: s.Template(messageFor(s, verdict{}))}}
			variants = append(variants, s.Finish(spec, whole))
		}
	}
	// The exceptions that match a request disable their controls together, so each set of them is a variant.
	var each func(when expr.Expr, standard v1alpha1.PodSecurity, rest []engine.ExceptionMatch)
	each = func(when expr.Expr, standard v1alpha1.PodSecurity, rest []engine.ExceptionMatch) {
		if len(rest) == 0 {
			add(when, standard)
			return
		}
		e, matches := rest[0], engine.AnyOf(rest[0].Alternatives)
		s.Used[e.Exception] = true
		each(expr.And(when, simplify.Not(matches)), standard, rest[1:])
		if excepted := simplify.Simplify(expr.And(when, matches)); !expr.IsBool(excepted, false) {
			each(excepted, excluding(s, standard, e.At.Key("spec", "podSecurity"), e.PodSecurity), rest[1:])
		}
		if len(variants) > mostPodSecurityVariants {
			symbolic.Refuse("too-complex", "the exceptions with podSecurity overlap in more than %d ways; give each its own namespaces", mostPodSecurityVariants)
		}
	}
	each(when, standard, slices.DeleteFunc(exceptions, func(e engine.ExceptionMatch) bool { return len(e.PodSecurity) == 0 }))
	return variants
}

const mostPodSecurityVariants = 64

// excluding adds exclusions to a standard. One that can disable nothing is left out, as it has no effect in Kyverno.
func excluding(s engine.Scope, standard v1alpha1.PodSecurity, at convert.Source, written []engine.PodSecurityExclusion) v1alpha1.PodSecurity {
	for i, w := range written {
		exclusion := v1alpha1.PodSecurityExclusion{Control: w.ControlName, Images: w.Images, Field: w.RestrictedField, Values: w.Values}
		if _, err := podsecurity.Checks(v1alpha1.PodSecurity{Level: standard.Level, Exclude: []v1alpha1.PodSecurityExclusion{exclusion}}); err != nil {
			s.Report(at.Index(i).Diagnostic(diag.Warning, "idle-exclusion", "the exclusion lifts nothing, and is left out: "+err.Error(), ""))
			continue
		}
		standard.Exclude = append(slices.Clip(standard.Exclude), exclusion)
	}
	return standard
}
