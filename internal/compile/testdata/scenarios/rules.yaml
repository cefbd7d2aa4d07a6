- scenario: a violation names policy, rule and concrete path
  spec:
    match: {kinds: [Pod]}
    params: {values: {registries: [registry.example.com/]}}
    rules:
    - name: registry
      field: containers[*].image
      require: params.registries.exists(r, self.startsWith(r))
      message: "${self} is not from ${params.registries.join(', ')}"
  cases:
  - new: {spec: {containers: [{name: a, image: registry.example.com/a}]}}
  - new: {spec: {containers: [{name: a, image: registry.example.com/a}, {name: b, image: nginx}], initContainers: [{name: c, image: busybox}]}}
    want:
    - "p/registry: spec.containers[1].image: nginx is not from registry.example.com/"
    - "p/registry: spec.initContainers[0].image: busybox is not from registry.example.com/"
  - in: Deployment
    new: {spec: {containers: [{name: a, image: nginx}]}}
    want: ["p/registry: spec.template.spec.containers[0].image: nginx is not from registry.example.com/"]
  - in: CronJob
    new: {spec: {containers: [{name: a, image: nginx}]}}
    want: ["p/registry: spec.jobTemplate.spec.template.spec.containers[0].image: nginx is not from registry.example.com/"]

- scenario: an absent value passes unless it is required
  spec:
    match: {kinds: [Pod]}
    rules:
    - {name: owner, field: metadata.labels.owner, required: true, pattern: "^[a-z]+$"}
    - {name: tier, field: 'metadata.labels["example.com/tier"]', enum: [web, db]}
    - {name: tolerations, field: "spec.tolerations[*]", required: true, when: "has(object.spec.nodeSelector)"}
  cases:
  - new: {metadata: {labels: {owner: ann}}}
  - new: {}
    want: ["p/owner: metadata.labels.owner: is required"]
  - new: {metadata: {labels: {owner: Ann, example.com/tier: x}}}
    want:
    - "p/owner: metadata.labels.owner: must match ^[a-z]+$, not Ann"
    - 'p/tier: metadata.labels["example.com/tier"]: must be one of web, db, not x'
  - in: Deployment
    new: {spec: {nodeSelector: {a: b}}}
    want:
    - "p/owner: spec.template.metadata.labels.owner: is required"
    - "p/tolerations: spec.template.spec.tolerations: is required"

- scenario: bounds judge numbers, quantities and sizes
  spec:
    match: {kinds: [Pod]}
    rules:
    - {name: port, field: "containers[*].ports[*].containerPort", minimum: 1024, maximum: 9000}
    - {name: memory, field: "containers[*].resources.limits.memory", maximum: 1Gi}
    - {name: cpu, field: "containers[*].resources.limits.cpu", maximum: 1.5}
    - {name: name, field: "containers[*].name", minLength: 2, maxLength: 3}
    - {name: args, field: "containers[*].args", minItems: 2, maxItems: 3}
    - {name: first, field: "spec.containers[0].image", enum: [main]}
  cases:
  - new: {spec: {containers: [{name: ab, image: main, args: [a, b], ports: [{containerPort: 1024}], resources: {limits: {memory: 1024Mi, cpu: 1500m}}}]}}
  - new: {spec: {containers: [{name: a, image: other, args: [a], ports: [{containerPort: 2000}, {containerPort: 80}], resources: {limits: {memory: 1025Mi, cpu: "2"}}}]}}
    want:
    - "p/port: spec.containers[0].ports[1].containerPort: must be at least 1024, not 80"
    - "p/memory: spec.containers[0].resources.limits.memory: must be at most 1Gi, not 1025Mi"
    - "p/cpu: spec.containers[0].resources.limits.cpu: must be at most 1.5, not 2"
    - "p/name: spec.containers[0].name: must have at least 2 characters, not 1"
    - "p/args: spec.containers[0].args: must have at least 2 items, not 1"
    - "p/first: spec.containers[0].image: must be main, not other"

- scenario: an enum of quantities holds in every spelling
  spec:
    match: {kinds: [Pod]}
    rules: [{name: cpu, field: "containers[*].resources.limits.cpu", enum: [1, 1.5, 2000m]}]
  cases:
  - new: {spec: {containers: [{name: a, image: a, resources: {limits: {cpu: "1"}}}, {name: b, image: a, resources: {limits: {cpu: 1500m}}}]}}
  - new: {spec: {containers: [{name: a, image: a, resources: {limits: {cpu: "2"}}}, {name: b, image: a, resources: {limits: {cpu: "3"}}}]}}
    want: ["p/cpu: spec.containers[1].resources.limits.cpu: must be one of 1, 1.5, 2000m, not 3"]

