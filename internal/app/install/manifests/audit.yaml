apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: bylaw-audit}
rules:
- {apiGroups: [openreports.io], resources: [reports, clusterreports], verbs: [list, watch, create, patch, delete]}
- {apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles], resourceNames: [bylaw-audit-kinds], verbs: [get, update, escalate]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: bylaw-audit}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: bylaw-audit}
subjects: [{kind: ServiceAccount, namespace: bylaw-system, name: bylaw}]
---
# Whoever may view a namespace, and so its events, may read its reports.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bylaw-reports-view
  labels: {rbac.authorization.k8s.io/aggregate-to-view: "true"}
rules:
- {apiGroups: [openreports.io], resources: [reports], verbs: [get, list, watch]}
