# Tree labels decide which bylaws govern a namespace, and marks decide what the other guards allow.
# The status and finalize subresources can change metadata too.
apiVersion: bylaw.dev/v1alpha1
kind: ClusterBylaw
metadata: {name: tree-namespace}
spec:
  action: Enforce
  existing: Deny
  finalizerRemoval: Judge
  match:
    resources: [namespaces, namespaces/status, namespaces/finalize]
  exclude:
  - conditions: ["request.userInfo.username == params.controller"]
  variables:
  - {name: created, expression: oldObject == null}
  - {name: labels, expression: "object.metadata.?labels.orValue({})"}
  - {name: annotations, expression: "object.metadata.?annotations.orValue({})"}
  - {name: oldLabels, expression: "oldObject == null ? {} : oldObject.metadata.?labels.orValue({})"}
  - {name: oldAnnotations, expression: "oldObject == null ? {} : oldObject.metadata.?annotations.orValue({})"}
  - name: changedLabels
    expression: >-
      variables.labels.filter(key, !(key in variables.oldLabels) || variables.oldLabels[key] != variables.labels[key]) +
      variables.oldLabels.filter(key, !(key in variables.labels))
  - name: changedAnnotations
    expression: >-
      variables.annotations.filter(key, !(key in variables.oldAnnotations) || variables.oldAnnotations[key] != variables.annotations[key]) +
      variables.oldAnnotations.filter(key, !(key in variables.annotations))
  - name: included
    expression: "!(object.metadata.name in params.excluded) && object.metadata.name.matches(params.included)"
  - {name: external, expression: "!(variables.annotations[?'hnc.x-k8s.io/managed-by'].orValue('') in ['', 'hnc.x-k8s.io'])"}
  - {name: wasExternal, expression: "!(variables.oldAnnotations[?'hnc.x-k8s.io/managed-by'].orValue('') in ['', 'hnc.x-k8s.io'])"}
  - {name: subnamespaceOf, expression: "string(variables.annotations[?'hnc.x-k8s.io/subnamespace-of'].orValue(''))"}
  - {name: wasSubnamespaceOf, expression: "string(variables.oldAnnotations[?'hnc.x-k8s.io/subnamespace-of'].orValue(''))"}
  - name: parent
    expression: >-
      variables.wasExternal ? '' :
      variables.oldLabels.filter(key, key.endsWith('.tree.hnc.x-k8s.io/depth') && variables.oldLabels[key] == '1')
      .map(key, key.split('.')[0])[?0].orValue('')
  # Asked without a name or a namespace, so that a right on this one namespace does not count.
  - name: clusterWide
    expression: >-
      ['update', 'patch'].exists(verb,
      authorizer.group('').resource('namespaces').subresource(request.?subResource.orValue('')).check(verb).allowed())
  - name: adminOfAll
    expression: authorizer.group('hnc.x-k8s.io').resource('hierarchyconfigurations').check('update').allowed()
  - name: adminOfParent
    expression: >-
      authorizer.group('hnc.x-k8s.io').resource('hierarchyconfigurations').namespace(variables.parent).check('update').allowed()
  - {name: tenant, expression: "!variables.created && variables.included && !variables.clusterWide"}
  - name: unmanagedLabels
    expression: >-
      variables.changedLabels.filter(key, !key.contains('.attach.bylaw.dev/') &&
      (!key.matches(params.managed.labels) || key.matches(params.managed.never)))
  - name: unmanagedAnnotations
    expression: >-
      variables.changedAnnotations.filter(key, !key.matches(params.managed.annotations) || key.matches(params.managed.never))
  - name: inheritedKeys
    expression: >-
      variables.oldAnnotations[?'tree.bylaw.dev/labels'].orValue('').split(',').filter(key, key in variables.changedLabels) +
      variables.oldAnnotations[?'tree.bylaw.dev/annotations'].orValue('').split(',').filter(key, key in variables.changedAnnotations)
  # `kubectl replace` drops the labels that the controller has added. No rule depends on those of a root.
  - name: replacesRoot
    expression: >-
      !variables.created && variables.wasSubnamespaceOf == '' &&
      !variables.oldLabels.exists(key, key.endsWith('.tree.hnc.x-k8s.io/depth') && variables.oldLabels[key] != '0') &&
      !variables.labels.exists(key, key.endsWith('.tree.hnc.x-k8s.io/depth')) && variables.clusterWide
  rules:
  - name: tree-labels
    when: >-
      variables.changedLabels.exists(key, key.endsWith('.tree.hnc.x-k8s.io/depth') &&
      !(variables.created && key == object.metadata.name + '.tree.hnc.x-k8s.io/depth' && variables.labels[key] == '0'))
    # An external manager writes those of its root, and a subnamespace that is restored brings its own.
    require: >-
      (variables.external || !variables.included) && variables.clusterWide || variables.replacesRoot ||
      variables.created && variables.subnamespaceOf != '' && variables.adminOfAll
    message: tree labels follow from a namespace's place in its tree; to change that, use `bylaw tree move`
  - name: included-label
    when: >-
      'hnc.x-k8s.io/included-namespace' in variables.changedLabels &&
      ('hnc.x-k8s.io/included-namespace' in variables.labels || !variables.replacesRoot)
    require: >-
      variables.included ? variables.labels[?'hnc.x-k8s.io/included-namespace'].orValue('') == 'true' :
      !('hnc.x-k8s.io/included-namespace' in variables.labels)
    message: the label hnc.x-k8s.io/included-namespace is "true" on each namespace that trees include, and absent from the others
  - name: marks
    require: >-
      variables.created ||
      !variables.changedAnnotations.exists(key, key.startsWith('tree.bylaw.dev/')) && !('tree.bylaw.dev/subnamespace' in variables.changedLabels)
    message: only the controller writes the annotations under tree.bylaw.dev/, and the label tree.bylaw.dev/subnamespace
  - name: self-service
    when: "'tree.bylaw.dev/self-service' in variables.changedLabels && variables.labels[?'tree.bylaw.dev/self-service'].orValue('') == 'true'"
    require: authorizer.group('').resource('namespaces').check('create').allowed()
    message: only someone who may create namespaces can open one for self-service
  - name: subnamespace
    when: variables.subnamespaceOf != '' && variables.subnamespaceOf != variables.wasSubnamespaceOf
    require: >-
      variables.wasSubnamespaceOf == '' && variables.parent in ['', variables.subnamespaceOf] && !variables.external &&
      authorizer.group('hnc.x-k8s.io').resource('hierarchyconfigurations').namespace(variables.subnamespaceOf).check('update').allowed()
    message: >-
      subnamespaces never move, and only an admin of its parent makes a namespace into one;
      it must be a root, or a child of that parent, already
  - name: external
    when: variables.external && !variables.wasExternal
    require: variables.parent == '' && variables.subnamespaceOf == ''
    message: only a root can be managed by another system; make this namespace a root first

  - name: labels
    require: size(variables.unmanagedLabels) == 0 || !variables.tenant
    message: >-
      without cluster-wide rights on namespaces you may change only the labels that the installation lists
      with --managed-namespace-label
  - name: annotations
    require: size(variables.unmanagedAnnotations) == 0 || !variables.tenant
    message: >-
      without cluster-wide rights on namespaces you may change only the annotations that the installation lists
      with --managed-namespace-annotation
  - name: inherited
    require: size(variables.inheritedKeys) == 0 || !variables.tenant
    message: the tree sets this label or annotation; change the anchor or the HierarchyConfiguration that declares it
  - name: attach
    when: variables.changedLabels.exists(key, key.contains('.attach.bylaw.dev/'))
    require: "!variables.tenant || variables.adminOfParent"
    message: the attach labels of a namespace are for the admins of its parent, and for those with cluster-wide rights on namespaces
  - name: other-fields
    require: >-
      variables.created ||
      ['spec', 'status'].all(key, dyn(object)[?key] == dyn(oldObject)[?key]) &&
      ['finalizers', 'ownerReferences', 'generateName'].all(key, dyn(object.metadata)[?key] == dyn(oldObject.metadata)[?key]) ||
      !variables.tenant
    message: without cluster-wide rights on namespaces you may change only managed labels and annotations
