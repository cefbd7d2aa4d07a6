package schema

import (
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func preparePod(pod *corev1.Pod) {
	pod.Status.Phase, pod.Status.QOSClass = corev1.PodPending, qosClass(&pod.Spec)
	if len(pod.Spec.SchedulingGates) > 0 {
		pod.Status.Conditions = []corev1.PodCondition{{
			Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonSchedulingGated,
			Message: "Scheduling is blocked due to non-empty scheduling gates",
		}}
	}
	for _, constraint := range pod.Spec.TopologySpreadConstraints {
		selectOwnLabels(constraint.LabelSelector, pod, constraint.MatchLabelKeys, metav1.LabelSelectorOpIn)
	}
	if affinity := pod.Spec.Affinity; affinity != nil {
		prepareAffinity(pod, affinity.PodAffinity)
		prepareAffinity(pod, (*corev1.PodAffinity)(affinity.PodAntiAffinity))
	}
	if pod.Spec.OS == nil || pod.Spec.OS.Name != corev1.Windows {
		for _, containers := range [][]corev1.Container{pod.Spec.Containers, pod.Spec.InitContainers} {
			for i := range containers {
				copyAppArmorAnnotation(pod, &containers[i])
			}
		}
	}
}

func qosClass(spec *corev1.PodSpec) corev1.PodQOSClass {
	var all []corev1.ResourceRequirements
	for _, containers := range [][]corev1.Container{spec.Containers, spec.InitContainers} {
		for i := range containers {
			all = append(all, containers[i].Resources)
		}
	}
	if spec.Resources != nil {
		all = []corev1.ResourceRequirements{*spec.Resources}
	}
	someSet, allEqual := false, true
	for _, resources := range all {
		for _, name := range computeResources {
			request, limit := resources.Requests[name], resources.Limits[name]
			someSet = someSet || request.Sign() > 0 || limit.Sign() > 0
			allEqual = allEqual && limit.Sign() > 0 && request.Cmp(limit) == 0
		}
	}
	switch {
	case !someSet:
		return corev1.PodQOSBestEffort
	case allEqual:
		return corev1.PodQOSGuaranteed
	default:
		return corev1.PodQOSBurstable
	}
}

func prepareAffinity(pod *corev1.Pod, affinity *corev1.PodAffinity) {
	if affinity == nil {
		return
	}
	terms := slices.Clone(affinity.RequiredDuringSchedulingIgnoredDuringExecution)
	for _, weighted := range affinity.PreferredDuringSchedulingIgnoredDuringExecution {
		terms = append(terms, weighted.PodAffinityTerm)
	}
	for _, term := range terms {
		selectOwnLabels(term.LabelSelector, pod, term.MatchLabelKeys, metav1.LabelSelectorOpIn)
		selectOwnLabels(term.LabelSelector, pod, term.MismatchLabelKeys, metav1.LabelSelectorOpNotIn)
	}
}

// selectOwnLabels adds to a selector the values that the Pod has for some label keys.
func selectOwnLabels(selector *metav1.LabelSelector, pod *corev1.Pod, keys []string, operator metav1.LabelSelectorOperator) {
	for _, key := range keys {
		value, labelled := pod.Labels[key]
		wanted := metav1.LabelSelectorRequirement{Key: key, Operator: operator, Values: []string{value}}
		if labelled && selector != nil && !slices.ContainsFunc(selector.MatchExpressions, func(r metav1.LabelSelectorRequirement) bool {
			return reflect.DeepEqual(r, wanted)
		}) {
			selector.MatchExpressions = append(selector.MatchExpressions, wanted)
		}
	}
}

// copyAppArmorAnnotation gives a container the profile that the older annotation names, unless it inherits that one.
func copyAppArmorAnnotation(pod *corev1.Pod, container *corev1.Container) {
	annotation := pod.Annotations[corev1.DeprecatedAppArmorBetaContainerAnnotationKeyPrefix+container.Name]
	var profile corev1.AppArmorProfile
	switch name, local := strings.CutPrefix(annotation, corev1.DeprecatedAppArmorBetaProfileNamePrefix); {
	case annotation == corev1.DeprecatedAppArmorBetaProfileNameUnconfined:
		profile.Type = corev1.AppArmorProfileTypeUnconfined
	case annotation == corev1.DeprecatedAppArmorBetaProfileRuntimeDefault:
		profile.Type = corev1.AppArmorProfileTypeRuntimeDefault
	case local && name != "" && name == strings.TrimSpace(name):
		profile = corev1.AppArmorProfile{Type: corev1.AppArmorProfileTypeLocalhost, LocalhostProfile: &name}
	default:
		return
	}
	if !equality.Semantic.DeepEqual(&profile, pod.Spec.SecurityContext.AppArmorProfile) {
		point(&container.SecurityContext, corev1.SecurityContext{})
		point(&container.SecurityContext.AppArmorProfile, profile)
	}
}
