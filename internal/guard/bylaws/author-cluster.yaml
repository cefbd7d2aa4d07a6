# The controller lists, copies, writes and changes objects for a ClusterBylaw. Its author must be able to do the same.
# clusterAuthor adds the variable `tables`, and a validation for each right. It is a native policy, because
# the message of a bylaw's rule is fixed if the rule asks the authorizer.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: bylaw-guard-clusterbylaw-author}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - {apiGroups: [bylaw.dev], apiVersions: ["*"], resources: [clusterbylaws], operations: [CREATE, UPDATE]}
  matchConditions:
  - {name: spec-is-written, expression: "oldObject == null || oldObject.?spec != object.?spec"}
  - {name: author-lacks-some-right, expression: "!authorizer.group('*').resource('*').check('*').allowed()"}
  variables:
  - {name: spec, expression: object.spec}
  - {name: entries, expression: "variables.spec.?generate.orValue([])"}
  # Each right is first a text, VERB|KIND|NAMESPACE|NAME. Joining and splitting flattens a list on every supported version.
  - name: matched
    expression: >-
      size(variables.entries) == 0 && !variables.spec.?rules.orValue([]).exists(r, has(r.unique)) ? dyn([]) :
      ([variables.spec.match] + variables.spec.match.?anyOf.orValue([])).map(s,
        (s.?kinds.orValue([]) + s.?resources.orValue([])).map(k, 'list|' + k + '||').join('\n'))
  - name: lookedUp
    expression: >-
      variables.spec.?lookups.orValue([]).map(l, 'list|' + l.?kind.orValue('') + l.?resource.orValue('') + '|' +
        (l.?scope.orValue('') == 'Cluster' || l.?namespace.orValue('').contains('$') ? '' : l.?namespace.orValue('')) + '|')
  - name: copied
    expression: >-
      variables.entries.filter(e, has(e.copy)).map(e,
        (e.copy.?name.orValue('') == '' ? 'list|' : 'get|') + e.copy.kind + '|' + e.copy.?namespace.orValue('') + '|' + e.copy.?name.orValue(''))
  - name: made
    expression: >-
      variables.entries.map(e, {
        'kind': has(e.copy) ? string(e.copy.kind) : e.?object.?apiVersion.orValue('') + '/' + e.?object.?kind.orValue(''),
        'in': string((has(e.copy) ? e.copy.?to.?namespace : e.?object.?metadata.?namespace).orValue('')),
        'role': string(has(e.copy) || type(e.?object.?roleRef.orValue('')) == string ? '$' : e.object.roleRef.?name.orValue('$')),
        'roleKind': string(has(e.copy) || type(e.?object.?roleRef.orValue('')) == string ? '$' : e.object.roleRef.?kind.orValue('$')),
        'verbs': 'create' + (e.?sync.orValue(true) || has(e.adopt) ? ' update' : '') + (e.?prune.orValue(false) ? ' delete' : '')})
  - name: written
    expression: >-
      variables.made.map(m, (m.verbs + (m.kind.matches('^(rbac.authorization.k8s.io/.*)?(Cluster)?Role$') ? ' escalate' : '')).split(' ')
        .map(verb, verb + '|' + m.kind + '|' + (m['in'].contains('$') ? '' : m['in']) + '|').join('\n'))
  - name: granted
    expression: >-
      variables.made.filter(m, m.kind.matches('^(rbac.authorization.k8s.io/.*)?(Cluster)?RoleBinding$')).map(m,
        (m.roleKind in ['Role', 'ClusterRole'] ? [m.roleKind] : ['Role', 'ClusterRole']).map(kind,
          'bind|' + kind + '|' + (m['in'].contains('$') ? '' : m['in']) + '|' + (m.role.contains('$') ? '' : m.role)).join('\n'))
  - name: changed
    expression: >-
      variables.spec.?rules.orValue([]).exists(r, ['default', 'set', 'add', 'merge', 'remove', 'changes', 'jsonPatch'].exists(key, key in r)) ?
      ['create|admissionregistration.k8s.io/MutatingAdmissionPolicy||'] : []
  - name: texts
    expression: >-
      (variables.matched + variables.lookedUp + variables.copied + variables.written + variables.granted + variables.changed)
      .join('\n').split('\n').filter(text, text != '')
  - name: distinct
    expression: >-
      variables.tables.positions.filter(i, i < size(variables.texts) && variables.texts.indexOf(variables.texts[i]) == i).map(i, variables.texts[i].split('|'))
  # A bare name that is not built in could be in any group.
  - name: rights
    expression: >-
      variables.distinct.map(r, [r[1].split('/')].map(p, [string(p[size(p) - 1])].map(name,
        [size(p) == 1 || p[0] == '*' ? string(variables.tables.groups[?name].orValue('*')) : p[0] in ['', 'v1'] ? 'core' : string(p[0])].map(group, {
          'verb': string(r[0]), 'in': string(r[2]), 'name': string(r[3]), 'group': group == 'core' ? '' : group,
          'resource': name == '' || group == '*' || name.contains('.') ? '*' : name == name.lowerAscii() ? name : string(variables.tables.irregular[?(group + '/' + name)].orValue(
            name.endsWith('y') ? name.substring(0, size(name) - 1).lowerAscii() + 'ies' : name.lowerAscii() + (name.endsWith('s') ? 'es' : 's')))
        })[0])[0])[0])
  validations:
  - expression: size(variables.texts) <= size(variables.tables.positions) && size(variables.distinct) <= variables.tables.most
    message: checking the rights for so many lookups and generate entries costs more than the API server allows; split this bylaw
  - expression: variables.distinct.all(r, size(r) == 4)
    message: a kind, a namespace or a name in a lookup or a generate entry holds a character that none can have
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: bylaw-guard-clusterbylaw-author}
spec: {policyName: bylaw-guard-clusterbylaw-author, validationActions: [Deny]}
