# Whoever can change a bylaw's parameters can change the bylaw, so it takes the same right.
apiVersion: bylaw.dev/v1alpha1
kind: ClusterBylaw
metadata: {name: params}
spec:
  action: Enforce
  existing: Deny
  match:
    kinds: [ConfigMap, Secret]
    operations: [CREATE, UPDATE, DELETE]
    objectSelector:
      matchExpressions: [{key: bylaw.dev/params, operator: Exists}]
  exclude:
  - conditions: ["request.userInfo.username == params.controller"]
  - operations: [DELETE]
    conditions:
    - >-
      namespaceObject.metadata.?deletionTimestamp.hasValue() ||
      request.userInfo.username == 'system:serviceaccount:kube-system:generic-garbage-collector'
  variables:
  - name: before
    expression: "oldObject == null ? '' : string(oldObject.metadata.?labels[?'bylaw.dev/params'].orValue(''))"
  - name: after
    expression: "object == null ? '' : string(object.metadata.?labels[?'bylaw.dev/params'].orValue(''))"
  rules:
  - name: scope
    when: object != null && object.metadata.?labels[?'bylaw.dev/params'].hasValue()
    require: variables.after in ['cluster', 'namespace']
    message: the label bylaw.dev/params is cluster, for ClusterBylaws, or namespace, for the Bylaws beside it
  - name: cluster
    when: "'cluster' in [variables.before, variables.after]"
    require: authorizer.group('bylaw.dev').resource('clusterbylaws').check('update').allowed()
    message: parameters with the label bylaw.dev/params=cluster are only for those who may update ClusterBylaws
  - name: namespace
    when: "'namespace' in [variables.before, variables.after]"
    require: authorizer.group('bylaw.dev').resource('bylaws').namespace(request.namespace).check('update').allowed()
    message: parameters with the label bylaw.dev/params=namespace are only for those who may update Bylaws in this namespace
---
# Messages can quote a ConfigMap, and verdicts can give away a Secret.
apiVersion: bylaw.dev/v1alpha1
kind: ClusterBylaw
metadata: {name: params-reference}
spec:
  action: Enforce
  existing: Deny
  match:
    resources: [bylaw.dev/bylaws, bylaw.dev/clusterbylaws]
  exclude:
  - conditions: ["oldObject != null && oldObject.spec == object.spec"]
  variables:
  - {name: home, expression: "object.metadata.?namespace.orValue('')"}
  rules:
  - name: config-map
    field: spec.params.configMap
    require: >-
      authorizer.group('').resource('configmaps')
      .namespace(self.?namespace.orValue('') == '' ? variables.home : self.namespace).name(self.name).check('get').allowed()
    message: a bylaw may refer only to what its author may read, and you may not get the ConfigMap in spec.params
  - name: secret
    field: spec.params.secret
    require: authorizer.group('').resource('secrets').namespace(self.namespace).name(self.name).check('get').allowed()
    message: a bylaw may refer only to what its author may read, and you may not get the Secret in spec.params
