- id: duplicate-name
  means: 'Two things have one name: rules, variables or exceptions of a bylaw, or two policies in the files.'
  example: 'rules: [{name: a, …}, {name: a, …}]'
  fix: Rename one of them.
- id: duplicate-policy
  means: Two bylaws with one name reached the compiler. The first is used.
  example: 'metadata: {name: images} in two files'
  fix: Rename or remove one.
- id: empty-match
  means: An exclude, an exception or a milder override has no field, or an empty label selector. It would switch the bylaw off for everything.
  example: 'exclude: [{}]'
  fix: Say what it is for, or remove it.
- id: internal-error
  means: bylaw failed on this input through a fault of its own. Other bylaws are not affected.
  example: 'the compiler failed: …'
  fix: Report it, with the bylaw.
- id: invalid-cel
  means: An expression does not parse, uses a name or function that this Kubernetes version lacks, or gives the wrong type.
  example: 'require: size(self)'
  fix: Correct it, as in size(self) > 0. A newer function needs a newer --kube-version.
- id: invalid-match
  means: A part of a match cannot be read, or two parts exclude each other.
  example: 'match: {kinds: [Pod], resources: [pods]}'
  fix: Correct the field that the message names.
- id: invalid-message
  means: A message has an unclosed ${, or asks the authorizer.
  example: 'message: "${self is wrong"'
  fix: Close the brace, or write $${ for the characters themselves.
  details: |
    ${…} can show any value but a URL or a version. An empty optional shows as null.
- id: invalid-params
  means: Parameters cannot be read, do not fit their schema, or come from two places at once.
  example: 'params: {values: [a, b]}'
  fix: Give a map from names to values, from one source.
- id: invalid-path
  means: A field path does not parse.
  example: 'field: metadata.labels.example.com/team'
  fix: 'Put such a key in brackets: metadata.labels["example.com/team"].'
- id: invalid-rule
  means: A rule demands nothing, or combines keywords that do not go together.
  example: '{name: a, field: spec.replicas}'
  fix: Add a keyword such as required or maximum, or split the rule.
- id: invalid-value
  means: A field has a value that it cannot take.
  example: 'action: enforce'
  fix: Use one of the values that the message lists.
- id: missing-field
  means: A required field is absent.
  example: 'match: {namespaces: [shop]}'
  fix: Add the field, here kinds.
- id: missing-name
  means: A policy has no metadata.name.
  example: 'metadata: {}'
  fix: Give it a name.
- id: missing-params
  means: The object that holds a policy's parameters was not found.
  example: 'params: {configMap: {name: registries}}'
  fix: Supply it with --with. On a cluster, create it with the label that the message names.
- id: name-of-workload
  means: An exemption by name covers a workload, but not its Pods, whose names are longer.
  example: 'exclude: [{names: [cache]}]'
  fix: Use objectSelector.
- id: needs-now
  means: A rule reads now on more than creations, and with no controller nothing will refresh that time.
  example: now.getHours() < 17
  fix: Match only CREATE, let the controller keep the index, or pass --now.
- id: never-matches
  means: No request can match this kind, resource, namespace or operation.
  example: 'kinds: [apps/Pod]'
  fix: Write the name that the message suggests, here Pod.
- id: never-met
  means: No value of the field can meet a keyword.
  example: '{field: spec.hostNetwork, enum: ["false"]}'
  fix: Write the value in the field's own type, here false without quotes.
- id: over-cap
  means: The Bylaws of one namespace tree are too many or too large.
  example: the tree of shop may hold 100 Bylaws
  fix: Merge or delete some, or ask an administrator to raise the cap.
- id: quantity-as-text
  means: An expression treats a quantity as text. In an object it is a string, so "100Gi" is less than "2Gi".
  example: 'require: self <= ''2Gi'''
  fix: 'Write maximum: 2Gi, or quantity(self).compareTo(quantity(''2Gi'')) <= 0.'
- id: rejected-output
  means: The API server would not load the compiled rule, usually because an expression passes 100,000 characters.
  example: a parameter that holds a 200 kB list
  fix: 'Split the data, or use a ConfigMap with delivery: Reference.'
- id: secret-in-message
  means: A message reads parameters that come from a Secret, and would show them to anyone who is refused.
  example: 'message: "must be ${params.token}"'
  fix: Leave the parameter out of the message.
- id: template-in-list
  means: A custom kind holds its pod templates in a list, so only the Pods made from them are judged.
  example: 'podControllers: Discover'
  fix: Nothing is needed. To refuse the object itself, write a rule on its kind.
- id: tenant-limit
  means: A namespaced Bylaw asks for what only a ClusterBylaw may have, or is past a bound on its size or work.
  example: 'a Bylaw with kinds: [Secret]'
  fix: Use a ClusterBylaw, or split the Bylaw.
  details: |
    A Bylaw may not match cluster-scoped objects, wildcard kinds, Secrets, RBAC, quotas, evictions, bindings,
      status, or the kinds of bylaw and of trees.
    It may not mutate or generate, nor use authorizer, lookups, unique, now, controlPlane: Judge or
      finalizerRemoval: Judge.
    Its parameters are values, or a compiled-in ConfigMap from its own namespace.
    It may hold 128 KiB apart from its parameters, and 200 each of rules, variables, matches and kinds.
    One expression may hold 300 operators and calls. One field may hold five [*], or two without a schema.
    It may compile to as much CEL as both Pod Security Standards together, or a few hundred everyday rules.
- id: too-complex
  means: A policy nests too deeply, or its translation is too long for the API server.
  example: a field with nine [*]
  fix: Split the rule, or write its inner part in CEL.
  details: |
    A field of a ClusterBylaw may hold eight [*], or four without a schema.
    In a Kyverno policy, JMESPath may have 8,192 bytes, a pattern 64 levels, and foreach 5 levels.
    The API server takes 100,000 characters in one expression.
- id: unknown-field
  means: An expression reads a field that no matched kind has, or a file has a field that its kind lacks.
  example: has(object.spec.hostNetwrk)
  fix: Correct the spelling. To read what a schema lacks, write has(dyn(object.spec).newField).
- id: unknown-kind
  means: A kind is not known. As a warning it means that the kind's CRD was not supplied, so its fields are not checked.
  example: 'kinds: [Deploymnet]'
  fix: Correct the spelling. Write a custom kind with its group, and supply its CRD with --with.
- id: unknown-param
  means: An expression reads a parameter that is not given.
  example: params.registry, where the key is registries
  fix: Correct the name, or read it as params.?registry.orValue("").
- id: unknown-path
  means: No matched kind has a rule's field.
  example: 'field: spec.containers.image'
  fix: Write the path that the message suggests, here containers[*].image.
- id: unknown-rule
  means: An exception names a rule that the bylaw lacks.
  example: 'exceptions: [{name: a, rules: [registy], …}]'
  fix: Correct the name.
- id: wrong-type
  means: A keyword, operator or function is used on a type that it cannot work on, or a file has a value of the wrong type.
  example: 'require: object.spec.replicas == ''2'''
  fix: Use the field's own type, here 2 without quotes. dyn(x) turns the check off for x.
- id: unjudged-subresource
  means: A subresource such as scale changes a field of the rule, and shows too little of the object to judge it.
  example: a rule on spec.replicas that also reads the Deployment's labels
  fix: 'Give the field a rule of its own, matched by name or namespace, or set indirectChanges: Allow.'
