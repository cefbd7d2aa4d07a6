- name: default fills what is absent, with its parents, in every list of containers
  rules: [{name: r, field: "containers[*].securityContext.capabilities.drop", default: [ALL]}]
  pod: {initContainers: [{name: i, image: i}], containers: [{name: a, image: a, securityContext: {capabilities: {drop: [KILL]}}}, {name: b, image: b}]}
  patch:
  - add spec.containers[1].securityContext {"capabilities":{"drop":["ALL"]}}
  - add spec.initContainers[0].securityContext {"capabilities":{"drop":["ALL"]}}
- name: two rules can need one parent
  rules: [{name: a, field: metadata.annotations.a, set: "1"}, {name: b, field: 'metadata.annotations["x.io/b"]', default: "2"}]
  patch: ['add metadata.annotations {"a":"1","x.io/b":"2"}']
- name: a rule that does not apply creates no parent
  rules: [{name: r, field: spec.dnsConfig.searches, add: x, when: "object.metadata.name == 'other'"}]
- name: a later rule sees what an earlier one did
  rules:
  - {name: sidecar, field: spec.containers, add: {name: proxy, image: "p:1"}}
  - {name: pull, field: "containers[*].workingDir", default: "/${c.name}", as: [c], when: cIndex > 1}
  patch: ['add spec.containers[2] {"image":"p:1","name":"proxy","workingDir":"/proxy"}']
- name: the changes of one rule all read the object as it was
  rules:
  - name: r
    when: "!has(object.spec.hostname)"
    changes: [{field: spec.hostname, set: h}, {field: spec.subdomain, set: "${object.spec.?hostname.orValue('none')}"}]
  patch: [add spec.hostname "h", add spec.subdomain "none"]
- name: the match is decided before the first rule
  policy: |
    {apiVersion: bylaw.dev/v1alpha1, kind: ClusterBylaw, metadata: {name: p}, spec: {action: Enforce,
      match: {kinds: [Pod], conditions: ["!has(object.spec.hostname)"]},
      rules: [{name: a, field: spec.hostname, set: h}, {name: b, field: spec.subdomain, set: "${object.spec.hostname}"}]}}
  patch: [add spec.hostname "h", add spec.subdomain "h"]
- name: bylaws apply in the order of their names
  policy: |
    {apiVersion: bylaw.dev/v1alpha1, kind: ClusterBylaw, metadata: {name: b}, spec: {action: Enforce, match: {kinds: [Pod]}, rules: [{name: r, field: spec.hostname, default: b}]}}
    ---
    {apiVersion: bylaw.dev/v1alpha1, kind: ClusterBylaw, metadata: {name: a}, spec: {action: Enforce, match: {kinds: [Pod]}, rules: [{name: r, field: spec.hostname, default: a}]}}
  patch: [add spec.hostname "a"]
- name: add goes by merge key, and else by value
  rules:
  - {name: env, field: "containers[*].env", add: [{name: A, value: new}, {name: B, value: new}, {name: C, value: new}], position: First}
  - {name: taints, field: spec.tolerations, add: [{key: a, operator: Exists}, {key: a, value: x}]}
  pod: {tolerations: [{key: a, operator: Exists}], containers: [{name: a, image: a, env: [{name: B, value: old}]}]}
  patch:
  - add spec.containers[0].env[0] {"name":"A","value":"new"}
  - add spec.containers[0].env[1] {"name":"C","value":"new"}
  - add spec.tolerations[1] {"key":"a","value":"x"}
- name: remove takes several items of lists within lists
  rules: [{name: r, field: "containers[*].env[*]", remove: true, when: "self.name.startsWith('DEBUG')"}]
  pod: {containers: [{name: a, image: a}, {name: b, image: b, env: [{name: DEBUG1}, {name: KEPT}, {name: DEBUG2}, {name: DEBUG3}]}]}
  patch: ["remove spec.containers[1].env[0]", "remove spec.containers[1].env[1]", "remove spec.containers[1].env[1]"]
- name: entries of a map within a list can have any key
  rules: [{name: r, field: "containers[*].resources.limits[*]", as: [c, limit], remove: true, when: "limitIndex.contains('/')"}]
  pod: {containers: [{name: a, image: a, resources: {requests: {cpu: "1", kubernetes.io/x: "1"}, limits: {cpu: "1", kubernetes.io/x: "1"}}}]}
  patch: ['remove spec.containers[0].resources.limits["kubernetes.io/x"]']
