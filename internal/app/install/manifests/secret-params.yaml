# Kubernetes lets a policy take a Secret as parameters only from a writer who may get that Secret.
# The controller asks only for the metadata of those that ClusterBylaws name.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: bylaw-secret-params}
rules:
- {apiGroups: [""], resources: [secrets], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: bylaw-secret-params}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: bylaw-secret-params}
subjects: [{kind: ServiceAccount, namespace: bylaw-system, name: bylaw}]
