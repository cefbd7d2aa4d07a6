# What users gave the earlier release. stored.json.gz holds all that the cluster then had.
{apiVersion: v1, kind: Namespace, metadata: {name: acme}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: billing, labels: {security.attach.bylaw.dev/named: optional}}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: security}}
---
{apiVersion: hnc.x-k8s.io/v1alpha2, kind: HierarchyConfiguration, metadata: {namespace: billing, name: hierarchy}, spec: {parent: acme}}
---
{apiVersion: hnc.x-k8s.io/v1alpha2, kind: SubnamespaceAnchor, metadata: {namespace: acme, name: shop}}
---
{apiVersion: hnc.x-k8s.io/v1alpha2, kind: HNCConfiguration, metadata: {name: config}, spec: {resources: [{resource: secrets}]}}
---
{apiVersion: v1, kind: Secret, metadata: {namespace: acme, name: shared}, stringData: {greeting: hello}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: anchors}
rules: [{apiGroups: [hnc.x-k8s.io], resources: [subnamespaceanchors], verbs: [create, get]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {namespace: acme, name: tina}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: anchors}
subjects: [{kind: User, name: tina}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {namespace: security, name: tina}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: anchors}
subjects: [{kind: User, name: tina}]
---
apiVersion: v1
kind: ConfigMap
metadata: {namespace: security, name: settings, labels: {bylaw.dev/params: cluster}}
data: {registry: registry.example.com/, account: root}
---
apiVersion: bylaw.dev/v1alpha1
kind: ClusterBylaw
metadata: {name: registry}
spec:
  action: Enforce
  match: {kinds: [Pod]}
  exclude: [{namespaces: [bylaw-system]}]
  params: {configMap: {namespace: security, name: settings}}
  rules: [{name: approved, field: "containers[*].image", require: self.startsWith(params.registry)}]
  exceptions: [{name: scanner, match: {namespaces: [security]}, expires: "2999-01-01T00:00:00Z", reason: it pulls what it scans}]
---
apiVersion: bylaw.dev/v1alpha1
kind: ClusterBylaw
metadata: {name: accounts}
spec:
  action: Enforce
  match: {kinds: [ServiceAccount], namespaces: [acme]}
  params: {configMap: {namespace: security, name: settings, delivery: Reference}}
  rules: [{name: name, require: object.metadata.name != params.account}]
---
# Later releases reject the misspelt field.
apiVersion: bylaw.dev/v1alpha1
kind: ClusterBylaw
metadata: {name: host}
spec:
  action: Enforce
  match: {kinds: [Pod]}
  rules:
  - {name: network, require: "!has(object.spec.hostNetwrk)"}
  - {name: processes, field: spec.hostPID, enum: [false]}
---
apiVersion: bylaw.dev/v1alpha1
kind: Bylaw
metadata: {namespace: acme, name: owner}
spec:
  action: Enforce
  match: {kinds: [ConfigMap]}
  rules: [{name: named, field: data.owner, required: true}]
---
# This one is then broken by an edit, so only the controller's record has its rule.
apiVersion: bylaw.dev/v1alpha1
kind: Bylaw
metadata: {namespace: billing, name: edited}
spec:
  action: Enforce
  match: {kinds: [ConfigMap]}
  rules: [{name: no-cards, require: "!has(object.data) || !has(object.data.card)"}]
---
apiVersion: bylaw.dev/v1alpha1
kind: PolicyOffer
metadata: {namespace: security, name: named}
spec:
  policy:
    apiVersion: bylaw.dev/v1alpha1
    kind: Bylaw
    spec: {action: Enforce, match: {kinds: [ServiceAccount]}, rules: [{name: no-guests, require: "object.metadata.name != 'guest'"}]}
  to: {subtrees: [acme]}
---
# It names a subnamespace, which must keep its consent.
apiVersion: bylaw.dev/v1alpha1
kind: PolicyOffer
metadata: {namespace: security, name: sso}
spec:
  policy: {apiVersion: auth.example.com/v1, kind: AuthPolicy, spec: {issuer: "https://login.example.com"}}
  to: {kinds: [HTTPRoute], namespaces: [shop]}
---
# The vendor rejects its policy, and so it is closed.
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {namespace: shop, name: web, labels: {security.attach.bylaw.dev/sso: critical}}
spec:
  rules: [{backendRefs: [{name: web, port: 80}]}]
