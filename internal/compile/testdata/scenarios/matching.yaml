- scenario: a condition reads the namespace's labels without an error # kyverno 17018
  spec:
    match: {kinds: [Pod], conditions: ["namespaceObject.metadata.?labels.stage.orValue('') == 'production'"]}
    rules: &owner [{name: owner, field: metadata.labels.owner, required: true}]
  cases:
  - {new: {}}
  - {namespace: shop, new: {metadata: {labels: {owner: ann}}}}
  - {namespace: shop, new: {}, want: &noOwner ["p/owner: metadata.labels.owner: is required"]}

- scenario: a template gets the verdict of its Pod # kyverno 12383
  spec:
    match:
      kinds: [Pod]
      objectSelector: {matchLabels: {tier: web}}
      conditions: [{name: pod, expression: "object.kind == 'Pod' && has(object.spec.hostname) && oldObject == null"}]
    variables: [{name: pod, expression: object}]
    rules:
    - name: host
      require: "variables.pod.spec.hostname == [object.metadata][0].labels.tier + '-' + variables.pod.metadata.namespace"
      message: "${object.metadata.namespace}/${object.?metadata.value().labels.tier}"
  cases:
  - {new: {metadata: {labels: {tier: web}}, spec: {hostname: x}}, want: ["p/host: default/web"]}
  - {in: CronJob, new: {metadata: {labels: {tier: web}}, spec: {hostname: x}}, want: ["p/host: spec.jobTemplate.spec.template: default/web"]}
  - {in: CronJob, new: {metadata: {labels: {tier: web}}, spec: {hostname: web-default}}}
  - {in: CronJob, new: {metadata: {labels: {tier: web}}}}
  - {in: CronJob, new: {spec: {hostname: x}}}

- scenario: with podControllers None only Pods and declared templates are judged
  spec:
    match: {kinds: [Pod]}
    podControllers: None
    podTemplates: [{kind: example.com/Widget, path: spec.pod}]
    rules: *owner
  cases:
  - {new: {}, want: *noOwner}
  - {in: Deployment, new: {}}
  - {new: {kind: Widget, spec: {}}}
  - {new: {kind: Widget, spec: {pod: {spec: {}}}}, want: ["p/owner: spec.pod.metadata.labels.owner: is required"]}

- scenario: an exclusion may name the kind that holds the template
  spec:
    match: {kinds: [Pod]}
    exclude: [{kinds: [CronJob]}, {kinds: [Pod], names: ["debug-?"]}]
    rules: *owner
  cases:
  - {in: CronJob, new: {}}
  - {in: Deployment, new: {metadata: {name: debug-1}}}
  - {in: Deployment, new: {metadata: {name: debug-10}}, want: ["p/owner: spec.template.metadata.labels.owner: is required"]}

- scenario: fields of a match are ANDed, and entries and alternatives ORed
  spec:
    match:
      kinds: [ConfigMap, Secret]
      namespaces: [default, "sh*"]
      anyOf:
      - {kinds: [Secret]}
      - {namespaceSelector: {matchExpressions: [{key: stage, operator: Exists}]}, objectSelector: {matchExpressions: [{key: a, operator: NotIn, values: [b, ""]}]}}
    rules: *owner
  cases:
  - {new: {kind: Secret}, want: *noOwner}
  - {new: {kind: ConfigMap}}
  - {namespace: legacy, new: {kind: Secret}}
  - {namespace: shop, new: {kind: ConfigMap}, want: *noOwner}
  - {namespace: shop, new: {kind: ConfigMap, metadata: {labels: {a: ""}}}}

- scenario: a glob does not exempt a subnamespace, and a subtree does
  spec:
    match: {kinds: [ConfigMap]}
    exclude: [{namespaces: ["shop*"]}, {subtrees: [legacy]}]
    rules: *owner
  cases:
  - {namespace: shop, new: {kind: ConfigMap}}
  - {namespace: shop-dev, new: {kind: ConfigMap}, want: *noOwner}
  - {namespace: legacy, new: {kind: ConfigMap}}
  - {namespace: legacy-dev, new: {kind: ConfigMap}}

- scenario: a Namespace is in itself, and other cluster-scoped objects are in none
  spec:
    match: {kinds: ["*"], objectSelector: {matchLabels: {judged: "true"}}}
    exclude: [{namespaces: [free]}, {namespaceSelector: {matchExpressions: [{key: stage, operator: DoesNotExist}]}}]
    rules: *owner
  cases:
  - {new: {kind: Namespace, metadata: {name: free, labels: {judged: "true", stage: a}}}}
  - {new: {kind: Namespace, metadata: {labels: {judged: "true"}}}}
  - {new: {kind: Namespace, metadata: {labels: {judged: "true", stage: a}}}, want: *noOwner}
  - {new: {kind: ClusterRole, metadata: {labels: {judged: "true"}}}, want: *noOwner}
  - {new: {kind: ConfigMap, metadata: {labels: {judged: "true"}}}}
  - {namespace: shop, new: {kind: ConfigMap, metadata: {labels: {judged: "true"}}}, want: *noOwner}

