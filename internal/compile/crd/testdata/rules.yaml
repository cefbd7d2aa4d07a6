# One rule of every sort that crd place tells apart.
apiVersion: bylaw.dev/v1alpha1
kind: ClusterBylaw
metadata: {name: app}
spec:
  action: Enforce
  match: {kinds: [example.com/App]}
  params: {values: {protocols: [TCP, UDP], most: 9}}
  variables:
  - {name: limit, expression: "object.spec.?limit.orValue(params.most)"}
  rules:
  - {name: name, field: metadata.name, maxLength: 12}
  - {name: owner, field: metadata.labels.owner, pattern: "^[a-z]+$"}
  - {name: replicas, field: spec.replicas, minimum: 1, maximum: 7.5}
  - {name: huge, field: spec.replicas, maximum: 5000000000}
  - {name: ratio, field: spec.ratio, minimum: 0.5, maximum: 2.5}
  - {name: halves, field: spec.ratio, require: self / 2 < 5}
  - {name: tier, field: spec.tier, pattern: "^[^x]", minLength: 2}
  - {name: class, field: spec.class, enum: [a, b, d], immutable: true}
  - {name: note, field: spec.note, maxLength: 3}
  - {name: timeout, field: spec.timeout, require: "self != '60m'"}
  - {name: memory, field: spec.memory, maximum: 1Gi}
  - {name: settings, field: spec.settings, maxItems: 2}
  - {name: values, field: "spec.settings[*]", minLength: 1}
  - {name: mode, field: spec.settings.mode, enum: [fast, safe]}
  - {name: extra, field: spec.extra.size, maximum: 3}
  - {name: first-tag, field: "spec.tags[0]", pattern: "^[ab]"}
  - {name: tag-order, field: spec.tags, require: "self != ['b', 'a']"}
  - {name: source, field: spec.source, union: {discriminator: type, members: {Git: git, OCI: oci}}}
  - {name: url, field: spec.source.git.url, required: true, when: "object.spec.?source.?type.orValue('') == 'Git'"}
  - {name: port-number, field: "spec.ports[*].number", required: true, minimum: 1, immutable: true}
  - name: protocol
    field: spec.ports[*].protocol
    require: self in params.protocols
    message: ${self} is not one of ${params.protocols.join(', ')}
  - {name: low-ports, field: "spec.ports[*].number", when: "object.spec.tier == 'db'", maximum: 100}
  - {name: weight, field: "spec.steps[*].weight", maximum: 100}
  - {name: step-name, field: "spec.steps[*].name", immutable: true}
  - {name: step-pairs, field: spec.steps, require: "self.all(a, self.exists_one(b, a.?name == b.?name))"}
  - {name: within-limit, field: spec.replicas, require: self <= variables.limit, message: "${self} is over the limit"}
  - {name: odd-names, require: "!('max-age' in object.spec) || object.spec['max-age'] < 10 || has(object.spec.namespace)"}
  - {name: erring-when, field: spec.namespace, when: object.spec.source.type != 'None', minLength: 2}
  - {name: growing, field: spec.limit, require: self >= oldSelf}
  - {name: frozen-tier, field: spec.tier, when: "oldSelf == 'db'", immutable: true}
  - {name: own-namespace, field: spec.namespace, require: "self != request.namespace"}
  - {name: ready, field: status.replicas, minimum: 0}
