package schema

import (
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

func podDefaults() []defaulter {
	return []defaulter{
		on(defaultPod),
		on(func(spec *corev1.PodSpec) {
			fill(&spec.DNSPolicy, corev1.DNSClusterFirst)
			fill(&spec.RestartPolicy, corev1.RestartPolicyAlways)
			fill(&spec.SchedulerName, corev1.DefaultSchedulerName)
			point(&spec.SecurityContext, corev1.PodSecurityContext{})
			point(&spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds)
			fill(&spec.ServiceAccountName, spec.DeprecatedServiceAccount)
			spec.DeprecatedServiceAccount = spec.ServiceAccountName
		}),
		on(defaultContainer),
		on(func(container *corev1.EphemeralContainerCommon) { defaultContainer((*corev1.Container)(container)) }),
		on(func(port *corev1.ContainerPort) { fill(&port.Protocol, corev1.ProtocolTCP) }),
		on(func(probe *corev1.Probe) {
			fill(&probe.TimeoutSeconds, 1)
			fill(&probe.PeriodSeconds, 10)
			fill(&probe.SuccessThreshold, 1)
			fill(&probe.FailureThreshold, 3)
		}),
		on(func(action *corev1.HTTPGetAction) {
			fill(&action.Path, "/")
			fill(&action.Scheme, corev1.URISchemeHTTP)
		}),
		on(func(action *corev1.GRPCAction) { point(&action.Service, "") }),
		on(func(selector *corev1.ObjectFieldSelector) { fill(&selector.APIVersion, "v1") }),
		on(func(selector *corev1.FileKeySelector) { point(&selector.Optional, false) }),
		on(func(list *corev1.ResourceList) {
			for name, amount := range *list {
				amount.RoundUp(resource.Milli)
				(*list)[name] = amount
			}
		}),
	}
}

func defaultContainer(container *corev1.Container) {
	fill(&container.ImagePullPolicy, pullPolicy(container.Image))
	fill(&container.TerminationMessagePath, corev1.TerminationMessagePathDefault)
	fill(&container.TerminationMessagePolicy, corev1.TerminationMessageReadFile)
}

// latestImage matches a valid image reference whose tag is latest, or that has neither tag nor digest.
var latestImage = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?:(?:[a-zA-Z0-9](?:[a-zA-Z0-9.-]*[a-zA-Z0-9])?|\[[0-9a-fA-F:]+\])(?::[0-9]+)?/)?` +
		`[a-z0-9]+(?:(?:[._/]|__|-+)[a-z0-9]+)*` +
		`(?::latest(?:@sha(?:256:[0-9a-f]{64}|384:[0-9a-f]{96}|512:[0-9a-f]{128}))?)?$`)
})

func pullPolicy(image string) corev1.PullPolicy {
	// Matching is slow, and most images have another tag.
	tagged := strings.Contains(path.Base(image), ":")
	if (!tagged || strings.Contains(image, ":latest")) && latestImage().MatchString(image) {
		return corev1.PullAlways
	}
	return corev1.PullIfNotPresent
}

// defaultPod sets what a Pod gets and a pod template does not.
func defaultPod(pod *corev1.Pod) {
	point(&pod.Spec.EnableServiceLinks, true)
	for _, containers := range [][]corev1.Container{pod.Spec.Containers, pod.Spec.InitContainers} {
		for i := range containers {
			container := &containers[i]
			fillMap(&container.Resources.Requests, container.Resources.Limits)
			for j := 0; pod.Spec.HostNetwork && j < len(container.Ports); j++ {
				fill(&container.Ports[j].HostPort, container.Ports[j].ContainerPort)
			}
		}
	}
	if pod.Spec.Resources != nil {
		defaultPodResources(&pod.Spec)
	}
}

func defaultPodResources(spec *corev1.PodSpec) {
	own := spec.Resources
	if len(own.Limits) == 0 && len(own.Requests) == 0 {
		return
	}
	for name, amount := range peak(spec, func(r corev1.ResourceRequirements) corev1.ResourceList { return r.Limits }) {
		if _, requested := own.Requests[name]; !requested && strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix) {
			fillMap(&own.Limits, corev1.ResourceList{name: amount})
		}
	}
	if len(own.Limits) == 0 {
		return
	}
	for name, amount := range peak(spec, func(r corev1.ResourceRequirements) corev1.ResourceList { return r.Requests }) {
		if slices.Contains(computeResources, name) {
			fillMap(&own.Requests, corev1.ResourceList{name: amount})
		}
	}
	fillMap(&own.Requests, own.Limits)
}

var computeResources = []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory}

// peak returns the most that a Pod's containers hold at any time. Sidecars keep running, and other init containers do not.
func peak(spec *corev1.PodSpec, amounts func(corev1.ResourceRequirements) corev1.ResourceList) corev1.ResourceList {
	running, highest := corev1.ResourceList{}, corev1.ResourceList{}
	for i, container := range slices.Concat(spec.InitContainers, spec.Containers) {
		stays := i >= len(spec.InitContainers) || container.RestartPolicy != nil && *container.RestartPolicy == corev1.ContainerRestartPolicyAlways
		for name, amount := range amounts(container.Resources) {
			total := amount.DeepCopy()
			total.Add(running[name])
			if stays {
				running[name] = total
			}
			if most, found := highest[name]; !found || total.Cmp(most) > 0 {
				highest[name] = total
			}
		}
	}
	return highest
}
