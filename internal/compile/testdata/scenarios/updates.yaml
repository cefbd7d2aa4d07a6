- scenario: an update is judged on what it adds
  spec:
    match: {kinds: [Pod]}
    rules:
    - {name: image, field: "containers[*].image", pattern: ^good}
    - {name: args, field: "containers[*].args[*]", pattern: ^good}
    - {name: directory, field: "containers[*].workingDir", required: true, when: has(object.spec.hostname)}
  cases:
  - in: Deployment
    old: {spec: {containers: [{name: a, image: bad, args: [bad]}]}}
    new: {spec: {containers: [{name: b, image: good}, {name: a, image: bad, args: [good, bad]}]}}
  - in: Deployment
    old: {spec: {containers: [{name: a, image: bad}]}}
    new: {spec: {containers: [{name: a, image: worse}]}}
    want: ["p/image: spec.template.spec.containers[0].image: must match ^good, not worse"]
  - in: Deployment
    old: {spec: {containers: [{name: a, image: bad}]}}
    new: {spec: {containers: [{name: a, image: bad}, {name: b, image: bad}]}}
    want: ["p/image: spec.template.spec.containers[1].image: must match ^good, not bad"]
  - in: Deployment
    old: {spec: {hostname: h, containers: [{name: a, image: good}]}}
    new: {spec: {hostname: h, containers: [{name: a, image: good2}, {name: b, image: good}]}}
    want: ["p/directory: spec.template.spec.containers[1].workingDir: is required"]
  - in: Deployment
    old: {spec: {containers: [{name: a, image: good}]}}
    new: {spec: {hostname: h, containers: [{name: a, image: good}]}}
    want: ["p/directory: spec.template.spec.containers[0].workingDir: is required"]

- scenario: a value that was right before is not forgiven when its context changes
  spec:
    match: {kinds: [ConfigMap]}
    exclude: [{objectSelector: {matchLabels: {exempt: "true"}}}]
    variables: [{name: most, expression: int(object.data.most)}]
    rules: [{name: within, field: data.count, require: int(self) <= variables.most, message: is over}]
  cases:
  - {old: {kind: ConfigMap, data: {count: "5", most: "4"}}, new: {kind: ConfigMap, data: {count: "5", most: "3"}}}
  - {old: {kind: ConfigMap, data: {count: "5", most: "5"}}, new: {kind: ConfigMap, data: {count: "5", most: "3"}}, want: ["p/within: data.count: is over"]}
  - old: {kind: ConfigMap, metadata: {labels: {exempt: "true"}}, data: {count: "5", most: "3"}}
    new: {kind: ConfigMap, data: {count: "5", most: "3"}}
    want: ["p/within: data.count: is over"]

- scenario: a whole-object rule is forgiven if the old object broke it, and a rule on the request never
  spec:
    match: {kinds: [ConfigMap]}
    rules: [{name: small, require: size(object.data) < 2}]
  others:
    q:
      match: {kinds: [ConfigMap], objectSelector: {matchLabels: {frozen: "true"}}}
      rules: [{name: frozen, require: "request.operation == 'CREATE'", message: is frozen}]
  cases:
  - {old: {kind: ConfigMap, data: {a: a, b: b}}, new: {kind: ConfigMap, data: {a: a, b: b, c: c}}}
  - {old: {kind: ConfigMap, data: {a: a}}, new: {kind: ConfigMap, data: {a: a, b: b}}, want: ["p/small: must satisfy size(object.data) < 2"]}
  - {old: {kind: ConfigMap, metadata: {labels: {frozen: "true"}}, data: {a: a}}, new: {kind: ConfigMap, data: {a: a}}, want: ["q/frozen: is frozen"]}

- scenario: podSecurity is forgiven per check and container
  spec:
    match: {kinds: [Pod]}
    rules: [{name: baseline, podSecurity: {level: baseline}}]
  cases:
  - in: Deployment
    old: {spec: {containers: [{name: a, image: one, securityContext: {privileged: true}}]}}
    new: {spec: {containers: [{name: a, image: two, securityContext: {privileged: true}}]}}
  - in: Deployment
    old: {spec: {containers: [{name: a, securityContext: {privileged: true}}]}}
    new: {spec: {hostPID: true, containers: [{name: a, securityContext: {privileged: true}}, {name: b, securityContext: {privileged: true}}]}}
    want: ["p/baseline: spec.template.spec.hostPID: ", "p/baseline: spec.template.spec.containers[1].securityContext.privileged: "]

- scenario: AllowRule forgives a rule that the old object broke anywhere
  spec:
    existing: AllowRule
    match: {kinds: [ConfigMap]}
    rules: [{name: a, field: "data[*]", enum: [a]}]
  cases:
  - {old: {kind: ConfigMap, data: {one: b}}, new: {kind: ConfigMap, data: {one: c, two: d}}}
  - {old: {kind: ConfigMap, data: {one: a}}, new: {kind: ConfigMap, data: {one: c}}, want: ["p/a: data.one: must be a, not c"]}

