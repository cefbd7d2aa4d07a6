apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: bylaw-generate}
rules:
- {apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles], resourceNames: [bylaw-generate-kinds], verbs: [get, update, escalate]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: bylaw-generate}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: bylaw-generate}
subjects: [{kind: ServiceAccount, namespace: bylaw-system, name: bylaw}]
---
# The controller sets the rules of this role to the kinds that bylaws watch, copy and generate.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: bylaw-generate-kinds}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: bylaw-generate-kinds}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: bylaw-generate-kinds}
subjects: [{kind: ServiceAccount, namespace: bylaw-system, name: bylaw}]
---
# The record of what each bylaw has generated.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {namespace: bylaw-system, name: bylaw-generate}
rules:
- {apiGroups: [""], resources: [configmaps], verbs: [create, patch, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {namespace: bylaw-system, name: bylaw-generate}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: bylaw-generate}
subjects: [{kind: ServiceAccount, namespace: bylaw-system, name: bylaw}]
