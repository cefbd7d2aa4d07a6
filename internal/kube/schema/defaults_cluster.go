package schema

import (
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	resourcev1 "k8s.io/api/resource/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func clusterDefaults() []defaulter {
	return []defaulter{
		on(func(secret *corev1.Secret) {
			fill(&secret.Type, corev1.SecretTypeOpaque)
			for key, text := range secret.StringData {
				put(&secret.Data, key, []byte(text))
			}
			secret.StringData = nil
		}),
		on(func(item *corev1.LimitRangeItem) {
			if item.Type == corev1.LimitTypeContainer {
				fillMap(&item.Default, item.Max)
				fillMap(&item.DefaultRequest, item.Default)
				fillMap(&item.DefaultRequest, item.Min)
			}
		}),
		on(func(status *corev1.NodeStatus) {
			if status.Allocatable == nil {
				status.Allocatable = status.Capacity.DeepCopy()
			}
		}),
		on(func(role *rbacv1.RoleRef) { fill(&role.APIGroup, rbacv1.GroupName) }),
		on(func(subject *rbacv1.Subject) {
			if subject.Kind == rbacv1.UserKind || subject.Kind == rbacv1.GroupKind {
				fill(&subject.APIGroup, rbacv1.GroupName)
			}
		}),
		on(func(class *schedulingv1.PriorityClass) { point(&class.PreemptionPolicy, corev1.PreemptLowerPriority) }),
		on(func(service *apiServiceReference) { point(&service.Port, 443) }),
		on(apiextensionsv1.SetObjectDefaults_CustomResourceDefinition),

		on(func(hook *admissionv1.ValidatingWebhook) {
			point(&hook.FailurePolicy, admissionv1.Fail)
			point(&hook.TimeoutSeconds, 10)
			defaultMatch(&hook.MatchPolicy, &hook.NamespaceSelector, &hook.ObjectSelector)
		}),
		on(func(hook *admissionv1.MutatingWebhook) {
			point(&hook.FailurePolicy, admissionv1.Fail)
			point(&hook.TimeoutSeconds, 10)
			point(&hook.ReinvocationPolicy, admissionv1.NeverReinvocationPolicy)
			defaultMatch(&hook.MatchPolicy, &hook.NamespaceSelector, &hook.ObjectSelector)
		}),
		on(func(service *admissionv1.ServiceReference) { point(&service.Port, 443) }),
		on(func(rule *admissionv1.Rule) { point(&rule.Scope, admissionv1.AllScopes) }),
		on(func(spec *admissionv1.ValidatingAdmissionPolicySpec) { point(&spec.FailurePolicy, admissionv1.Fail) }),
		on(func(match *admissionv1.MatchResources) {
			defaultMatch(&match.MatchPolicy, &match.NamespaceSelector, &match.ObjectSelector)
		}),

		on(func(spec *flowcontrolv1.FlowSchemaSpec) { fill(&spec.MatchingPrecedence, 1000) }),
		on(func(level *flowcontrolv1.LimitedPriorityLevelConfiguration) {
			point(&level.NominalConcurrencyShares, 30)
			point(&level.LendablePercent, 0)
		}),
		on(func(queuing *flowcontrolv1.QueuingConfiguration) {
			fill(&queuing.Queues, 64)
			fill(&queuing.HandSize, 8)
			fill(&queuing.QueueLengthLimit, 50)
		}),

		on(func(request *resourcev1.ExactDeviceRequest) {
			defaultDeviceCount(&request.AllocationMode, &request.Count)
		}),
		on(func(request *resourcev1.DeviceSubRequest) {
			defaultDeviceCount(&request.AllocationMode, &request.Count)
		}),
	}
}

func defaultMatch(policy **admissionv1.MatchPolicyType, namespaces, objects **metav1.LabelSelector) {
	point(policy, admissionv1.Equivalent)
	point(namespaces, metav1.LabelSelector{})
	point(objects, metav1.LabelSelector{})
}

func defaultDeviceCount(mode *resourcev1.DeviceAllocationMode, count *int64) {
	fill(mode, resourcev1.DeviceAllocationModeExactCount)
	if *mode == resourcev1.DeviceAllocationModeExactCount {
		fill(count, 1)
	}
}
