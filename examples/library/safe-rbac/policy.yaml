apiVersion: bylaw.dev/v1alpha1
kind: ClusterBylaw
metadata:
  name: safe-roles
spec:
  description: Roles name what they grant, and grant no way to gain more.
  action: Enforce
  match:
    kinds: [Role, ClusterRole]
  exclude:
  # The API server writes its own roles each time it starts. Only those who may write
  # ClusterRoles can borrow these labels.
  - kinds: [ClusterRole]
    objectSelector:
      matchLabels: {kubernetes.io/bootstrapping: rbac-defaults}
  - kinds: [ClusterRole]
    objectSelector:
      matchLabels: {app.kubernetes.io/name: bylaw}
  rules:
  - name: no-wildcard-resources
    field: rules[*].resources[*]
    require: self != '*'
    message: "* covers Secrets and every kind installed later; list the resources"
  - name: no-escalation
    field: rules[*].verbs[*]
    require: "!(self in ['*', 'bind', 'escalate', 'impersonate'])"
    message: "${self} can let its holder gain rights that nobody granted; list ordinary verbs"
---
apiVersion: bylaw.dev/v1alpha1
kind: ClusterBylaw
metadata:
  name: safe-bindings
spec:
  description: Nobody new is made cluster-admin, and nothing is granted to everyone.
  action: Enforce
  match:
    kinds: [RoleBinding, ClusterRoleBinding]
  exclude:
  - namespaces: [kube-public, kube-system]
  - kinds: [ClusterRoleBinding]
    objectSelector:
      matchLabels: {kubernetes.io/bootstrapping: rbac-defaults}
  # Both rules are on each subject, so an old binding can lose subjects and cannot gain any.
  rules:
  - name: no-cluster-admin
    field: subjects[*]
    require: object.roleRef.name != 'cluster-admin'
    message: "${self.name} must not be made cluster-admin; bind a narrower role"
  - name: not-everyone
    field: subjects[*].name
    require: "!(self in ['system:anonymous', 'system:unauthenticated', 'system:authenticated', 'system:serviceaccounts'])"
    message: "${self} is far too wide; name a team or a ServiceAccount"
