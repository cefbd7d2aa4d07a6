apiVersion: bylaw.dev/v1alpha1
kind: ClusterBylaw
metadata: {name: tree-anchor}
spec:
  action: Enforce
  existing: Deny
  match:
    resources: [hnc.x-k8s.io/v1alpha2/subnamespaceanchors, hnc.x-k8s.io/v1alpha2/subnamespaceanchors/status]
    operations: [CREATE, UPDATE, DELETE]
  exclude:
  - conditions: ["request.userInfo.username == params.controller"]
  variables:
  - {name: labels, expression: "namespaceObject.metadata.?labels.orValue({})"}
  - {name: byTenant, expression: "request.operation == 'CREATE' && !authorizer.group('').resource('namespaces').check('create').allowed()"}
  rules:
  - name: name
    when: request.operation == 'CREATE'
    require: object.metadata.name.matches('^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$')
    message: the name of an anchor is that of its namespace, so it has no dots and at most 63 characters
  - name: included
    when: request.operation == 'CREATE'
    require: "[request.namespace, string(object.metadata.name)].all(name, !(name in params.excluded) && name.matches(params.included))"
    message: >-
      the namespace ${request.namespace in params.excluded || !request.namespace.matches(params.included) ? request.namespace : object.metadata.name}
      is excluded from trees
  - name: taken
    when: request.operation == 'CREATE'
    require: >-
      object.metadata.name != request.namespace &&
      !(object.metadata.name + '.tree.hnc.x-k8s.io/depth' in variables.labels)
    message: ${object.metadata.name} is the name of this namespace, or of one above it
  - name: self-service
    when: variables.byTenant
    require: >-
      params.selfService.everywhere || variables.labels[?'tree.bylaw.dev/self-service'].orValue('') == 'true' ||
      namespaceObject.metadata.?annotations[?'tree.bylaw.dev/self-service-by'].orValue('') == 'ancestor'
    message: >-
      ${request.namespace} is not open for subnamespaces; someone who may create namespaces can open it with
      `bylaw tree open ${request.namespace}`
  - name: system-name
    when: variables.byTenant
    require: "!object.metadata.name.matches(params.selfService.systemNames)"
    message: >-
      ${object.metadata.name} is a name for the namespaces of Kubernetes and its add-ons; choose another name,
      or ask someone who may create namespaces
  - name: depth
    when: variables.byTenant
    require: size(variables.labels.filter(key, key.endsWith('.tree.hnc.x-k8s.io/depth'))) <= params.selfService.maxDepth
    message: a subnamespace may have at most ${params.selfService.maxDepth} ancestors; create it further up
  # An anchor that is not Ok makes its namespace, so the status is not for the owners of the parent.
  - name: status
    when: request.?subResource.orValue('') == 'status'
    require: authorizer.group('hnc.x-k8s.io').resource('subnamespaceanchors').subresource('status').check('update').allowed()
    message: only the controller writes the status of an anchor
  - name: children
    when: >-
      request.operation == 'DELETE' && !has(oldObject.metadata.deletionTimestamp) && !has(namespaceObject.metadata.deletionTimestamp)
    # The bindings of tree-cascade go by name, and a request to delete a collection has none.
    require: >-
      oldObject.?status.?deletionBlocked.orValue('') == '' ||
      oldObject.status.?awaitsCascade.orValue(false) && request.?name.orValue('') != ''
    message: ${oldObject.metadata.name} cannot be deleted, because ${oldObject.status.deletionBlocked}
---
# This reads allowCascadingDeletion itself, through a binding that the controller keeps for each subnamespace
# with children. A server may need half a minute after its start to find a parameter's CRD, hence Ignore.
# A deletion that passes then takes no namespace along.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: bylaw-guard-tree-cascade
  labels: {app.kubernetes.io/managed-by: bylaw}