---
# The controller is not exempt. It makes a subnamespace only once its own dry run is refused here.
apiVersion: bylaw.dev/v1alpha1
kind: ClusterBylaw
metadata: {name: tree-deletion}
spec:
  action: Enforce
  match:
    resources: [namespaces]
    operations: [DELETE]
  exclude:
  - conditions: [has(oldObject.metadata.deletionTimestamp)]
  - conditions: ["oldObject.metadata.name in params.excluded || !oldObject.metadata.name.matches(params.included)"]
  variables:
  - {name: blocked, expression: "string(oldObject.metadata.?annotations[?'tree.bylaw.dev/deletion-blocked'].orValue(''))"}
  - {name: parent, expression: "string(oldObject.metadata.?annotations[?'hnc.x-k8s.io/subnamespace-of'].orValue(''))"}
  rules:
  - name: children
    require: variables.blocked == ''
    message: ${oldObject.metadata.name} cannot be deleted, because ${variables.blocked}
  - name: anchor
    when: variables.parent != ''
    require: >-
      authorizer.group('').resource('namespaces').check('delete').allowed() ||
      authorizer.group('hnc.x-k8s.io').resource('subnamespaceanchors').namespace(variables.parent)
      .name(oldObject.metadata.name).check('delete').allowed()
    message: deleting a subnamespace takes the right to delete its anchor, in its parent
