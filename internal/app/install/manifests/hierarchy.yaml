apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: bylaw-hierarchy}
rules:
- {apiGroups: [""], resources: [namespaces], verbs: [get, list, watch, create, update, patch, delete]}
- {apiGroups: [hnc.x-k8s.io], resources: [subnamespaceanchors], verbs: [get, list, watch, patch, delete]}
- {apiGroups: [hnc.x-k8s.io], resources: [hierarchyconfigurations, hncconfigurations], verbs: [get, list, watch, create, patch]}
- {apiGroups: [hnc.x-k8s.io], resources: [subnamespaceanchors/status, hierarchyconfigurations/status, hncconfigurations/status], verbs: [patch]}
# Each subnamespace that has children of its own gets a binding of the guard tree-cascade.
- {apiGroups: [admissionregistration.k8s.io], resources: [validatingadmissionpolicybindings], verbs: [get, list, watch, create, update, delete]}
# Copying any Role or RoleBinding takes bind and escalate, which amount to all rights in the cluster.
- apiGroups: [rbac.authorization.k8s.io]
  resources: [roles, clusterroles]
  verbs: [get, list, watch, create, update, delete, bind, escalate]
- apiGroups: [rbac.authorization.k8s.io]
  resources: [rolebindings, clusterrolebindings]
  verbs: [get, list, watch, create, update, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: bylaw-hierarchy}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: bylaw-hierarchy}
subjects: [{kind: ServiceAccount, namespace: bylaw-system, name: bylaw}]
---
# The controller keeps this binding's role, which covers just the resources in the HNCConfiguration.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: bylaw-hierarchy-resources}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: bylaw-hierarchy-resources}
subjects: [{kind: ServiceAccount, namespace: bylaw-system, name: bylaw}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bylaw-tree-admin
  labels: {rbac.authorization.k8s.io/aggregate-to-admin: "true"}
rules:
- {apiGroups: [hnc.x-k8s.io], resources: [hierarchyconfigurations], verbs: [create, update, patch, delete, deletecollection]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bylaw-tree-edit
  labels: {rbac.authorization.k8s.io/aggregate-to-edit: "true"}
rules:
- {apiGroups: [hnc.x-k8s.io], resources: [subnamespaceanchors], verbs: [create, update, patch, delete, deletecollection]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bylaw-tree-view
  labels: {rbac.authorization.k8s.io/aggregate-to-view: "true"}
rules:
- {apiGroups: [hnc.x-k8s.io], resources: [subnamespaceanchors, hierarchyconfigurations, hncconfigurations], verbs: [get, list, watch]}
