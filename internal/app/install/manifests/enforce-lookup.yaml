# The indexes behind lookups.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {namespace: bylaw-system, name: bylaw-lookup}
rules:
- {apiGroups: [""], resources: [configmaps], verbs: [create, update, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {namespace: bylaw-system, name: bylaw-lookup}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: bylaw-lookup}
subjects: [{kind: ServiceAccount, namespace: bylaw-system, name: bylaw}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: bylaw-lookup}
rules:
- {apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles], resourceNames: [bylaw-lookup-kinds], verbs: [get, update, escalate]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: bylaw-lookup}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: bylaw-lookup}
subjects: [{kind: ServiceAccount, namespace: bylaw-system, name: bylaw}]
---
# The controller sets the rules of this role to the kinds that ClusterBylaws look up.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: bylaw-lookup-kinds}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: bylaw-lookup-kinds}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: bylaw-lookup-kinds}
subjects: [{kind: ServiceAccount, namespace: bylaw-system, name: bylaw}]
