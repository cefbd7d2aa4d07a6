package schema

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

// Stand-ins for what a server allocates. Policies run after the allocation, and may rely on the fields.
const (
	standInClusterIP = "10.96.0.100"
	standInNodePort  = 30100
)

// prepareService fills in addresses and ports as a single-stack IPv4 cluster would.
func prepareService(spec *corev1.ServiceSpec, oldObject *unstructured.Unstructured) {
	if spec.Type == corev1.ServiceTypeExternalName {
		return
	}
	var old corev1.Service
	if oldObject != nil && runtime.DefaultUnstructuredConverter.FromUnstructured(oldObject.Object, &old) == nil {
		keepAllocations(spec, &old.Spec)
	}
	fill(&spec.ClusterIP, standInClusterIP)
	if len(spec.ClusterIPs) == 0 {
		spec.ClusterIPs = []string{spec.ClusterIP}
	}
	prepareIPFamilies(spec)
	balanced := spec.Type == corev1.ServiceTypeLoadBalancer
	if spec.Type == corev1.ServiceTypeNodePort || balanced && *spec.AllocateLoadBalancerNodePorts {
		for i := range spec.Ports {
			fill(&spec.Ports[i].NodePort, standInNodePort+1+int32(i))
		}
	}
	if balanced && spec.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal {
		fill(&spec.HealthCheckNodePort, old.Spec.HealthCheckNodePort)
		fill(&spec.HealthCheckNodePort, standInNodePort)
	}
}

func keepAllocations(spec, old *corev1.ServiceSpec) {
	fill(&spec.ClusterIP, old.ClusterIP)
	fill(&spec.IPFamilyPolicy, old.IPFamilyPolicy)
	if len(spec.ClusterIPs) == 0 && spec.ClusterIP == old.ClusterIP {
		spec.ClusterIPs = old.ClusterIPs
	}
	for i := 0; spec.Type != corev1.ServiceTypeClusterIP && i < len(spec.Ports); i++ {
		if j := slices.IndexFunc(old.Ports, func(port corev1.ServicePort) bool { return port.Name == spec.Ports[i].Name }); j >= 0 {
			fill(&spec.Ports[i].NodePort, old.Ports[j].NodePort)
		}
	}
}

func prepareIPFamilies(spec *corev1.ServiceSpec) {
	// A headless Service without a selector has no addresses of its own, so it serves both families.
	unbound := spec.ClusterIP == corev1.ClusterIPNone && len(spec.Selector) == 0
	if unbound {
		point(&spec.IPFamilyPolicy, corev1.IPFamilyPolicyRequireDualStack)
	}
	point(&spec.IPFamilyPolicy, corev1.IPFamilyPolicySingleStack)
	for i := len(spec.IPFamilies); i < len(spec.ClusterIPs); i++ {
		family := corev1.IPv4Protocol
		if strings.Contains(spec.ClusterIPs[i], ":") {
			family = corev1.IPv6Protocol
		}
		spec.IPFamilies = append(spec.IPFamilies, family)
	}
	if unbound && *spec.IPFamilyPolicy != corev1.IPFamilyPolicySingleStack {
		for _, family := range []corev1.IPFamily{corev1.IPv4Protocol, corev1.IPv6Protocol} {
			if !slices.Contains(spec.IPFamilies, family) {
				spec.IPFamilies = append(spec.IPFamilies, family)
			}
		}
	}
}
