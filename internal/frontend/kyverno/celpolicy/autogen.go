package celpolicy

import (
	"fmt"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/bylaw-dev/bylaw/api/v1alpha1"
	"github.com/bylaw-dev/bylaw/internal/cel/expr"
	"github.com/bylaw-dev/bylaw/internal/diag"
	"github.com/bylaw-dev/bylaw/internal/frontend/convert"
	"github.com/bylaw-dev/bylaw/internal/frontend/kyverno/autogen"
	"github.com/bylaw-dev/bylaw/internal/kube/pod"
	bylawpolicy "github.com/bylaw-dev/bylaw/internal/policy"
)

// controller is a kind that Kyverno extends a policy on Pods to.
type controller struct {
	v1alpha1.PodTemplate
	group, resource string
}

// controllers returns the kinds that the policy is extended to. Only a policy on all Pods and nothing else has any.
func (p *policy) controllers() []controller {
	match := p.MatchConstraints
	rule := match.ResourceRules[0]
	if len(match.ResourceRules) > 1 || len(match.ExcludeResourceRules) > 0 || convert.Selects(match.ObjectSelector) || len(rule.ResourceNames) > 0 ||
		!slices.Equal(rule.APIGroups, []string{""}) || !slices.Equal(rule.APIVersions, []string{"v1"}) || !slices.Equal(rule.Resources, []string{"pods"}) {
		return nil
	}
	names := p.Autogen.PodControllers.Controllers
	var chosen []controller
	ignored := slices.Clone(names)
	for _, c := range pod.Controllers {
		t, _ := bylawpolicy.KindTarget(c.Kind, p.Catalog) // It is built in.
		// Unlike its classic policies, these leave out the ReplicationController.
		if t.Group != "" && (names == nil || slices.Contains(names, t.Resource)) {
			chosen, ignored = append(chosen, controller{c, t.Group, t.Resource}), slices.DeleteFunc(ignored, func(name string) bool { return name == t.Resource })
		}
	}
	if len(ignored) > 0 {
		p.Report(p.at.Key("autogen", "podControllers", "controllers").Diagnostic(diag.Warning, "unknown-controller",
			fmt.Sprintf("Kyverno ignores the controllers %q, and so does bylaw", ignored),
			"it knows deployments, replicasets, statefulsets, daemonsets, jobs and cronjobs"))
	}
	return chosen
}

func podTemplates(controllers []controller) []v1alpha1.PodTemplate {
	var templates []v1alpha1.PodTemplate
	for _, c := range controllers {
		templates = append(templates, c.PodTemplate)
	}
	return templates
}

func (p *policy) constraintsFor(controllers []controller) admissionv1.MatchResources {
	match := admissionv1.MatchResources{NamespaceSelector: p.MatchConstraints.NamespaceSelector}
	for _, c := range controllers {
		rule := p.MatchConstraints.ResourceRules[0]
		rule.Rule = admissionv1.Rule{APIGroups: []string{c.group}, APIVersions: []string{"v1"}, Resources: []string{c.resource}}
		match.ResourceRules = append(match.ResourceRules, rule)
	}
	return match
}

// intoTemplate makes an expression read the template at a path, if there is one.
func intoTemplate(e expr.Expr, path []string) expr.Expr {
	if path == nil {
		return e
	}
	return autogen.Redirect(e, func(object expr.Expr) expr.Expr { return expr.Select(object, path...) }, true)
}

// fitsTemplates reports whether a bylaw's own view of a pod template gives every verdict that
// Kyverno's does. If not, the controllers get bylaws of their own.
func (p *policy) fitsTemplates() bool {
	operations := bylawpolicy.Operations(p.MatchConstraints.ResourceRules[0].Operations)
	if slices.Contains(operations, admissionv1.Delete) {
		return false
	}
	// Kyverno leaves an exception as it is, so that it reads the outer object.
	outside := func(e expr.Expr) bool { return autogen.ReadsMetadata(e, "name", "generateName", "namespace") }
	for _, e := range p.excepted {
		if !autogen.ReadsOnly(unwrapRequest(expr.List(e.program.Expressions()...)), outside) {
			return false
		}
	}
	return autogen.ReadsOnly(unwrapRequest(autogen.Deciding(p.program(nil))), func(e expr.Expr) bool { return autogen.InTemplate(e) || autogen.IsNamespace(e) })
}
