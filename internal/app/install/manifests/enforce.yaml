apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: bylaw-enforce}
rules:
- {apiGroups: [bylaw.dev], resources: [bylawexceptions, bylaws, clusterbylaws], verbs: [get, list, watch]}
- {apiGroups: [bylaw.dev], resources: [bylaws/status, clusterbylaws/status], verbs: [patch]}
- apiGroups: [admissionregistration.k8s.io]
  resources: [validatingadmissionpolicies, validatingadmissionpolicybindings, mutatingadmissionpolicies, mutatingadmissionpolicybindings]
  verbs: [get, list, watch, create, patch, delete]
# RBAC cannot select by label. The controller asks only for ConfigMaps with bylaw.dev/params.
- {apiGroups: [""], resources: [configmaps], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: bylaw-enforce}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: bylaw-enforce}
subjects: [{kind: ServiceAccount, namespace: bylaw-system, name: bylaw}]
---
# The last good version of each bylaw, and the nonce that proves parameters fresh.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {namespace: bylaw-system, name: bylaw-enforce}
rules:
- {apiGroups: [apps], resources: [controllerrevisions], verbs: [list, create, delete]}
- {apiGroups: [""], resources: [configmaps], resourceNames: [bylaw-sentinel], verbs: [create, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {namespace: bylaw-system, name: bylaw-enforce}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: bylaw-enforce}
subjects: [{kind: ServiceAccount, namespace: bylaw-system, name: bylaw}]
---
# A namespace's admins write its Bylaws. Its editors do not, since they are the ones governed.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bylaw-bylaws-admin
  labels: {rbac.authorization.k8s.io/aggregate-to-admin: "true"}
rules:
- {apiGroups: [bylaw.dev], resources: [bylaws], verbs: [create, update, patch, delete, deletecollection]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bylaw-bylaws-view
  labels: {rbac.authorization.k8s.io/aggregate-to-view: "true"}
rules:
- {apiGroups: [bylaw.dev], resources: [bylawexceptions, bylaws], verbs: [get, list, watch]}
---
# Editors may ask for an exception. A guard keeps them from approving one.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bylaw-exceptions-edit
  labels: {rbac.authorization.k8s.io/aggregate-to-edit: "true"}
rules:
- {apiGroups: [bylaw.dev], resources: [bylawexceptions], verbs: [create, update, patch, delete, deletecollection]}
