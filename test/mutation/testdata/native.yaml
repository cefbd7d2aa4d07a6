- name: a MutatingAdmissionPolicy with both types of patch and a parameter
  policy: |
    apiVersion: admissionregistration.k8s.io/v1beta1
    kind: MutatingAdmissionPolicy
    metadata: {name: sidecar}
    spec:
      reinvocationPolicy: IfNeeded
      paramKind: {apiVersion: example.com/v1, kind: Widget}
      matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]}
      matchConditions: [{name: lacks-it, expression: '!object.spec.containers.exists(c, c.name == "proxy")'}]
      mutations:
      - patchType: ApplyConfiguration
        applyConfiguration: {expression: 'Object{spec: Object.spec{containers: [Object.spec.containers{name: "proxy", image: params.spec.image}]}}'}
      - patchType: JSONPatch
        jsonPatch:
          expression: >
            [JSONPatch{op: "add", path: "/spec/volumes", value: [Object.spec.volumes{name: "v", emptyDir: Object.spec.volumes.emptyDir{}}]},
             JSONPatch{op: "add", path: "/spec/nodeSelector", value: {}},
             JSONPatch{op: "copy", from: "/metadata/name", path: "/spec/nodeSelector/" + jsonpatch.escapeKey("a.io/b")}]
      - patchType: JSONPatch
        jsonPatch: {expression: '[JSONPatch{op: "test", path: "/metadata/name", value: "other"}, JSONPatch{op: "remove", path: "/spec/volumes"}]'}
    ---
    apiVersion: admissionregistration.k8s.io/v1beta1
    kind: MutatingAdmissionPolicyBinding
    metadata: {name: sidecar}
    spec: {policyName: sidecar, paramRef: {name: proxy, namespace: default}}
    ---
    {apiVersion: example.com/v1, kind: Widget, metadata: {name: proxy, namespace: default}, spec: {image: "p:1"}}
  patch:
  - add spec.containers[2] {"image":"p:1","name":"proxy"}
  - add spec.nodeSelector {"a.io/b":"web"}
  - add spec.volumes [{"emptyDir":{},"name":"v"}]
