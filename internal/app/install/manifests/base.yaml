apiVersion: v1
kind: Namespace
metadata:
  name: bylaw-system
  labels: {pod-security.kubernetes.io/enforce: restricted}
---
apiVersion: v1
kind: ServiceAccount
metadata: {namespace: bylaw-system, name: bylaw}
---
# Leader election, the installation's settings, and the dry run that proves what a server has loaded.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {namespace: bylaw-system, name: bylaw}
rules:
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update]}
- {apiGroups: [""], resources: [configmaps], resourceNames: [bylaw-settings], verbs: [get]}
# The namespace's Pod Security label, which Helm cannot set.
- {apiGroups: [""], resources: [namespaces], resourceNames: [bylaw-system], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {namespace: bylaw-system, name: bylaw}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: bylaw}
subjects: [{kind: ServiceAccount, namespace: bylaw-system, name: bylaw}]
---
# What every feature needs.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: bylaw}
rules:
- {apiGroups: ["", events.k8s.io], resources: [events], verbs: [create, patch]}
- {apiGroups: [""], resources: [namespaces], verbs: [get, list, watch]}
- {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [get, list, watch]}
- {apiGroups: [discovery.k8s.io], resources: [endpointslices], resourceNames: [kubernetes], verbs: [get]}
# Under Helm this role owns the guards, which therefore go with it.
- {apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles], resourceNames: [bylaw], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: bylaw}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: bylaw}
subjects: [{kind: ServiceAccount, namespace: bylaw-system, name: bylaw}]
