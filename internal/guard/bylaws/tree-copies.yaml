# Controllers hand labels on, as from a Service to its Endpoints, so the label alone does not make
# a copy. The controller holds the verb "propagate" on the resources where it does.
apiVersion: bylaw.dev/v1alpha1
kind: ClusterBylaw
metadata: {name: tree-copy}
spec:
  action: Enforce
  existing: Deny
  podControllers: None
  match:
    resources: ["*/*/*", "*/*/*/status"]
    operations: [CREATE, UPDATE, DELETE]
    objectSelector:
      matchExpressions: [{key: hnc.x-k8s.io/inherited-from, operator: Exists}]
    conditions:
    - request.userInfo.username != params.controller
    - >-
      request.resource.group == 'rbac.authorization.k8s.io' && request.resource.resource in ['roles', 'rolebindings'] ||
      authorizer.serviceAccount(params.account['namespace'], params.account.name)
      .group(request.resource.group).resource(request.resource.resource).check('propagate').allowed()
  exclude:
  - operations: [UPDATE, DELETE]
    conditions:
    - >-
      has(namespaceObject.metadata.deletionTimestamp) ||
      request.namespace in params.excluded || !request.namespace.matches(params.included)
  variables:
  - {name: source, expression: "oldObject == null ? optional.none() : oldObject.metadata.?labels[?'hnc.x-k8s.io/inherited-from']"}
  rules:
  - name: label
    when: request.operation != 'DELETE'
    require: object.metadata.?labels[?'hnc.x-k8s.io/inherited-from'] == variables.source
    message: only the controller sets, changes or removes the label hnc.x-k8s.io/inherited-from
  # Other controllers may write the status, and add the finalizers that go with it.
  - name: edit
    when: request.operation == 'UPDATE' && request.?subResource.orValue('') == '' && variables.source.hasValue()
    require: >-
      object.all(key, key in ['metadata', 'status'] || key in oldObject && object[key] == oldObject[key]) &&
      oldObject.all(key, key == 'status' || key in object) &&
      ['labels', 'annotations', 'ownerReferences'].all(key, object.metadata[?key] == oldObject.metadata[?key]) &&
      (request.resource.group != 'rbac.authorization.k8s.io' || object.metadata.?finalizers == oldObject.metadata.?finalizers)
    message: this object is inherited; change its source, in the namespace ${variables.source.value()}
  - name: delete
    require: request.operation != 'DELETE'
    message: this object is inherited; delete or annotate its source, in the namespace ${variables.source.value()}