spec:
  failurePolicy: Ignore
  paramKind: {apiVersion: hnc.x-k8s.io/v1alpha2, kind: HierarchyConfiguration}
  matchConstraints:
    resourceRules:
    - {apiGroups: [hnc.x-k8s.io], apiVersions: [v1alpha2], resources: [subnamespaceanchors], operations: [DELETE]}
  matchConditions:
  - {name: unless-allowed, expression: "params != null && !params.?spec.?allowCascadingDeletion.orValue(false)"}
  - name: unless-controller
    expression: request.userInfo.username != 'system:serviceaccount:bylaw-system:bylaw' || request.?dryRun.orValue(false)
  validations:
  - expression: >-
      oldObject.?status.?deletionBlocked.orValue('') == '' ||
      has(oldObject.metadata.deletionTimestamp) || has(namespaceObject.metadata.deletionTimestamp)
    message: "tree-anchor/children: it has subnamespaces"
    messageExpression: "'tree-anchor/children: ' + oldObject.metadata.name + ' cannot be deleted, because ' + oldObject.status.deletionBlocked"
---
# This one has no parameter, and so refuses nothing. It keeps the policy while no subnamespace has children.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: bylaw-guard-tree-cascade
  labels: {app.kubernetes.io/managed-by: bylaw}
spec: {policyName: bylaw-guard-tree-cascade, validationActions: [Deny]}
---
# A move changes which bylaws govern a namespace, and whose roles and Secrets it inherits.
apiVersion: bylaw.dev/v1alpha1
kind: ClusterBylaw
metadata: {name: tree-move}
spec:
  action: Enforce
  existing: Deny
  match:
    resources: [hnc.x-k8s.io/v1alpha2/hierarchyconfigurations]
    operations: [CREATE, UPDATE, DELETE]
  exclude:
  - conditions: ["request.userInfo.username == params.controller"]
  - operations: [DELETE]
    conditions: ["has(namespaceObject.metadata.deletionTimestamp) || oldObject.metadata.name != 'hierarchy'"]
  variables:
  - {name: from, expression: "oldObject == null ? '' : string(oldObject.?spec.?parent.orValue(''))"}
  - {name: to, expression: "object == null ? '' : string(object.?spec.?parent.orValue(''))"}
  - {name: labels, expression: "namespaceObject.metadata.?labels.orValue({})"}
  - {name: annotations, expression: "namespaceObject.metadata.?annotations.orValue({})"}
  - {name: subnamespaceOf, expression: "string(variables.annotations[?'hnc.x-k8s.io/subnamespace-of'].orValue(''))"}
  # Writing down the parent that a subnamespace has anyway moves nothing.
  - {name: moves, expression: "variables.from != variables.to && (variables.to == '' || variables.to != variables.subnamespaceOf)"}
  - {name: joins, expression: "variables.moves && variables.to != ''"}
  - name: lineage
    expression: variables.labels.filter(key, key.endsWith('.tree.hnc.x-k8s.io/depth') && variables.labels[key].matches('^[0-9]{1,9}$'))
  - name: root
    expression: >-
      string(variables.annotations[?'tree.bylaw.dev/root'].orValue(
      variables.lineage.filter(key, variables.lineage.all(other, int(variables.labels[other]) <= int(variables.labels[key])))
      .map(key, key.split('.')[0])[?0].orValue(request.namespace)))
  - {name: external, expression: "!(variables.annotations[?'hnc.x-k8s.io/managed-by'].orValue('') in ['', 'hnc.x-k8s.io'])"}
  rules:
  - name: name
    when: request.operation == 'CREATE'
    require: object.metadata.name == 'hierarchy'
    message: a HierarchyConfiguration must be named hierarchy
  - name: included
    when: request.operation == 'CREATE' || variables.joins
    require: "[request.namespace, variables.to].all(name, name == '' || !(name in params.excluded) && name.matches(params.included))"
    message: >-
      the namespace ${request.namespace in params.excluded || !request.namespace.matches(params.included) ? request.namespace : variables.to}
      is excluded from trees
  - name: subnamespace
    when: variables.moves && request.operation != 'DELETE'
    require: variables.subnamespaceOf == ''
    message: ${request.namespace} is a subnamespace of ${variables.subnamespaceOf}, and subnamespaces never move
  - name: external
    when: variables.joins
    require: "!variables.external"
    message: ${request.namespace} is managed by ${variables.annotations['hnc.x-k8s.io/managed-by']}, so it can have no parent here
  - name: cycle
    when: variables.joins
    require: variables.to != request.namespace && !(variables.to in variables.annotations[?'tree.bylaw.dev/children'].orValue('').split(','))
    message: with the parent ${variables.to}, ${request.namespace} would be its own ancestor
  - name: new-parent
    when: variables.joins
    require: authorizer.group('hnc.x-k8s.io').resource('hierarchyconfigurations').namespace(variables.to).check('update').allowed()
    message: a move takes an admin of the new parent, that is, someone who may update its hierarchyconfigurations
  - name: old-root
    when: >-
      variables.moves && variables.root != request.namespace && !variables.external &&
      !(variables.to + '.tree.hnc.x-k8s.io/depth' in variables.labels)
    require: authorizer.group('hnc.x-k8s.io').resource('hierarchyconfigurations').namespace(variables.root).check('update').allowed()
    message: clearing the parent, or a move to any but one of the namespace's own ancestors, takes an admin of the root of its tree
  # Until the labels show the last move, they say nothing of the tree that this one would leave.
  - name: unfinished-move
    when: variables.moves && variables.from != '' && variables.labels[?(variables.from + '.tree.hnc.x-k8s.io/depth')].orValue('') != '1'
    require: authorizer.group('hnc.x-k8s.io').resource('hierarchyconfigurations').namespace(variables.from).check('update').allowed()
    message: the last move is not done yet, and only an admin of its destination can call it off
  # Both would let the parent be cleared later, by someone who is no admin of the root.
  - name: being-deleted
    when: variables.joins
    require: "!has(object.metadata.deletionTimestamp)"
    message: this HierarchyConfiguration is being deleted; remove its finalizers, and create it again
  - name: garbage-collection
    when: variables.moves && request.operation == 'DELETE'
    require: "!(request.userInfo.username in ['system:serviceaccount:kube-system:generic-garbage-collector', 'system:kube-controller-manager'])"
    message: a namespace does not leave its tree because the owner of its HierarchyConfiguration is gone
