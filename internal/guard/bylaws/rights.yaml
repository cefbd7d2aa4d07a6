# The controller sets the rules of these roles itself, to the kinds that are in use. Others may only empty them.
apiVersion: bylaw.dev/v1alpha1
kind: ClusterBylaw
metadata: {name: rights}
spec:
  action: Enforce
  existing: Deny
  match:
    kinds: [ClusterRole]
    names: [bylaw-*-kinds]
  variables:
  - {name: rules, expression: "dyn(object).?rules.orValue(null) == null ? dyn([]) : dyn(object).rules"}
  rules:
  - name: only-the-controller
    require: >-
      !has(object.aggregationRule) &&
      (request.userInfo.username == params.controller || size(variables.rules) == 0 ||
       oldObject != null && dyn(oldObject).?rules.orValue(null) == variables.rules)
    message: the controller keeps the rules of this role; to give it other rights, bind a role of your own to its ServiceAccount
  - name: named-resources
    require: >-
      variables.rules.all(rule, !has(rule.nonResourceURLs) &&
        !(rule.?apiGroups.orValue([]) + rule.?resources.orValue([]) + rule.verbs).exists(word, word.contains('*')))
    message: this role names each resource and verb, without wildcards
  - name: reports
    when: object.metadata.name == 'bylaw-audit-kinds'
    require: >-
      variables.rules.all(rule, rule.verbs.all(verb, verb in ['get', 'list', 'watch']) &&
        !('' in rule.?apiGroups.orValue([]) && 'secrets' in rule.?resources.orValue([])))
    message: reports only read, and never read Secrets
  - name: lookups
    when: object.metadata.name == 'bylaw-lookup-kinds'
    require: variables.rules.all(rule, rule.verbs.all(verb, verb in ['list', 'watch']))
    message: lookups only list and watch
