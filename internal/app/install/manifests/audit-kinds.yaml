# The controller sets the rules of this role to the kinds that bylaws match. A guard keeps Secrets out of it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: bylaw-audit-kinds}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: bylaw-audit-kinds}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: bylaw-audit-kinds}
subjects: [{kind: ServiceAccount, namespace: bylaw-system, name: bylaw}]