---
# Entries that were there before pass, so that an object from before the guards can be mended or deleted.
apiVersion: bylaw.dev/v1alpha1
kind: ClusterBylaw
metadata: {name: tree-managed-keys}
spec:
  action: Enforce
  existing: Allow
  match:
    resources: [hnc.x-k8s.io/v1alpha2/subnamespaceanchors, hnc.x-k8s.io/v1alpha2/hierarchyconfigurations]
  exclude:
  - conditions: ["request.userInfo.username == params.controller"]
  rules:
  - name: label
    field: spec.labels[*].key
    require: self.matches(params.managed.labels) && !self.matches(params.managed.never)
    message: ${self} is not a managed label; the installation lists those with --managed-namespace-label
  - name: label-value
    field: spec.labels[*].value
    pattern: '^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$'
    message: the value of a label has at most 63 letters, digits, dashes, dots and underscores, with a letter or digit at each end
  - name: annotation
    field: spec.annotations[*].key
    require: self.matches(params.managed.annotations) && !self.matches(params.managed.never)
    message: ${self} is not a managed annotation; the installation lists those with --managed-namespace-annotation
---
apiVersion: bylaw.dev/v1alpha1
kind: ClusterBylaw
metadata: {name: tree-configuration}
spec:
  action: Enforce
  existing: Allow
  match:
    resources: [hnc.x-k8s.io/v1alpha2/hncconfigurations]
  rules:
  - name: name
    field: metadata.name
    enum: [config]
    message: an HNCConfiguration must be named config
  - name: rbac
    field: spec.resources[*]
    require: "!(self.resource in ['roles', 'rolebindings'] && self.?group.orValue('') in ['', 'rbac.authorization.k8s.io'])"
    message: ${self.resource} always propagate, and take no mode
  - name: once
    field: spec.resources[*]
    require: object.spec.resources.exists_one(other, other.resource == self.resource && other.?group.orValue('') == self.?group.orValue(''))
    message: ${self.resource} is listed more than once
