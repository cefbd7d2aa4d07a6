package schema

import (
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

func networkDefaults() []defaulter {
	return []defaulter{
		on(defaultService),
		on(func(port *corev1.ServicePort) {
			fill(&port.Protocol, corev1.ProtocolTCP)
			if port.TargetPort == intstr.FromInt32(0) || port.TargetPort == intstr.FromString("") {
				port.TargetPort = intstr.FromInt32(port.Port)
			}
		}),
		on(func(port *corev1.EndpointPort) { fill(&port.Protocol, corev1.ProtocolTCP) }),
		on(func(port *discoveryv1.EndpointPort) {
			point(&port.Name, "")
			point(&port.Protocol, corev1.ProtocolTCP)
		}),
		on(func(port *networkingv1.NetworkPolicyPort) { point(&port.Protocol, corev1.ProtocolTCP) }),
		on(func(spec *networkingv1.NetworkPolicySpec) {
			if len(spec.PolicyTypes) > 0 {
				return
			}
			spec.PolicyTypes = []networkingv1.PolicyType{networkingv1.PolicyTypeIngress}
			if len(spec.Egress) > 0 {
				spec.PolicyTypes = append(spec.PolicyTypes, networkingv1.PolicyTypeEgress)
			}
		}),
		on(func(parameters *networkingv1.IngressClassParametersReference) {
			point(&parameters.Scope, networkingv1.IngressClassParametersReferenceScopeCluster)
		}),
	}
}

func defaultService(spec *corev1.ServiceSpec) {
	fill(&spec.Type, corev1.ServiceTypeClusterIP)
	fill(&spec.SessionAffinity, corev1.ServiceAffinityNone)
	switch spec.SessionAffinity {
	case corev1.ServiceAffinityNone:
		spec.SessionAffinityConfig = nil
	case corev1.ServiceAffinityClientIP:
		point(&spec.SessionAffinityConfig, corev1.SessionAffinityConfig{})
		point(&spec.SessionAffinityConfig.ClientIP, corev1.ClientIPConfig{})
		point(&spec.SessionAffinityConfig.ClientIP.TimeoutSeconds, corev1.DefaultClientIPServiceAffinitySeconds)
	}
	if spec.Type == corev1.ServiceTypeExternalName {
		return
	}
	point(&spec.InternalTrafficPolicy, corev1.ServiceInternalTrafficPolicyCluster)
	if spec.Type != corev1.ServiceTypeClusterIP || len(spec.ExternalIPs) > 0 {
		fill(&spec.ExternalTrafficPolicy, corev1.ServiceExternalTrafficPolicyCluster)
	}
	if spec.Type == corev1.ServiceTypeLoadBalancer {
		point(&spec.AllocateLoadBalancerNodePorts, true)
	}
}
