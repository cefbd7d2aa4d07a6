# To approve an exception is to change the bylaw, so it takes the same right. Anyone may withdraw an approval.
apiVersion: bylaw.dev/v1alpha1
kind: ClusterBylaw
metadata: {name: exception}
spec:
  action: Enforce
  existing: Deny
  match:
    resources: [bylaw.dev/bylawexceptions]
    conditions: ["has(object.approval) && (oldObject == null || oldObject.?approval != object.?approval)"]
  variables:
  - {name: bylaw, expression: "object.spec.bylaw.split('/')"}
  rules:
  - name: approval
    require: >-
      (size(variables.bylaw) == 1 ? authorizer.group('bylaw.dev').resource('clusterbylaws')
        : authorizer.group('bylaw.dev').resource('bylaws').namespace(variables.bylaw[0]))
      .name(variables.bylaw[size(variables.bylaw) - 1]).check('update').allowed()
    message: only someone who may update the bylaw can approve an exception to it
