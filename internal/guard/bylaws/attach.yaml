# An offer lends nobody the controller's rights.
apiVersion: bylaw.dev/v1alpha1
kind: ClusterBylaw
metadata: {name: offer}
spec:
  action: Enforce
  existing: Deny
  match:
    resources: [bylaw.dev/policyoffers]
  exclude:
  - conditions: ["oldObject != null && oldObject.spec == object.spec"]
  variables:
  - name: group
    expression: "object.spec.policy.apiVersion.contains('/') ? object.spec.policy.apiVersion.split('/')[0] : ''"
  - {name: kind, expression: string(object.spec.policy.kind)}
  - {name: isBylaw, expression: "variables.group == 'bylaw.dev' && variables.kind == 'Bylaw'"}
  # The controller makes no copy unless this is the plural that the kind turns out to have.
  - name: plural
    expression: >-
      variables.isBylaw ? 'bylaws'
      : has(object.spec.policy.resource) ? string(object.spec.policy.resource)
      : (variables.group + '/' + variables.kind) in params.irregular ? string(params.irregular[variables.group + '/' + variables.kind])
      : variables.kind.endsWith('y') ? variables.kind.substring(0, size(variables.kind) - 1).lowerAscii() + 'ies'
      : variables.kind.lowerAscii() + (variables.kind.endsWith('s') ? 'es' : 's')
  - {name: namespaces, expression: "object.spec.?to.?namespaces.orValue([])"}
  - {name: subtrees, expression: "object.spec.?to.?subtrees.orValue([])"}
  - name: confined
    expression: >-
      variables.subtrees == [request.namespace] || variables.namespaces == [request.namespace] ||
      size(variables.subtrees) + size(variables.namespaces) == 0 && !object.spec.?to.?namespaceSelector.hasValue()
  rules:
  - name: kind
    require: variables.isBylaw || !(variables.group in params.ownGroups)
    message: an offer holds a Bylaw, or a vendor's policy kind, and not a ${variables.kind}
  - name: author
    require: authorizer.group(variables.group).resource(variables.plural).namespace(request.namespace).check('create').allowed()
    message: >-
      only someone who may create the offered kind in the offer's namespace may offer it
      (if its plural is irregular and it is not installed yet, set spec.policy.resource)
  - name: targets
    require: params.targetFields.all(field, !(field in object.spec.policy.?spec.orValue({})))
    message: targets attach an offered policy themselves, so its spec may hold none of ${params.targetFields.join(', ')}
  - name: required
    when: object.spec.?required.orValue(false) && !variables.confined
    require: authorizer.group('bylaw.dev').resource('clusterbylaws').check('create').allowed()
    message: >-
      a required offer that can reach outside its own subtree needs the right to create ClusterBylaws;
      confine it by listing only the offer's namespace in spec.to.subtrees
---
# A copy is the controller's. The vendor that answers for it must have the right to do so in the offer's
# namespace, as one with a ClusterRole has, so that no tenant can attest a policy itself.
apiVersion: bylaw.dev/v1alpha1
kind: ClusterBylaw
metadata: {name: offer-copy}
spec:
  action: Enforce
  existing: Deny
  finalizerRemoval: Allow
  podControllers: None
  match:
    resources: ["*/*/*", "*/*/*/status"]
    operations: [CREATE, UPDATE, DELETE]
    objectSelector:
      matchExpressions: [{key: bylaw.dev/offer-namespace, operator: Exists}]
    # A vendor may pass a policy's labels on to what it generates.
    conditions:
    - "[dyn(object), dyn(oldObject)].exists(o, o != null && (o.?spec.?targetRefs.hasValue() || o.?spec.?targetRef.hasValue()))"
  exclude:
  - conditions: ["request.userInfo.username == params.controller"]
  variables:
  - {name: labels, expression: "(oldObject == null ? object : oldObject).metadata.?labels.orValue({})"}
  - {name: offerNamespace, expression: "string(variables.labels[?'bylaw.dev/offer-namespace'].orValue(''))"}
  - {name: offer, expression: "variables.offerNamespace + '/' + variables.labels[?'bylaw.dev/offer-name'].orValue('')"}
  - {name: byCollector, expression: "request.userInfo.username in params.collectors"}
  - {name: isEdit, expression: "request.operation == 'UPDATE' && variables.offerNamespace != ''"}
  - name: intact
    expression: >-
      object.?spec == oldObject.?spec &&
      params.copyLabels.all(key, object.metadata.?labels[?key] == oldObject.metadata.?labels[?key]) &&
      params.copyAnnotations.all(key, object.metadata.?annotations[?key] == oldObject.metadata.?annotations[?key]) &&
      (variables.byCollector || object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences)
  rules:
  - name: forge
    require: request.operation == 'DELETE' || variables.isEdit
    message: only the controller sets the label bylaw.dev/offer-namespace, on the copies that it makes
  - name: edit
    when: variables.isEdit
    require: variables.intact
    message: this is a copy of the PolicyOffer ${variables.offer}; edit the offer instead
  - name: answer
    when: variables.isEdit && variables.intact && !variables.byCollector
    require: >-
      ['update', 'patch'].exists(verb, authorizer.group(request.resource.group).resource(request.resource.resource)
        .subresource(request.?subResource.orValue('')).namespace(variables.offerNamespace).check(verb).allowed())
    message: this is a copy of a PolicyOffer, and only someone who may do the same in the offer's namespace may write to it
  - name: delete
    require: request.operation != 'DELETE' || variables.byCollector
    message: this is a copy of the PolicyOffer ${variables.offer}; remove the attach label from its target instead
