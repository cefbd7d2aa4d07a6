# The marks count only on the object that they name, since controllers and people pass labels and annotations on.
# Whoever may change the bylaw may change its objects too. The controller then restores them.
apiVersion: bylaw.dev/v1alpha1
kind: ClusterBylaw
metadata: {name: generated}
spec:
  action: Enforce
  existing: Deny
  podControllers: None
  match:
    resources: ["*/*/*", "*/*/*/status"]
    operations: [CREATE, UPDATE, DELETE]
    objectSelector:
      matchExpressions: [{key: bylaw.dev/generated, operator: Exists}]
    conditions:
    - request.userInfo.username != params.controller
    - "!authorizer.group('bylaw.dev').resource('clusterbylaws').check('update').allowed()"
  variables:
  # Each is [state, origin], or empty for an object without marks of its own.
  - name: marks
    expression: >-
      [oldObject, object].map(o, o != null && o.metadata.?labels[?'bylaw.dev/generated'].hasValue() &&
        o.metadata.?annotations[?'bylaw.dev/generated-as'].orValue('') == request.kind.kind + '/' + o.metadata.?namespace.orValue('') + '/' + o.metadata.?name.orValue('')
        ? [string(o.metadata.labels['bylaw.dev/generated']), string(o.metadata.annotations[?'bylaw.dev/generated-by'].orValue(''))] : [])
  - name: guarded
    expression: >-
      size(variables.marks[0]) > 0 && variables.marks[0][0] == 'synced' &&
      !(request.userInfo.username in params.controlPlane || request.userInfo.username.startsWith(params.node)) &&
      !(namespaceObject != null && has(namespaceObject.metadata.deletionTimestamp))
  - {name: bylaw, expression: "variables.marks[0][1].split('\"')[3]"}
  rules:
  - name: marks
    require: size(variables.marks[1]) == 0 || variables.marks[1] == variables.marks[0]
    message: only the controller marks an object as generated; leave out the label bylaw.dev/generated
  # Other controllers may write the status, and add the finalizers that go with it.
  - name: edit
    when: request.operation == 'UPDATE' && variables.guarded
    require: >-
      object.all(key, key in ['metadata', 'status'] || key in oldObject && object[key] == oldObject[key]) &&
      oldObject.all(key, key == 'status' || key in object) &&
      ['labels', 'annotations', 'ownerReferences'].all(key, object.metadata[?key] == oldObject.metadata[?key])
    message: the ClusterBylaw ${variables.bylaw} generates this object and keeps it in sync; ask its owner for a change or an exception
  - name: delete
    when: request.operation == 'DELETE'
    require: "!variables.guarded"
    message: the ClusterBylaw ${variables.bylaw} generates this object and keeps it in sync; ask its owner for a change or an exception
