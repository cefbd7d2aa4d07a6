# The other kinds, leaving out every field with a default.
apiVersion: v1
kind: Namespace
metadata: {name: plain, labels: {kubernetes.io/metadata.name: forged}}
---
apiVersion: v1
kind: Secret
metadata: {name: plain}
data: {a: YQ==, b: Yg==}
stringData: {b: other, c: text}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: plain}
data: {}
binaryData: {a: YQ==}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: plain}
secrets: [{name: a, namespace: b}]
---
apiVersion: v1
kind: LimitRange
metadata: {name: plain}
spec:
  limits:
  - {type: Container, max: {cpu: 2}, min: {memory: 1Mi}}
  - {type: Pod, max: {cpu: 4}}
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: plain}
spec: {hard: {cpu: 0.5}}
status: {used: {cpu: 1}}
---
apiVersion: v1
kind: Node
metadata: {name: plain}
status: {capacity: {cpu: 2}}
---
apiVersion: v1
kind: Event
metadata: {name: plain}
involvedObject: {kind: Pod, namespace: default, name: a}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: plain}
rules: []
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: plain}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: plain}
subjects: [{kind: User, name: a}, {kind: Group, name: a}, {kind: ServiceAccount, name: a, namespace: a}]
roleRef: {kind: ClusterRole, name: view}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: plain}
subjects: [{kind: User, name: a}, {kind: Group, name: a}, {kind: ServiceAccount, name: a, namespace: a}]
roleRef: {kind: ClusterRole, name: view}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: plain}
value: 1
---
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata: {name: plain}
handler: a
overhead: {podFixed: {cpu: 0.25}}
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata: {name: plain}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: plain}
webhooks:
- name: hook.example.com
  admissionReviewVersions: [v1]
  sideEffects: None
  clientConfig: {service: {namespace: a, name: a}}
  rules: [{apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: plain}
webhooks:
- name: hook.example.com
  admissionReviewVersions: [v1]
  sideEffects: None
  clientConfig: {service: {namespace: a, name: a}}
  rules: [{apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: plain}
spec:
  matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}]}
  validations: [{expression: "true"}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: plain}
spec: {policyName: a, validationActions: [Deny], matchResources: {}}
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata: {name: plain}
spec: {priorityLevelConfiguration: {name: a}}
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: PriorityLevelConfiguration
metadata: {name: plain}
spec: {type: Limited, limited: {limitResponse: {type: Queue, queuing: {}}}}
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: PriorityLevelConfiguration
metadata: {name: free}
spec: {type: Limited, limited: {limitResponse: {type: Reject}}}
---
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata: {name: plain}
spec: {}
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaim
metadata: {name: plain}
spec: {devices: {requests: [{name: a, exactly: {deviceClassName: a}}]}}
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata: {name: plain}
spec: {spec: {devices: {requests: [{name: a, firstAvailable: [{name: b, deviceClassName: a}]}]}}}
---
apiVersion: resource.k8s.io/v1
kind: ResourceSlice
metadata: {name: plain}
spec: {driver: gpu.example.com, nodeName: a, pool: {name: a, generation: 1, resourceSliceCount: 1}, devices: [{name: a}]}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1.metrics.example.com}
spec: {group: metrics.example.com, version: v1, groupPriorityMinimum: 1, versionPriority: 1, service: {namespace: a, name: a}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: notes.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Note, plural: notes}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
