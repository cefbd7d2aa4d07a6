# AuthorReads gives this guard its name, its match, the place of the spec, and a rule per kind.
# Its messages are plain text, since the API server evaluates none that depend on the authorizer.
apiVersion: bylaw.dev/v1alpha1
kind: ClusterBylaw
metadata: {name: author}
spec:
  action: Enforce
  existing: Deny
  match: {}
  exclude:
  - conditions: ["oldObject != null && oldObject.?spec == object.?spec"]
  - conditions: ["authorizer.group('*').resource('*').namespace(request.namespace).check('get').allowed()"]
  variables:
  - {name: spec, expression: object.spec}
  - name: selectors
    expression: "[variables.spec.?match.orValue({})] + variables.spec.?match.?anyOf.orValue([])"
  # Joining and splitting flattens a list on every supported version.
  - name: kinds
    expression: >-
      (variables.selectors.map(s, s.?kinds.orValue([]).join(' ')) + variables.spec.?podTemplates.orValue([]).map(t, string(t.kind)))
      .join(' ').split(' ').filter(text, text != '').map(text, text.split('/'))
  - name: plurals
    expression: >-
      variables.selectors.map(s, s.?resources.orValue([]).join(' '))
      .join(' ').split(' ').filter(text, text != '').map(text, text.split('/'))
  # Each entry as [group, name]. The group is unknown, and so '', for a bare name that is not built in.
  - name: qualifiedKinds
    expression: >-
      variables.kinds.map(p, [
        size(p) == 1 || p[0] == '*' ? string(params.groups[?p[size(p) - 1]].orValue('')) : p[0] in ['', 'v1'] ? 'core' : p[0],
        p[size(p) - 1]])
  - name: qualifiedPlurals
    expression: >-
      variables.plurals.map(p,
        size(p) == 1 || size(p) == 2 && p[0] in params.groups ? [string(params.groups[?p[0]].orValue('')), p[0]]
        : [p[0] in ['', 'v1'] ? 'core' : p[0],
           size(p) > 2 && p[1].matches('^([*]|v[0-9]+((alpha|beta)[0-9]+)?)$') ? p[2] : p[1]])
  - name: resources
    expression: >-
      (variables.qualifiedKinds.map(k, [k[0], string(params.irregular[?(k[0] + '/' + k[1])].orValue(
         k[1].endsWith('y') ? k[1].substring(0, size(k[1]) - 1).lowerAscii() + 'ies' : k[1].lowerAscii() + (k[1].endsWith('s') ? 'es' : 's')))])
       + variables.qualifiedPlurals)
      .map(r, {'group': r[0] == 'core' ? '' : r[0], 'plural': r[0] == '' ? '' : r[1]})
  - name: unknown
    expression: "(variables.qualifiedKinds + variables.qualifiedPlurals).filter(r, r[0] == '').map(r, r[1])"
  rules:
  - name: known-kinds
    require: size(variables.unknown) == 0
    message: a Bylaw matches namespaced kinds only, without wildcards, and names a custom kind with its group, as in example.com/Widget
  - name: few-kinds
    require: size(variables.resources) <= params.most
    message: a Bylaw matches at most 12 kinds; split this one