- name: set reads self, and passes over what is absent
  rules: [{name: r, field: "containers[*].workingDir", set: "/mnt${self}", when: "!self.startsWith('/mnt')"}]
  pod: {containers: [{name: a, image: a, workingDir: /w}, {name: b, image: b}, {name: c, image: c, workingDir: /mnt/w}]}
  patch: ['replace spec.containers[0].workingDir "/mnt/w"']
- name: a computed value takes the type of its field, and text stays text
  rules:
  - {name: a, field: metadata.annotations.count, set: "${size(object.spec.containers)}"}
  - {name: c, field: metadata.annotations.text, set: '$${kept} "${object.metadata.name}"\'}
  patch: ['add metadata.annotations {"count":"2","text":"${kept} \"web\"\\"}']
- name: merge goes into items by their keys
  rules:
  - name: r
    merge: {spec: {hostname: null, containers: [{name: b, env: [{name: X, value: new}]}, {name: c, image: "c:1"}]}}
  pod: {hostname: h, containers: [{name: a, image: a}, {name: b, image: b, env: [{name: X, value: old}, {name: Z}]}]}
  patch:
  - replace spec.containers[1].env[0].value "new"
  - add spec.containers[2] {"image":"c:1","name":"c"}
  - remove spec.hostname
- name: forEach repeats a change with computed keys
  rules: [{name: r, field: metadata.annotations, forEach: [{name: c, in: object.spec.containers}], merge: {"image.io/${c.name}": "${cIndex}=${c.image}"}}]
  patch: ['add metadata.annotations {"image.io/a":"0=a:1","image.io/b":"1=b:1"}']
- name: parameters and variables are read
  policy: |
    {apiVersion: bylaw.dev/v1alpha1, kind: ClusterBylaw, metadata: {name: p}, spec: {action: Enforce, match: {kinds: [Pod]},
      params: {values: {pool: {disk: ssd}, search: [a.io, b.io]}}, variables: [{name: first, expression: "object.spec.containers[0].name"}],
      rules: [{name: a, field: spec.nodeSelector, merge: "${params.pool}"}, {name: b, field: spec.dnsConfig.searches, add: "${params.search}"},
        {name: c, field: spec.hostname, set: "${variables.first}-${namespaceObject.metadata.name}"}]}}
  patch: ['add spec.dnsConfig {"searches":["a.io","b.io"]}', add spec.hostname "a-default", 'add spec.nodeSelector {"disk":"ssd"}']
- name: a pod template is changed as a Pod is
  rules:
  - {name: a, field: metadata.labels.team, default: none}
  - {name: b, field: metadata.finalizers, add: example.com/only-pods}
  - {name: c, jsonPatch: '[JSONPatch{op: "add", path: "/spec/hostname", value: object.spec.containers[0].name}]'}
  object:
    apiVersion: batch/v1
    kind: CronJob
    metadata: {name: c}
    spec: {schedule: "@daily", jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}}}
  patch: ['add spec.jobTemplate.spec.template.metadata {"labels":{"team":"none"}}', add spec.jobTemplate.spec.template.spec.hostname "a"]
- name: the template of a Deployment's ReplicaSet is left alone
  rules: [{name: r, field: spec.hostname, set: h}]
  object:
    apiVersion: apps/v1
    kind: ReplicaSet
    metadata: {name: r, ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: d, uid: u, controller: true}]}
    spec: {selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {containers: [{name: a, image: a}]}}}
- name: a Pod can be given a priority class
  rules: [{name: r, field: spec.priorityClassName, default: system-cluster-critical}]
  patch: [add spec.priorityClassName "system-cluster-critical"]
- name: a kind without a schema can be changed
  policy: |
    {apiVersion: bylaw.dev/v1alpha1, kind: ClusterBylaw, metadata: {name: p}, spec: {action: Enforce, match: {kinds: [example.com/Widget]},
      rules: [{name: a, field: "spec.parts[*].size", default: 1}, {name: b, field: spec.tags, add: x}, {name: c, field: spec.a, merge: {"b/~0": {c: true}}}]}}
  object: {apiVersion: example.com/v1, kind: Widget, metadata: {name: w}, spec: {parts: [{size: 2}, {}], tags: null}}
  patch: ['add spec.a {"b/~0":{"c":true}}', "add spec.parts[1].size 1", 'replace spec.tags ["x"]']
- name: validation sees the result
  rules: [{name: need, field: spec.hostname, required: true}, {name: give, field: spec.hostname, default: h}]
  patch: [add spec.hostname "h"]
