# Whoever can change an index decides the verdicts of the bylaws that read it.
apiVersion: bylaw.dev/v1alpha1
kind: ClusterBylaw
metadata: {name: index}
spec:
  action: Enforce
  existing: Deny
  match:
    kinds: [ConfigMap]
    operations: [CREATE, UPDATE, DELETE]
    namespaces: [bylaw-system]
    objectSelector:
      matchLabels: {bylaw.dev/part: indexes}
  exclude:
  - operations: [DELETE]
    conditions: ["namespaceObject.metadata.?deletionTimestamp.hasValue()"]
  rules:
  - name: only-the-controller
    require: request.userInfo.username == params.controller
    message: the controller keeps this index, and deletes it when no ClusterBylaw reads it any more