- scenario: the first override that matches gives the action
  spec:
    actionOverrides:
    - {action: Enforce, match: {names: [strict]}}
    - {action: Warn, match: {subtrees: [legacy]}}
    - {action: Audit, match: {namespaces: [shop, legacy]}}
    match: {kinds: [ConfigMap]}
    rules: *owner
  cases:
  - {new: {kind: ConfigMap}, want: *noOwner}
  - {namespace: legacy, new: {kind: ConfigMap, metadata: {name: strict}}, want: *noOwner}
  - {namespace: legacy, new: {kind: ConfigMap}, want: ["Warn p/owner: metadata.labels.owner: is required"]}
  - {namespace: shop, new: {kind: ConfigMap}, want: ["Audit p/owner: metadata.labels.owner: is required"]}

- scenario: each policy acts on its own action # kyverno 601
  spec:
    action: Warn
    match: {kinds: [ConfigMap]}
    rules: [{name: a, field: "data[*]", enum: [a]}, {name: broken, field: data.number, require: int(self) > 0}]
  others:
    q: {match: {kinds: [ConfigMap]}, rules: [{name: b, field: data.b, enum: [a]}]}
  cases:
  - {new: {kind: ConfigMap, data: {a: x}}, want: ["Warn p/a: data.a: must be a, not x"]}
  - {new: {kind: ConfigMap, data: {b: x}}, want: ["Warn p/a: data.b: must be a, not x", "q/b: data.b: must be a, not x"]}
  - {new: {kind: ConfigMap, data: {number: a}}, want: [ignored p/broken]}

- scenario: an exception lifts its rules until it expires # kyverno 17474
  spec:
    match: {kinds: [ConfigMap]}
    rules: [{name: owner, field: metadata.labels.owner, required: true}, {name: a, field: data.a, enum: [a]}]
    exceptions:
    - {name: live, expires: "2030-01-02T00:00:00Z", rules: [owner], match: {namespaces: [shop]}}
    - {name: ended, expires: "2029-12-31T00:00:00Z", match: {namespaces: [legacy]}}
  cases:
  - {namespace: shop, new: {kind: ConfigMap}}
  - {namespace: shop, new: {kind: ConfigMap, data: {a: b}}, want: ["p/a: data.a: must be a, not b"]}
  - {namespace: legacy, new: {kind: ConfigMap}, want: *noOwner}

- scenario: a Bylaw governs its namespace and the descendants, and no other
  owner: shop
  spec: {match: {kinds: [ConfigMap]}, rules: *owner}
  cases:
  - {namespace: shop, new: {kind: ConfigMap}, want: *noOwner}
  - {namespace: shop-dev, new: {kind: ConfigMap}, want: *noOwner}
  - {namespace: legacy, new: {kind: ConfigMap}}

- scenario: many rules on pods stand behind a gate, and one refusal lists them all
  gated: true
  spec:
    match: {kinds: [Pod]}
    variables: [{name: banned, expression: "['a', 'b']"}]
    rules:
    - {name: r0, field: "containers[*].env[*].name", require: "!(self in variables.banned)", message: is banned}
    - {name: r1, field: "containers[*].image", pattern: ^image}
    - {name: r2, field: metadata.labels.number, require: int(self) > 0}
    - {name: r3, field: spec.hostNetwork, enum: [false]}
    - {name: r4, field: spec.hostPID, enum: [false]}
    - {name: r5, field: spec.hostIPC, enum: [false]}
    - {name: r6, field: "containers[*].args[*]", maxLength: 9}
    - {name: r7, field: "spec.volumes[*].name", maxLength: 40}
    - {name: r8, field: metadata.labels.team, immutable: true}
    - {name: r9, podSecurity: {level: baseline}}
  cases:
  - {new: {}}
  - {in: CronJob, new: {}}
  - {new: {metadata: {labels: {number: x}}}, want: [error p/r2]}
  - {in: Deployment, old: {spec: {containers: [{name: a, image: bad}]}}, new: {spec: {hostname: h, containers: [{name: a, image: bad}]}}}
  - new: {spec: {containers: [{name: c, image: bad, env: [{name: c}, {name: b}]}]}}
    want: ["p/r0: spec.containers[0].env[1].name: is banned", "p/r1: spec.containers[0].image: must match ^image, not bad"]
