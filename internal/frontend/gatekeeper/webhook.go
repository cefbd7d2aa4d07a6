package gatekeeper

import (
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/bylaw-dev/bylaw/internal/compile"
	"github.com/bylaw-dev/bylaw/internal/frontend/convert"
)

// ignoreLabel exempts a namespace. Only Gatekeeper's own webhook keeps users from setting it.
const ignoreLabel = "admission.gatekeeper.sh/ignore"

// webhook returns one of Gatekeeper's webhooks, if its configuration is in the context. A mutating one has the same selectors.
func (t *translator) webhook(name string) *admissionv1.ValidatingWebhook {
	for _, o := range t.Context {
		var configuration admissionv1.ValidatingWebhookConfiguration
		if o.GroupVersionKind().Group != admissionv1.GroupName || runtime.DefaultUnstructuredConverter.FromUnstructured(o.Object, &configuration) != nil {
			continue
		}
		if i := slices.IndexFunc(configuration.Webhooks, func(w admissionv1.ValidatingWebhook) bool { return w.Name == name }); i >= 0 {
			return &configuration.Webhooks[i]
		}
	}
	return nil
}

// followWebhook makes bylaws leave out the requests that the API server does not send to a webhook.
func (t *translator) followWebhook(name string, bylaws []compile.Bylaw) {
	webhook := t.webhook(name)
	if webhook == nil {
		return
	}
	var exempt []string
	namespaces := webhook.NamespaceSelector
	if namespaces != nil {
		namespaces.MatchExpressions = slices.DeleteFunc(namespaces.MatchExpressions, func(e metav1.LabelSelectorRequirement) bool {
			names, exempts := t.exempted(e)
			exempt = append(exempt, names...)
			return exempts
		})
	}
	slices.Sort(exempt)
	for i := range bylaws {
		spec := &bylaws[i].Spec
		convert.Narrow(&spec.Match, namespaces, webhook.ObjectSelector, convert.Conditions(webhook.MatchConditions)...)
		if len(exempt) > 0 {
			spec.Exclude = append(slices.Clip(spec.Exclude), convert.InNamespaces(slices.Compact(slices.Clone(exempt))))
		}
	}
}

// exempted returns the namespaces that a requirement leaves out, if names can stand for it. They must for
// ignoreLabel, which any tenant could set once Gatekeeper is gone.
func (t *translator) exempted(requirement metav1.LabelSelectorRequirement) (names []string, ok bool) {
	switch {
	case requirement.Key == corev1.LabelMetadataName && requirement.Operator == metav1.LabelSelectorOpNotIn:
		return requirement.Values, true
	case requirement.Key != ignoreLabel || requirement.Operator != metav1.LabelSelectorOpDoesNotExist:
		return nil, false
	}
	for _, o := range t.Context {
		if _, labelled := o.GetLabels()[ignoreLabel]; labelled && o.GetKind() == "Namespace" {
			names = append(names, o.GetName())
		}
	}
	return names, true
}