- scenario: existing Deny forgives nothing but the removal of finalizers # kyverno 8815
  spec:
    existing: Deny
    match: {kinds: [Pod]}
    rules: [{name: owner, field: metadata.labels.owner, required: true}]
  cases:
  - {old: {metadata: {finalizers: [example.com/a, example.com/b]}}, new: {metadata: {finalizers: [example.com/b]}}}
  - {old: {metadata: {finalizers: [example.com/a]}}, new: {}}
  - {old: {metadata: {finalizers: [example.com/a]}}, new: {metadata: {labels: {a: b}}}, want: ["p/owner: metadata.labels.owner: is required"]}
  - {old: {metadata: {finalizers: [example.com/a]}}, new: {spec: {activeDeadlineSeconds: 5}}, want: ["p/owner: metadata.labels.owner: is required"]}
  - {old: {metadata: {finalizers: [example.com/a]}}, new: {metadata: {finalizers: [example.com/b]}}, want: ["p/owner: metadata.labels.owner: is required"]}

- scenario: immutable refuses to change, set or remove a value
  spec:
    match: {kinds: [Pod]}
    rules:
    - {name: team, field: metadata.labels.team, immutable: true}
    - {name: image, field: "containers[*].image", immutable: true, when: "oldSelf.contains('@')"}
  cases:
  - {new: {metadata: {labels: {team: a}}}}
  - {old: {metadata: {labels: {team: a}}}, new: {metadata: {labels: {team: a, other: b}}}}
  - {old: {metadata: {labels: {team: a}}}, new: {metadata: {labels: {team: b}}}, want: ["p/team: metadata.labels.team: is immutable"]}
  - {old: {metadata: {labels: {team: a}}}, new: {}, want: ["p/team: metadata.labels.team: is immutable"]}
  - {old: {}, new: {metadata: {labels: {team: a}}}, want: ["p/team: metadata.labels.team: is immutable"]}
  - in: Deployment
    old: {spec: {containers: [{name: a, image: "a@1"}, {name: b, image: b}]}}
    new: {spec: {containers: [{name: c, image: c}, {name: b, image: b2}, {name: a, image: "a@2"}]}}
    want: ["p/image: spec.template.spec.containers[2].image: is immutable"]

- scenario: a rule that reads oldSelf waits for an old value, and is never forgiven
  spec:
    match: {kinds: [ConfigMap]}
    rules: [{name: grows, field: "data[*]", pattern: "^[0-9]$", require: self > oldSelf, message: "${self} after ${oldSelf}"}]
  cases:
  - {new: {kind: ConfigMap, data: {a: "1"}}}
  - {new: {kind: ConfigMap, data: {a: x}}, want: ["p/grows: data.a: x after null"]}
  - {old: {kind: ConfigMap, data: {a: "1"}}, new: {kind: ConfigMap, data: {a: "2", b: "0"}}}
  - {old: {kind: ConfigMap, data: {a: "1"}}, new: {kind: ConfigMap, data: {a: "1", b: "0"}}, want: ["p/grows: data.a: 1 after 1"]}

- scenario: without operations a rule lets deletions be # kyverno 10745
  spec:
    match: {kinds: [RoleBinding]}
    rules: [{name: subjects, require: "object.subjects.all(s, s.name != 'system:anonymous')"}]
  cases:
  - old: {kind: RoleBinding, roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: r}, subjects: [{kind: User, name: ann}]}

- scenario: a deletion is judged on the old object # gatekeeper 3902
  spec:
    match: {kinds: [Namespace], operations: [DELETE]}
    rules: [{name: protected, field: metadata.labels.protected, enum: ["false"], message: "${oldObject.metadata.name} is protected"}]
  cases:
  - {old: {kind: Namespace, metadata: {name: scratch}}}
  - {old: {kind: Namespace, metadata: {name: vault, labels: {protected: "true"}}}, want: ["p/protected: metadata.labels.protected: vault is protected"]}

- scenario: rules on different operations share a policy
  spec:
    match: {kinds: [ConfigMap], operations: ["*"], names: ["keep-*"]}
    rules: [{name: a, field: data.a, enum: [a]}]
  others:
    q:
      match: {kinds: [ConfigMap], operations: [CREATE]}
      rules: [{name: b, require: "!has(object.data) || !has(object.data.b)", message: no b}]
  cases:
  - {old: {kind: ConfigMap, metadata: {name: keep-1}, data: {a: b, b: b}}, want: ["p/a: data.a: must be a, not b"]}
  - {old: {kind: ConfigMap, data: {a: b, b: b}}}
  - {new: {kind: ConfigMap, metadata: {name: keep-2}, data: {a: b, b: b}}, want: ["p/a: data.a: must be a, not b", "q/b: no b"]}
