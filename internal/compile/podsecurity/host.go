package podsecurity

import (
	"slices"

	"github.com/bylaw-dev/bylaw/internal/cel/expr"
)

// The controls that keep a Pod from reaching into its node.

func hostProcess(standard) []demand {
	return forbid("hostProcess", eachContainer, "securityContext.windowsOptions.hostProcess", expr.True, expr.False).onPodToo()
}

func hostNamespaces(standard) []demand {
	var demands []demand
	for _, field := range []string{"hostNetwork", "hostPID", "hostIPC"} {
		demands = append(demands, forbid(field, podSpec, field, expr.True, expr.False))
	}
	return demands
}

func hostPorts(standard) []demand {
	ports, port := value("ports", expr.List()), expr.Template(`p.?hostPort.orValue(0)`)
	unset := expr.Equal(port, expr.Int(0))
	return []demand{{
		id: "hostPorts", on: eachContainer, at: "ports", fields: []string{"ports[*].hostPort"},
		holds: func(x exemptions) expr.Expr {
			return all(ports, "p", expr.Or(unset, x.cover(expr.Call("string", port))))
		},
		message: expr.Concat(expr.String("must not use a hostPort, and uses "),
			expr.Method(expr.Loop(ports, "map", "p", expr.Not(unset), expr.Call("string", port)), "join", expr.String(", "))),
	}}
}

func hostProbes(s standard) []demand {
	if !s.since(34) {
		return nil
	}
	var fields []string
	for _, handler := range []string{"livenessProbe", "readinessProbe", "startupProbe", "lifecycle.postStart", "lifecycle.preStop"} {
		fields = append(fields, handler+".httpGet.host", handler+".tcpSocket.host")
	}
	return []demand{{
		id: "hostProbes", on: eachContainer, fields: fields,
		holds: func(x exemptions) expr.Expr {
			holds := expr.True
			for _, field := range fields {
				holds = expr.And(holds, within(x, field, ""))
			}
			return holds
		},
		message: expr.String("probes and lifecycle hooks must not name a host"),
	}}
}

func hostPathVolumes(s standard) []demand {
	if s.restricted && !s.volumeTypesExcluded {
		return nil
	}
	return []demand{{
		id: "hostPathVolumes", on: eachVolume, at: "hostPath", fields: []string{"hostPath"},
		holds: func(x exemptions) expr.Expr {
			return expr.Or(expr.Not(has("hostPath")), x.cover(value("hostPath.path", expr.String(""))))
		},
		message: expr.String("must not be set"),
	}}
}

var (
	allowedVolumes    = []string{"configMap", "secret", "projected", "emptyDir", "persistentVolumeClaim", "downwardAPI", "csi", "ephemeral", "image"}
	restrictedVolumes = []string{
		"awsElasticBlockStore", "azureDisk", "azureFile", "cephfs", "cinder", "fc", "flexVolume", "flocker", "gcePersistentDisk",
		"gitRepo", "glusterfs", "hostPath", "iscsi", "nfs", "photonPersistentDisk", "portworxVolume", "quobyte", "rbd", "scaleIO",
		"storageos", "vsphereVolume",
	}
)

func volumeTypes(s standard) []demand {
	if !s.restricted {
		return nil
	}
	return []demand{{
		id: "volumeTypes", on: eachVolume, fields: restrictedVolumes,
		holds: func(x exemptions) expr.Expr {
			holds := expr.False
			for _, source := range allowedVolumes {
				holds = expr.Or(holds, has(source))
			}
			// A name alone means emptyDir, but the templates in custom resources get no defaults.
			holds = expr.Or(holds, expr.Template(`size(self) == 1`))
			for _, source := range restrictedVolumes {
				holds = expr.Or(holds, expr.And(has(source), x.of(source).coverAbsence()))
			}
			return holds
		},
		message: expr.String("must be of the type " + alternatives(allowedVolumes)),
	}}
}

// safeSysctls lists the sysctls that are isolated from other Pods, by the version that allowed them.
var safeSysctls = []struct {
	since int
	names []string
}{
	{0, []string{"kernel.shm_rmid_forced", "net.ipv4.ip_local_port_range", "net.ipv4.tcp_syncookies", "net.ipv4.ping_group_range", "net.ipv4.ip_unprivileged_port_start"}},
	{27, []string{"net.ipv4.ip_local_reserved_ports"}},
	{29, []string{"net.ipv4.tcp_keepalive_time", "net.ipv4.tcp_fin_timeout", "net.ipv4.tcp_keepalive_intvl", "net.ipv4.tcp_keepalive_probes"}},
	{32, []string{"net.ipv4.tcp_rmem", "net.ipv4.tcp_wmem"}},
	{37, []string{"net.ipv4.tcp_slow_start_after_idle", "net.ipv4.tcp_notsent_lowat"}},
}

func sysctls(s standard) []demand {
	var safe []string
	for _, added := range safeSysctls {
		if s.since(added.since) {
			safe = slices.Concat(safe, added.names)
		}
	}
	d := limit("sysctls", eachSysctl, "name", safe...)
	d.message = expr.Concat(value("name", expr.String("")), expr.String(" is not a safe sysctl"))
	return []demand{d}
}
