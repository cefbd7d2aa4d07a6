# Rights on a vendor's policy kind, or on a further kind of target, come from a role that an
# administrator adds. The status of an offer gives the command.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: bylaw-attach}
rules:
- {apiGroups: [bylaw.dev], resources: [policyoffers], verbs: [get, list, watch]}
- {apiGroups: [bylaw.dev], resources: [policyoffers/status], verbs: [update]}
# Closing and reopening.
- {apiGroups: [gateway.networking.k8s.io], resources: [httproutes, grpcroutes], verbs: [get, list, watch, update]}
# The other targets, of which the controller asks only for the metadata.
- {apiGroups: [gateway.networking.k8s.io], resources: [tlsroutes, tcproutes, udproutes, gateways, listenersets], verbs: [list, watch]}
- {apiGroups: [""], resources: [services], verbs: [list, watch]}
- {apiGroups: [apps], resources: [deployments, statefulsets, daemonsets], verbs: [list, watch]}
- {apiGroups: [batch], resources: [cronjobs, jobs], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: bylaw-attach}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: bylaw-attach}
subjects: [{kind: ServiceAccount, namespace: bylaw-system, name: bylaw}]
---
# A namespace's admins publish its offers. A guard asks whether they may create what they offer.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bylaw-offers-admin
  labels: {rbac.authorization.k8s.io/aggregate-to-admin: "true"}
rules:
- {apiGroups: [bylaw.dev], resources: [policyoffers], verbs: [create, update, patch, delete, deletecollection]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bylaw-offers-view
  labels: {rbac.authorization.k8s.io/aggregate-to-view: "true"}
rules:
- {apiGroups: [bylaw.dev], resources: [policyoffers], verbs: [get, list, watch]}
