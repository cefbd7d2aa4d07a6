# Kyverno's settings leave out the namespace tools, and count only the exceptions in kyverno.
apiVersion: apps/v1
kind: Deployment
metadata: {namespace: kyverno, name: admission, labels: {app.kubernetes.io/component: admission-controller}}
spec:
  selector: {matchLabels: {app: admission}}
  template:
    metadata: {labels: {app: admission}}
    spec: {containers: [{name: kyverno, image: "kyverno:1", args: [--enablePolicyException=true, --exceptionNamespace=kyverno]}]}
---
{apiVersion: v1, kind: ConfigMap, metadata: {namespace: kyverno, name: kyverno}, data: {resourceFilters: "[*/*,tools,*] [*/*,kyverno,*]"}}
---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: tags}
spec:
  rules:
  - name: no-latest
    match: {any: [{resources: {kinds: [Pod]}}]}
    validate: {failureAction: Enforce, message: pin the tag, pattern: {spec: {containers: [{image: "!*:latest"}]}}}
---
apiVersion: kyverno.io/v2
kind: PolicyException
metadata: {namespace: kyverno, name: legacy}
spec:
  exceptions: [{policyName: tags, ruleNames: [no-latest]}]
  match: {any: [{resources: {kinds: [Pod], namespaces: [shop], names: [legacy]}}]}
---
apiVersion: kyverno.io/v2
kind: PolicyException
metadata: {namespace: shop, name: ignored-by-kyverno}
spec:
  exceptions: [{policyName: tags, ruleNames: [no-latest]}]
  match: {any: [{resources: {kinds: [Pod], namespaces: [shop]}}]}
---
# The webhook is never called: it has no rules. Gatekeeper's audit ignores its selector.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: gatekeeper}
webhooks:
- name: validation.gatekeeper.sh
  admissionReviewVersions: [v1]
  sideEffects: None
  clientConfig: {service: {namespace: gatekeeper-system, name: webhook}}
  namespaceSelector: {matchExpressions: [{key: admission.gatekeeper.sh/ignore, operator: DoesNotExist}]}
---
apiVersion: templates.gatekeeper.sh/v1
kind: ConstraintTemplate
metadata: {name: teamlabel}
spec:
  crd: {spec: {names: {kind: TeamLabel}}}
  targets:
  - target: admission.k8s.gatekeeper.sh
    rego: |
      package teamlabel
      violation[{"msg": "name a team"}] { not input.review.object.metadata.labels.team }
---
apiVersion: constraints.gatekeeper.sh/v1beta1
kind: TeamLabel
metadata: {name: teams}
spec: {match: {kinds: [{apiGroups: [""], kinds: [Pod]}]}}
---
{apiVersion: v1, kind: Pod, metadata: {namespace: shop, name: good, labels: {team: a}}, spec: {containers: [{name: a, image: "a:1"}]}}
---
{apiVersion: v1, kind: Pod, metadata: {namespace: shop, name: bad}, spec: {containers: [{name: a, image: "a:latest"}]}}
---
{apiVersion: v1, kind: Pod, metadata: {namespace: shop, name: legacy, labels: {team: a}}, spec: {containers: [{name: a, image: "a:latest"}]}}
---
{apiVersion: v1, kind: Pod, metadata: {namespace: tools, name: exempt}, spec: {containers: [{name: a, image: "a:latest"}]}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: reader}
rules: [{apiGroups: ["*"], resources: ["*"], verbs: [get, list]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: reader}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: reader}
subjects: [{kind: User, name: reader}]