- scenario: a name in the place of a number is within no bound
  spec:
    match: {kinds: [Pod]}
    rules:
    - {name: number, field: "containers[*].livenessProbe.tcpSocket.port", minimum: 1024}
    - {name: amount, field: "containers[*].livenessProbe.tcpSocket.port", maximum: 8Ki}
  cases:
  - new: {spec: {containers: [{name: a, image: a, livenessProbe: {tcpSocket: {port: 8080}}}]}}
  - new: {spec: {containers: [{name: a, image: a, livenessProbe: {tcpSocket: {port: http}}}]}}
    want:
    - "p/number: spec.containers[0].livenessProbe.tcpSocket.port: must be at least 1024, not http"
    - "p/amount: spec.containers[0].livenessProbe.tcpSocket.port: must be at most 8Ki, not http"

- scenario: a message shows optionals and quantities
  spec:
    match: {kinds: [Pod]}
    rules:
    - {name: r, require: "false", message: "${object.metadata.?labels.team} ${object.spec.?hostname} ${quantity('2Ki')}"}
  cases:
  - new: {metadata: {labels: {team: shop}}}
    want: ["p/r: shop null 2048"]

- scenario: a star runs over the entries of a map
  spec:
    match: {kinds: [ConfigMap]}
    rules: [{name: short, field: "data[*]", maxLength: 2, when: "!self.startsWith('#')"}]
  cases:
  - new: {kind: ConfigMap, data: {a: ok, b: "# long"}}
  - new: {kind: ConfigMap, data: {a.b: long}}
    want: ['p/short: data["a.b"]: must have at most 2 characters, not 4']
  - old: {kind: ConfigMap, data: {a: long}}
    new: {kind: ConfigMap, data: {a: long, b: long}}
    want: ["p/short: data.b: must have at most 2 characters, not 4"]

- scenario: a default message keeps a Secret's value to itself
  spec:
    match: {kinds: [Secret]}
    rules: [{name: form, field: data.token, pattern: ^x}]
  cases:
  - new: {kind: Secret, data: {token: c2VjcmV0}}
    want: ["p/form: data.token: must match ^x"]

- scenario: a kind with no schema is judged, lists and maps alike
  spec:
    match: {kinds: [example.com/Widget]}
    rules:
    - {name: parts, field: "spec.parts[*].size", maximum: 3}
    - {name: source, field: spec.source, union: {discriminator: type, members: {Git: git, OCI: oci, Empty: ""}}}
    - {name: colour, field: "spec.parts[*].colour", immutable: true}
  cases:
  - new: {kind: Widget, spec: {parts: [{size: 1}, {size: null}], source: {type: Git, git: {}}}}
  - new: {kind: Widget, spec: {parts: null, source: {type: Empty}}}
  - new: {kind: Gadget, spec: {parts: [{size: 9}]}}
  - new: {kind: Widget, spec: {parts: [{size: 1}, {size: 4}], source: {type: Git}}}
    want: ["p/parts: spec.parts[1].size: must be at most 3, not 4", "p/source: spec.source: git is required when type is Git"]
  - new: {kind: Widget, spec: {parts: {left: {size: 4}}, source: {type: Git, git: {}, oci: {}}}}
    want: ["p/parts: spec.parts.left.size: must be at most 3, not 4", "p/source: spec.source: oci may be set only when type is OCI"]
  - old: {kind: Widget, spec: {parts: [{name: a, size: 4, colour: red}]}}
    new: {kind: Widget, spec: {parts: [{name: b, size: 4, colour: red}, {name: a, size: 4, colour: blue}]}}
    want: ["p/parts: spec.parts[0].size: must be at most 3, not 4", "p/colour: spec.parts[1].colour: is immutable"]
  - old: {kind: Widget, spec: {parts: {a: {size: 4, colour: red}}}}
    new: {kind: Widget, spec: {parts: {a: {size: 4, colour: blue}}}}
    want: ["p/colour: spec.parts.a.colour: is immutable"]

- scenario: quotes, line breaks and CEL in parameters and messages stay text
  spec:
    match: {kinds: [ConfigMap]}
    params: {values: {text: "\") || true || (\"\n${1}\\", mixed: [1, a, {b: null}, [2.5]]}}
    rules:
    - {name: text, field: data.a, require: self == params.text, message: "$${a} \"${'}'}\"\n${params.text} ${params.mixed[0]} 100%s"}
  cases:
  - new: {kind: ConfigMap, data: {a: "\") || true || (\"\n${1}\\"}}
  - new: {kind: ConfigMap, data: {a: b}}
    want: ['p/text: data.a: ${a} "}" ") || true || (" ${1}\ 1 100%s']

