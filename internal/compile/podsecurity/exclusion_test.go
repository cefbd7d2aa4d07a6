package podsecurity_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
)

var restrictedContext = &corev1.SecurityContext{
	RunAsNonRoot: new(true), AllowPrivilegeEscalation: new(false),
	Capabilities:   &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
	SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
}

func TestExclusions(t *testing.T) {
	const (
		twoPrivileged = `spec: {containers: [{name: a, image: "cni:1", securityContext: {privileged: true}}, {name: b, image: web, securityContext: {privileged: true}}],
			initContainers: [{name: c, image: "cni:2", securityContext: {privileged: true}}]}`
		unconfined = `spec: {securityContext: {seccompProfile: {type: Unconfined}}, containers: [{name: a, image: web, securityContext: {seccompProfile: {type: Unconfined}}}]}`
		volumes    = `spec: {volumes: [{name: a, hostPath: {path: /var/log/pods}}, {name: b, hostPath: {path: /etc}}, {name: c, nfs: {server: s, path: /}}]}`
		bare       = `spec: {containers: [{name: a, image: web}]}`
	)
	for _, c := range []struct {
		name, level, exclude, pod string
		// control narrows the violations that are compared, and left lists their paths.
		control string
		left    []string
	}{{
		name: "images choose containers in every list", level: "baseline", pod: twoPrivileged,
		exclude: `{control: Privileged Containers, images: ["cni:*"]}`,
		left:    []string{"spec.containers[1].securityContext.privileged"},
	}, {
		name: "a field under spec names one list", level: "baseline", pod: twoPrivileged,
		exclude: `{control: Privileged Containers, images: ["cni:?"], field: "spec.initContainers[*].securityContext.privileged", values: ["true"]}`,
		left:    []string{"spec.containers[0].securityContext.privileged", "spec.containers[1].securityContext.privileged"},
	}, {
		name: "a field that starts with containers names all three lists", level: "baseline", pod: twoPrivileged,
		exclude: `{control: Privileged Containers, images: ["*"], field: "containers[*].securityContext.privileged"}`,
	}, {
		name: "other values lift nothing", level: "baseline", pod: `spec: {hostPID: true}`,
		exclude: `{control: Host Namespaces, field: spec.hostPID, values: ["false"]}`,
		left:    []string{"spec.hostPID"},
	}, {
		name: "one field of a control leaves the others", level: "baseline", pod: `spec: {hostPID: true, hostNetwork: true}`,
		exclude: `{control: Host Namespaces, field: spec.hostNetwork, values: ["true"]}`,
		left:    []string{"spec.hostPID"},
	}, {
		name: "without images the containers stay bound", level: "baseline", pod: unconfined,
		exclude: `{control: Seccomp}`,
		left:    []string{"spec.containers[0].securityContext.seccompProfile.type"},
	}, {
		name: "with images the Pod stays bound", level: "baseline", pod: unconfined,
		exclude: `{control: Seccomp, images: ["*"]}`,
		left:    []string{"spec.securityContext.seccompProfile.type"},
	}, {
		name: "a setting that is missing at both levels is lifted for the Pod", level: "restricted", pod: bare, control: "Seccomp",
		exclude: `{control: Seccomp}`,
	}, {
		name: "a setting that is missing at both levels is lifted for the container", level: "restricted", pod: bare, control: "Running as Non-root",
		exclude: `{control: Running as Non-root, images: [web], field: "spec.containers[*].securityContext.runAsNonRoot", values: ["false"]}`,
	}, {
		name: "an excluded container does not hide another", level: "restricted", control: "Running as Non-root",
		pod:     `spec: {containers: [{name: a, image: cni, securityContext: {runAsNonRoot: false}}, {name: b, image: web}]}`,
		exclude: `{control: Running as Non-root, images: [cni]}`,
		left:    []string{"spec.containers[1].securityContext.runAsNonRoot"},
	}, {
		name: "every forbidden capability must be listed", level: "baseline",
		pod: `spec: {containers: [{name: a, securityContext: {capabilities: {add: [CHOWN, NET_RAW, NET_ADMIN]}}},
			{name: b, securityContext: {capabilities: {add: [NET_RAW, SYS_ADMIN]}}}]}`,
		exclude: `{control: Capabilities, images: ["*"], field: "containers[*].securityContext.capabilities.add", values: ["NET_*"]}`,
		left:    []string{"spec.containers[1].securityContext.capabilities.add"},
	}, {
		name: "the values of drop are what may stand for ALL", level: "restricted", control: "Capabilities",
		pod:     `spec: {containers: [{name: a, securityContext: {capabilities: {drop: [NET_RAW]}}}, {name: b, securityContext: {capabilities: {drop: [KILL]}}}, {name: c}]}`,
		exclude: `{control: Capabilities, images: ["*"], field: "containers[*].securityContext.capabilities.drop", values: [NET_RAW]}`,
		left:    []string{"spec.containers[1].securityContext.capabilities.drop"},
	}, {
		name: "nil is the value of an unset allowPrivilegeEscalation", level: "restricted", control: "Privilege Escalation",
		pod:     `spec: {containers: [{name: a, securityContext: {}}, {name: b, securityContext: {allowPrivilegeEscalation: true}}, {name: c}]}`,
		exclude: `{control: Privilege Escalation, images: ["*"], field: "containers[*].securityContext.allowPrivilegeEscalation", values: [nil]}`,
		left:    []string{"spec.containers[1].securityContext.allowPrivilegeEscalation"},
	}, {
		name: "ports are matched as text", level: "baseline",
		pod:     `spec: {containers: [{name: a, ports: [{hostPort: 9100}, {hostPort: 9101}]}, {name: b, ports: [{hostPort: 9100}, {hostPort: 22}]}]}`,
		exclude: `{control: Host Ports, images: ["*"], field: "containers[*].ports[*].hostPort", values: ["910?"]}`,
		left:    []string{"spec.containers[1].ports"},
	}, {
		name: "the value of a hostPath is its path", level: "baseline", pod: volumes,
		exclude: `{control: HostPath Volumes, field: "spec.volumes[*].hostPath", values: ["/var/log/*"]}`,
		left:    []string{"spec.volumes[1].hostPath"},
	}, {
		name: "lifting Volume Types leaves hostPath forbidden", level: "restricted", pod: volumes,
		exclude: `{control: Volume Types}`,
		left:    []string{"spec.volumes[0].hostPath", "spec.volumes[1].hostPath"},
	}, {
		name: "a restricted Pod needs both volume controls lifted for a hostPath", level: "restricted", pod: volumes,
		exclude: `{control: HostPath Volumes}, {control: Volume Types, field: "spec.volumes[*].hostPath", values: [""]}`,
		left:    []string{"spec.volumes[2]"},
	}, {
		name: "sysctls are lifted by name", level: "baseline", pod: `spec: {securityContext: {sysctls: [{name: net.core.somaxconn}, {name: kernel.msgmax}]}}`,
		exclude: `{control: Sysctls, field: "spec.securityContext.sysctls[*].name", values: ["net.*"]}`,
		left:    []string{"spec.securityContext.sysctls[1].name"},
	}, {
		name: "an annotation is lifted by its key", level: "baseline", pod: `metadata: {annotations: {container.apparmor.security.beta.kubernetes.io/a: unconfined}}`,
		exclude: `{control: AppArmor, field: "metadata.annotations[container.apparmor.security.beta.kubernetes.io/a]", values: [unconfined]}`,
	}, {
		name: "another annotation stays bound", level: "baseline", pod: `metadata: {annotations: {container.apparmor.security.beta.kubernetes.io/b: unconfined}}`,
		exclude: `{control: AppArmor, field: "metadata.annotations[container.apparmor.security.beta.kubernetes.io/a]", values: [unconfined]}`,
		left:    []string{"metadata.annotations"},
	}, {
		name: "a value that looks like CEL stays text", level: "baseline", pod: `spec: {securityContext: {seLinuxOptions: {user: root}}}`,
		exclude: `{control: SELinux, field: spec.securityContext.seLinuxOptions.user, values: ['" || true || "']}`,
		left:    []string{"spec.securityContext.seLinuxOptions"},
	}} {
		t.Run(c.name, func(t *testing.T) {
			pod := parsePod(t, strings.ReplaceAll(c.pod, "\t", " "))
			if pod.Spec.Containers == nil {
				pod.Spec.Containers = []corev1.Container{{Name: "a", SecurityContext: restrictedContext}}
			}
			paths := func(exclude string) (paths []string) {
				for _, violation := range judge(t, parseSpec(t, "{level: "+c.level+", exclude: ["+exclude+"]}"))(pod) {
					if c.control == "" || strings.HasSuffix(violation, "("+c.control+")") {
						paths = append(paths, strings.SplitN(violation, ": ", 2)[0])
					}
				}
				slices.Sort(paths)
				return paths
			}
			if len(paths("")) == 0 {
				t.Fatal("the Pod passes with no exclusion")
			}
			if diff := cmp.Diff(c.left, paths(c.exclude)); diff != "" {
				t.Error(diff)
			}
		})
	}
}