---
# A closed route stays closed until the controller reopens it, or the same update takes away every
# attachment that it is closed for. Whether a detachment is allowed is for the offer's own check to say.
apiVersion: bylaw.dev/v1alpha1
kind: ClusterBylaw
metadata: {name: closed-route}
spec:
  action: Enforce
  existing: Deny
  match:
    resources: [gateway.networking.k8s.io/httproutes, gateway.networking.k8s.io/grpcroutes]
    operations: [UPDATE]
    conditions: ["oldObject.metadata.?annotations[?'bylaw.dev/closed-by'].hasValue()"]
  exclude:
  - conditions: ["request.userInfo.username == params.controller"]
  variables:
  # A server-side apply that takes the last label leaves null, which only optional access can read.
  - name: holds
    expression: >-
      oldObject.metadata.annotations['bylaw.dev/closed-by'].split(',').filter(hold,
        hold.startsWith(params.byPolicy) || object.metadata.?labels[?hold].hasValue() ||
        hold.endsWith(params.whileCritical) && object.metadata.?labels[?hold.split('=')[0]].orValue('') == 'critical')
  rules:
  - name: stays-closed
    when: size(variables.holds) > 0
    # A rule that the controller could not close may stay as it is.
    require: >-
      object.metadata.?annotations[?'bylaw.dev/closed-by'] == oldObject.metadata.?annotations[?'bylaw.dev/closed-by'] &&
      object.spec.?rules.orValue([]).all(rule,
        rule.?filters.orValue([]).exists(filter,
          filter.?extensionRef.?group.orValue('') == params.filterGroup && filter.extensionRef.kind == params.filterKind) &&
        rule.?backendRefs.orValue([]).all(backend, ('.' + backend.?group.orValue('')).endsWith('.' + params.closedGroup)) &&
        ([dyn(rule)] + rule.?backendRefs.orValue([]).map(backend, dyn(backend))).all(holder, holder.?filters.orValue([]).all(filter,
          !has(filter.requestMirror) || ('.' + filter.requestMirror.backendRef.?group.orValue('')).endsWith('.' + params.closedGroup))) ||
        rule in oldObject.spec.?rules.orValue([]))
    message: >-
      the route is closed until ${variables.holds.join(' and ').replace('=critical', '')} is in force; keep the annotation bylaw.dev/closed-by,
      the ${params.filterKind} filter in every rule and the group ${params.closedGroup} on every backend, or detach the policy
---
apiVersion: bylaw.dev/v1alpha1
kind: ClusterBylaw
metadata: {name: critical-label}
spec:
  action: Warn
  existing: Deny
  podControllers: None
  match:
    resources: ["*/*/*"]
    objectSelector:
      matchLabels: {bylaw.dev/critical: "true"}
  rules:
  - name: kind
    when: object.metadata.?labels[?'bylaw.dev/critical'].hasValue()
    require: (request.kind.group + '/' + request.kind.kind) in params.policyKinds
    message: >-
      the label bylaw.dev/critical has no effect on a ${request.kind.kind}; the controller watches only the kinds whose CRD has
      spec.targetRefs in its schema, or the label gateway.networking.k8s.io/policy