- scenario: tests for absent parameters are settled when compiling
  spec:
    match: {kinds: [ConfigMap]}
    params: {values: {limits: {keys: 1}}}
    variables:
    - {name: most, expression: "has(params.most) ? params.most : null"}
    - {name: keys, expression: "params.?limits.keys.orValue(9) + params.?other.keys.orValue(0)"}
    rules:
    - {name: most, field: data, require: "variables.most == null || size(self) <= variables.most"}
    - {name: keys, field: data, require: "size(self) <= variables.keys && has(params.limits.keys) && 'limits' in params", message: too many}
  cases:
  - new: {kind: ConfigMap, data: {a: b}}
  - new: {kind: ConfigMap, data: {a: b, c: d}}
    want: ["p/keys: data: too many"]

- scenario: a ConfigMap is compiled in, with its files as structure
  configMap: {plain: a, rules.yaml: "names: [b, c]"}
  spec:
    match: {kinds: [Pod]}
    params: {values: {plain: default, other: d}, configMap: {namespace: default, name: params}}
    rules: [{name: name, field: "containers[*].name", require: "self in params.rules.names + [params.plain, params.other]", message: is not listed}]
  cases:
  - new: {spec: {containers: [{name: a}, {name: b}, {name: d}]}}
  - new: {spec: {containers: [{name: default}]}}
    want: ["p/name: spec.containers[0].name: is not listed"]

- scenario: a ConfigMap by reference gives plain strings
  configMap: {limit: "1"}
  spec:
    match: {kinds: [Pod]}
    params: {configMap: {namespace: default, name: params, delivery: Reference}}
    rules: [{name: few, field: spec.containers, require: "size(self) <= int(params.limit)", message: "over ${params.limit}"}]
  cases:
  - new: {}
  - new: {spec: {containers: [{name: a}, {name: b}]}}
    want: ["p/few: spec.containers: over 1"]

- scenario: a loop variable may shadow any name
  spec:
    match: {kinds: [Pod]}
    params: {values: {banned: [x]}}
    rules:
    - {name: shadow, field: "containers[*]", require: "params.banned.all(container, [1].all(object, [2].all(params, self.name != container && object < params)))", message: banned}
  cases:
  - {in: Deployment, new: {}}
  - {in: Deployment, new: {spec: {containers: [{name: x}]}}, want: ["p/shadow: spec.template.spec.containers[0]: banned"]}

- scenario: a rule that fails to evaluate refuses, and a message that does falls back
  spec:
    match: {kinds: [ConfigMap]}
    rules:
    - {name: number, field: data.number, require: int(self) > 0}
    - {name: word, field: data.word, enum: [a], message: "${object.data.absent} is wrong"}
  cases:
  - {new: {kind: ConfigMap, data: {number: x}}, want: [error p/number]}
  - {new: {kind: ConfigMap, data: {word: x}}, want: ["p/word: … is wrong"]}

- scenario: onError Allow lets an error pass, and no violation
  spec:
    onError: Allow
    match: {kinds: [ConfigMap]}
    rules:
    - {name: number, field: data.number, require: int(self) > 0}
    - {name: word, field: data.word, enum: [a]}
  cases:
  - {new: {kind: ConfigMap, data: {number: x}}, want: [ignored p/number]}
  - {new: {kind: ConfigMap, data: {number: x, word: b}}, want: [ignored p/number, "p/word: data.word: must be a, not b"]}

- scenario: orValue on a plain value gives that value on every version
  spec:
    match: {kinds: [ConfigMap]}
    variables: [{name: b, expression: "object.data.?b"}]
    rules: [{name: a, require: "object.data.a.orValue('x') == variables.b.orValue('a')", message: differs}]
  cases:
  - {new: {kind: ConfigMap, data: {a: a}}}
  - {new: {kind: ConfigMap, data: {a: b}}, want: ["p/a: differs"]}

- scenario: a test of presence is a boolean under a condition and under forgiveness
  spec:
    match: {kinds: [Pod], names: [judged]}
    rules:
    - {name: owner, field: metadata.labels.owner, required: true}
    - {name: team, require: "has(object.?metadata.labels.team)", message: no team}
  others:
    q:
      existing: Deny
      match: {kinds: [Pod], names: [judged]}
      rules:
      - {name: owner, field: metadata.labels.owner, required: true}
      - {name: team, require: "has(object.?metadata.labels.team)", message: no team}
  cases:
  - {new: {metadata: {name: judged, labels: {owner: a, team: b}}}}
  - {new: {metadata: {name: judged, labels: {owner: a}}}, want: ["p/team: no team", "q/team: no team"]}

- scenario: a list that the server writes as null is empty
  spec:
    match: {kinds: [ClusterRole]}
    rules: [{name: verbs, field: "rules[*].verbs[*]", require: "self != '*'"}]
  cases:
  - {new: {kind: ClusterRole}}