- name: an error is held against its own rule
  rules: [{name: good, field: spec.hostname, set: h}, {name: bad, field: spec.subdomain, set: "${object.metadata.labels.team}"}]
  finding: "test/bad: the change cannot be made: no such key: labels"
- name: under onError Allow only the failing rule is skipped
  policy: |
    {apiVersion: bylaw.dev/v1alpha1, kind: ClusterBylaw, metadata: {name: p}, spec: {action: Enforce, onError: Allow, match: {kinds: [Pod]},
      rules: [{name: bad, field: spec.subdomain, set: "${object.metadata.labels.team}"}, {name: good, field: spec.hostname, set: h}]}}
  patch: [add spec.hostname "h"]
  finding: "p/bad: the change cannot be made"
- name: Warn changes nothing, and says what would change
  policy: |
    {apiVersion: bylaw.dev/v1alpha1, kind: ClusterBylaw, metadata: {name: p}, spec: {action: Warn, match: {kinds: [Pod]},
      rules: [{name: r, field: "containers[*].resources.requests.cpu", set: 0.5}, {name: same, field: spec.hostNetwork, set: false}]}}
  pod: {containers: [{name: a, image: a, resources: {requests: {cpu: 500m}}}, {name: b, image: b}]}
  finding: "p/r: spec.containers[1].resources.requests.cpu: would be set to 0.5"
- {name: an unknown field, rules: [{name: r, field: spec.hostnam, set: h}], fault: 'no matched kind has spec.hostnam'}
- {name: an unknown field in a value, rules: [{name: r, field: spec.tolerations, add: {kye: a}}], fault: 'spec.tolerations[*].kye: unknown field'}
- {name: an unknown field in a merge, rules: [{name: r, merge: {spec: {hostnam: h}}}], fault: 'no matched kind has spec.hostnam'}
- {name: a misspelt field of an item, rules: [{name: r, field: "containers[*].tty", as: [c], set: true, when: c.nmae == 'a'}], fault: 'has no field "nmae"'}
- {name: add to what is no list, rules: [{name: r, field: spec.hostname, add: h}], fault: add needs a list}
- {name: two verbs, rules: [{name: r, field: spec.hostname, set: h, remove: true}], fault: exactly one of}
- {name: a change and a demand, rules: [{name: r, field: spec.hostname, set: h, required: true}], fault: either changes an object or makes demands}
- {name: the namespace, rules: [{name: r, field: metadata.namespace, set: other}], fault: no rule can change metadata.namespace}
- {name: a default that the server has given already, rules: [{name: r, field: "containers[*].imagePullPolicy", default: Never}], fault: seldom or never used}
- name: a value that grows
  rules: [{name: r, field: "containers[*].image", set: "r/${self}"}]
  fault: grows with each write
  patch: ['replace spec.containers[0].image "r/a:1"', 'replace spec.containers[1].image "r/b:1"']
- name: two constants for one field
  rules: [{name: a, field: spec.hostname, set: a, when: has(object.spec.subdomain)}, {name: b, field: spec.hostname, set: b}]
  fault: this rule and test/a set spec.hostname to different values
- name: a narrower rule may follow a wider one
  rules: [{name: a, field: spec.hostname, set: a}, {name: b, field: spec.hostname, set: b, when: "object.metadata.name == 'web'"}]
  patch: [add spec.hostname "b"]
- name: a tenant cannot change objects
  policy: "{apiVersion: bylaw.dev/v1alpha1, kind: Bylaw, metadata: {name: p}, spec: {action: Enforce, match: {kinds: [Pod]}, rules: [{name: r, field: spec.hostname, set: h}]}}"
  fault: a Bylaw may not change objects
- name: only updates of Pods
  policy: |
    {apiVersion: bylaw.dev/v1alpha1, kind: ClusterBylaw, metadata: {name: p}, spec: {action: Enforce, podControllers: None,
      match: {kinds: [Pod], operations: [UPDATE]}, rules: [{name: r, field: spec.hostname, set: h}]}}
  fault: changed only when it is created
- name: a Secret stays out of objects
  policy: |
    {apiVersion: bylaw.dev/v1alpha1, kind: ClusterBylaw, metadata: {name: p}, spec: {action: Enforce, match: {kinds: [Pod]},
      params: {secret: {namespace: s, name: s}}, rules: [{name: r, field: spec.hostname, set: "${params.key}"}]}}
  fault: would copy the Secret
