// Package controlplane knows the users as which Kubernetes runs itself, and what each of them does.
package controlplane

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Prefixes of user names.
const (
	// AccountPrefix starts the name of each controller that has a ServiceAccount of its own.
	AccountPrefix = "system:serviceaccount:kube-system:"
	// NodePrefix starts the name of each kubelet.
	NodePrefix = "system:node:"
)

// Identity is one user of the control plane.
type Identity struct {
	// User is its name, or NodePrefix for every kubelet.
	User string
	// Writes holds the namespaced resources that it creates or updates, as plural.group. Leases and
	// Events are left out, since all write those.
	Writes  []string
	Deletes Deletes
}

// Deletes says which deletions of an identity the cluster cannot do without.
type Deletes int

// The values of Deletes.
const (
	// Nothing is for an identity whose deletions a rule may hold up.
	Nothing Deletes = iota
	// Pods is for one that preempts Pods, or collects those that have ended or lost their node.
	Pods
	// Dependents is for one that deletes objects because their namespace or their owner was deleted.
	Dependents
)

// ControllerManager is the name of all controllers where they run without --use-service-account-credentials.
const ControllerManager = "system:kube-controller-manager"

// Identities is the table of them all, for every supported version of Kubernetes.
var Identities = []Identity{
	{User: "system:apiserver", Writes: []string{
		"configmaps", "endpoints", "endpointslices.discovery.k8s.io", "services", "roles.rbac.authorization.k8s.io", "rolebindings.rbac.authorization.k8s.io",
	}},
	{User: ControllerManager, Writes: []string{"secrets", "serviceaccounts"}},
	{User: "system:cloud-controller-manager"},
	{User: "system:kube-proxy"},
	{User: "system:kube-scheduler", Writes: []string{"persistentvolumeclaims", "resourceclaims.resource.k8s.io"}, Deletes: Pods},
	{User: NodePrefix, Writes: []string{"pods"}, Deletes: Pods},

	{User: AccountPrefix + "attachdetach-controller"},
	{User: AccountPrefix + "bootstrap-signer", Writes: []string{"configmaps"}},
	{User: AccountPrefix + "certificate-controller"},
	{User: AccountPrefix + "cloud-controller-manager"},
	{User: AccountPrefix + "cloud-node-controller"},
	{User: AccountPrefix + "clusterrole-aggregation-controller"},
	{User: AccountPrefix + "cronjob-controller", Writes: []string{"cronjobs.batch", "jobs.batch"}},
	{User: AccountPrefix + "daemon-set-controller", Writes: []string{"controllerrevisions.apps", "pods"}},
	{User: AccountPrefix + "deployment-controller", Writes: []string{"deployments.apps", "pods", "replicasets.apps"}},
	{User: AccountPrefix + "device-taint-eviction-controller", Deletes: Pods},
	{User: AccountPrefix + "disruption-controller"},
	{User: AccountPrefix + "endpoint-controller", Writes: []string{"endpoints"}},
	{User: AccountPrefix + "endpointslice-controller", Writes: []string{"endpointslices.discovery.k8s.io"}},
	{User: AccountPrefix + "endpointslicemirroring-controller", Writes: []string{"endpointslices.discovery.k8s.io"}},
	{User: AccountPrefix + "ephemeral-volume-controller", Writes: []string{"persistentvolumeclaims"}},
	{User: AccountPrefix + "expand-controller", Writes: []string{"persistentvolumeclaims"}},
	{User: AccountPrefix + "generic-garbage-collector", Deletes: Dependents},
	{User: AccountPrefix + "horizontal-pod-autoscaler"},
	{User: AccountPrefix + "job-controller", Writes: []string{"jobs.batch", "pods"}},
	{User: AccountPrefix + "kube-proxy"},
	{User: AccountPrefix + "legacy-service-account-token-cleaner", Writes: []string{"secrets"}},
	{User: AccountPrefix + "namespace-controller", Deletes: Dependents},
	{User: AccountPrefix + "node-controller", Deletes: Pods},
	{User: AccountPrefix + "persistent-volume-binder", Writes: []string{"persistentvolumeclaims", "pods"}},
	{User: AccountPrefix + "pod-garbage-collector", Deletes: Pods},
	{User: AccountPrefix + "pv-protection-controller"},
	{User: AccountPrefix + "pvc-protection-controller", Writes: []string{"persistentvolumeclaims"}},
	{User: AccountPrefix + "replicaset-controller", Writes: []string{"pods", "replicasets.apps"}},
	{User: AccountPrefix + "replication-controller", Writes: []string{"pods", "replicationcontrollers"}},
	{User: AccountPrefix + "resource-claim-controller", Writes: []string{"resourceclaims.resource.k8s.io"}},
	{User: AccountPrefix + "resourcequota-controller"},
	{User: AccountPrefix + "root-ca-cert-publisher", Writes: []string{"configmaps"}},
	{User: AccountPrefix + "route-controller"},
	{User: AccountPrefix + "selinux-warning-controller"},
	{User: AccountPrefix + "service-account-controller", Writes: []string{"serviceaccounts"}},
	{User: AccountPrefix + "service-cidrs-controller"},
	{User: AccountPrefix + "service-controller"},
	{User: AccountPrefix + "statefulset-controller", Writes: []string{"controllerrevisions.apps", "persistentvolumeclaims", "pods"}},
	{User: AccountPrefix + "token-cleaner"},
	{User: AccountPrefix + "ttl-after-finished-controller"},
	{User: AccountPrefix + "ttl-controller"},
	{User: AccountPrefix + "validatingadmissionpolicy-status-controller"},
	{User: AccountPrefix + "volumeattributesclass-protection-controller"},
}

// Users returns the names of the identities that pass a test. If there are any, ControllerManager is
// among them, since it may stand in for the others.
func Users(test func(Identity) bool) []string {
	var users []string
	for _, identity := range Identities {
		if test(identity) {
			users = append(users, identity.User)
		}
	}
	if len(users) > 0 && !slices.Contains(users, ControllerManager) {
		users = append(users, ControllerManager)
	}
	return users
}

// Templated holds the resources that the control plane makes from a user's template.
var Templated = []schema.GroupResource{
	{Resource: "pods"},
	{Resource: "persistentvolumeclaims"},
	{Group: "apps", Resource: "replicasets"},
	{Group: "batch", Resource: "jobs"},
	{Group: "resource.k8s.io", Resource: "resourceclaims"},
}

// Signals holds the resources by which components elect leaders, report and ask questions, whoever
// they are. A Resource of "*" is all in the group.
var Signals = []schema.GroupResource{
	{Resource: "events"},
	{Group: "events.k8s.io", Resource: "*"},
	{Group: "coordination.k8s.io", Resource: "*"},
	{Group: "authentication.k8s.io", Resource: "*"},
	{Group: "authorization.k8s.io", Resource: "*"},
}
