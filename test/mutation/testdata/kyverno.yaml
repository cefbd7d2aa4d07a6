- name: a conditional anchor chooses items
  kyverno: {mutate: {patchStrategicMerge: {spec: {containers: [{(image): "b:*", workingDir: /w}]}}}}
  patch: ['add spec.containers[1].workingDir "/w"']
- name: a conditional anchor outside a list decides on the whole patch
  kyverno: {mutate: {patchStrategicMerge: {metadata: {annotations: {a: b}}, spec: {(hostname): "?*"}}}}
- name: a global anchor asks for some item
  kyverno: {mutate: {patchStrategicMerge: {spec: {containers: [{<(image): "b:*"}], imagePullSecrets: [{name: pull}]}}}}
  pod: {imagePullSecrets: [{name: old}], containers: [{name: a, image: "a:1"}, {name: b, image: "b:1"}]}
  patch: ['add spec.imagePullSecrets[0] {"name":"pull"}']
- name: a global anchor that no item meets
  kyverno: {mutate: {patchStrategicMerge: {spec: {containers: [{<(image): "c:*"}], hostname: h}}}}
- name: add if not present, for each element
  kyverno:
    mutate:
      foreach:
      - list: request.object.spec.containers[]
        patchStrategicMerge: {spec: {containers: [{(name): "{{element.name}}", resources: {requests: {+(memory): 1Mi, +(cpu): 1m}}}]}}
  pod: {containers: [{name: a, image: a, resources: {requests: {cpu: "1"}}}, {name: b, image: b}]}
  patch: ['add spec.containers[0].resources.requests.memory "1Mi"', 'add spec.containers[1].resources {"requests":{"cpu":"1m","memory":"1Mi"}}']
- name: add if not present, below a conditional anchor
  kyverno: {mutate: {patchStrategicMerge: {spec: {volumes: [{(emptyDir): {+(sizeLimit): 1Mi}}]}}}}
  pod: {volumes: [{name: c, configMap: {name: c}}, {name: e, emptyDir: {}}], containers: [{name: a, image: a}]}
  patch: ['add spec.volumes[1].emptyDir.sizeLimit "1Mi"']
- name: directives and null
  kyverno:
    mutate:
      patchStrategicMerge: {spec: {hostname: null, nodeSelector: {$patch: replace, new: x}, containers: [{name: a, env: [{name: GONE, $patch: delete}]}]}}
  pod: {hostname: h, nodeSelector: {old: x}, containers: [{name: a, image: a, env: [{name: GONE}, {name: KEPT}]}]}
  patch: ["remove spec.containers[0].env[0]", remove spec.hostname, add spec.nodeSelector.new "x", remove spec.nodeSelector.old]
- name: variables in keys and values, and the value in place
  kyverno:
    context: [{name: who, variable: {jmesPath: request.object.metadata.name}}]
    mutate: {patchStrategicMerge: {metadata: {annotations: {"by-{{who}}": "{{ length(request.object.spec.containers) }} of ${x}"}}, spec: {hostname: "{{ to_upper('{{@}}') | to_lower(@) }}-2"}}}
  pod: {hostname: h, containers: [{name: a, image: a}]}
  patch: ['add metadata.annotations {"by-web":"1 of ${x}"}', replace spec.hostname "h-2"]
- name: a loop over other values than the object's lists
  kyverno:
    mutate:
      foreach:
      - list: "['x', 'y', 'z']"
        preconditions: {all: [{key: "{{element}}", operator: NotEquals, value: "y"}]}
        patchStrategicMerge: {spec: {volumes: [{name: "{{element}}", emptyDir: {}}]}}
  patch: ['add spec.volumes [{"emptyDir":{},"name":"x"},{"emptyDir":{},"name":"z"}]']
- name: a loop over a filtered list finds its items by name
  kyverno:
    mutate:
      foreach:
      - list: request.object.spec.containers[?name=='b']
        patchStrategicMerge: {spec: {containers: [{name: "{{element.name}}", image: "mirror.io/{{element.image}}"}]}}
  patch: ['replace spec.containers[1].image "mirror.io/b:1"']
- name: a group of a regular expression after a repetition
  kyverno:
    mutate:
      foreach:
      - list: request.object.spec.containers
        patchStrategicMerge: {spec: {containers: [{name: "{{element.name}}", image: "{{ regex_replace_all('^((?:[a-z]+\\.)+[a-z]+/)?(.*)$', '{{element.image}}', 'm.io/$2') }}"}]}}
  pod: {containers: [{name: a, image: eu.gcr.io/x/a}, {name: b, image: x/b}]}
  patch: ['replace spec.containers[0].image "m.io/x/a"', 'replace spec.containers[1].image "m.io/x/b"']
- name: the operations of a JSON patch
  kyverno:
    mutate:
      patchesJson6902: |-
        - {op: add, path: /metadata/annotations/a.io~1b, value: "{{ length(request.object.spec.containers) }}"}
        - {op: add, path: /spec/tolerations, value: []}
        - {op: add, path: /spec/tolerations/-, value: {key: a, operator: Exists}}
        - {op: add, path: /spec/containers/1/args/0, value: first}
        - {op: move, from: /spec/hostname, path: /spec/subdomain}
        - {op: remove, path: /spec/nodeName}
  pod: {hostname: h, containers: [{name: a, image: a}, {name: b, image: b, args: [x]}]}
  patch:
  - add metadata.annotations {"a.io/b":"2"}
  - add spec.containers[1].args[0] "first"
  - remove spec.hostname
  - add spec.subdomain "h"
  - add spec.tolerations [{"key":"a","operator":"Exists"}]
- name: nested loops with their indexes
  kyverno:
    mutate:
      foreach:
      - list: request.object.spec.containers
        foreach:
        - list: element.env || `[]`
          preconditions: {all: [{key: "{{ element1.value || '' }}", operator: Equals, value: "http:*"}]}
          patchesJson6902: |-
            - op: replace
              path: /spec/containers/{{elementIndex0}}/env/{{elementIndex1}}/value
              value: {{ replace_all(element1.value, 'http:', 'https:') }}
  pod: {containers: [{name: a, image: a}, {name: b, image: b, env: [{name: A}, {name: B, value: "http://x"}]}]}
  patch: ['replace spec.containers[1].env[1].value "https://x"']
- name: keys of a map are removed in a loop
  kyverno:
    mutate:
      foreach:
      - list: keys(request.object.spec.nodeSelector)
        preconditions: {all: [{key: "{{element}}", operator: Equals, value: "old*"}]}
        patchesJson6902: '[{"op": "remove", "path": "/spec/nodeSelector/{{element}}"}]'
  pod: {nodeSelector: {old1: x, old2: x, new: x}, containers: [{name: a, image: a}]}
  patch: [remove spec.nodeSelector.old1, remove spec.nodeSelector.old2]
- name: a variable without a value is an error
  kyverno: {mutate: {patchStrategicMerge: {spec: {hostname: "{{ request.object.spec.subdomain }}"}}}}
  finding: a variable of the rule has no value
- name: a Policy stays in its namespace
  policy: |
    {apiVersion: kyverno.io/v1, kind: Policy, metadata: {name: p, namespace: other}, spec: {rules: [
      {name: r, match: {resources: {kinds: [Pod]}}, mutate: {patchStrategicMerge: {spec: {hostname: other}}}}]}}
    ---
    {apiVersion: kyverno.io/v1, kind: Policy, metadata: {name: p, namespace: default}, spec: {rules: [
      {name: r, match: {resources: {kinds: [Pod]}}, mutate: {patchStrategicMerge: {spec: {subdomain: own}}}}]}}
  patch: [add spec.subdomain "own"]
- name: rules with different matches keep their order
  policy: |
    {apiVersion: kyverno.io/v1, kind: ClusterPolicy, metadata: {name: p}, spec: {rules: [
      {name: z, match: {resources: {kinds: [Pod]}}, mutate: {patchStrategicMerge: {spec: {hostname: z}}}},
      {name: m, match: {resources: {kinds: [Pod], namespaces: [default]}}, mutate: {patchStrategicMerge: {spec: {hostname: "{{@}}m"}}}},
      {name: a, match: {resources: {kinds: [Pod]}}, mutate: {patchStrategicMerge: {spec: {hostname: "{{@}}a"}}}}]}}
  patch: [add spec.hostname "zma"]
- name: a MutatingPolicy reaches pod templates
  policy: |
    apiVersion: policies.kyverno.io/v1
    kind: MutatingPolicy
    metadata: {name: p}
    spec:
      matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]}
      mutations:
      - patchType: ApplyConfiguration
        applyConfiguration:
          expression: 'Object{spec: Object.spec{containers: object.spec.containers.filter(c, c.name != "a").map(c, Object.spec.containers{name: c.name, tty: true})}}'
  object:
    apiVersion: batch/v1
    kind: Job
    metadata: {name: j}
    spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}, {name: b, image: b}]}}}
  patch: ["add spec.template.spec.containers[1].tty true"]
- {name: registry data, kyverno: {context: [{name: i, imageRegistry: {reference: a}}], mutate: {patchStrategicMerge: {spec: {hostname: h}}}}, fault: asks a registry}
- {name: other objects, kyverno: {mutate: {targets: [{kind: Secret}], patchStrategicMerge: {type: x}}}, fault: targets changes objects that already exist}
- name: indexes that an earlier operation has moved
  kyverno: {mutate: {patchesJson6902: '[{op: remove, path: /spec/containers/0/args/0}, {op: remove, path: /spec/containers/0/args/1}, {op: replace, path: /spec/containers/0/args/1, value: z}]'}}
  pod: {containers: [{name: a, image: a, args: [a, b, c, d]}]}
  patch: ["remove spec.containers[0].args[0]", 'replace spec.containers[0].args[1] "z"', "remove spec.containers[0].args[2]"]
- name: an index that counts a new item
  kyverno: {mutate: {patchesJson6902: '[{op: add, path: /spec/containers/0, value: {name: c}}, {op: add, path: /spec/containers/0/image, value: c}]'}}
  patch: ['add spec.containers[0] {"image":"c","name":"c"}']
- name: add makes the items that its path lacks
  kyverno:
    mutate:
      patchesJson6902: |-
        - op: add
          path: /spec/affinity/nodeAffinity/requiredDuringSchedulingIgnoredDuringExecution/nodeSelectorTerms/-1/matchExpressions/-1
          value: {key: k, operator: Exists}
  patch: ['add spec.affinity {"nodeAffinity":{"requiredDuringSchedulingIgnoredDuringExecution":{"nodeSelectorTerms":[{"matchExpressions":[{"key":"k","operator":"Exists"}]}]}}}']
- name: a negative index counts from the end
  kyverno: {mutate: {patchesJson6902: '[{op: add, path: /spec/tolerations/-1/effect, value: NoSchedule}]'}}
  pod: {tolerations: [{key: a}, {key: b}], containers: [{name: a, image: a}]}
  patch: ['add spec.tolerations[1].effect "NoSchedule"']
- name: a second loop sees what the first did
  kyverno:
    mutate:
      foreach:
      - {list: request.object.spec.containers, patchStrategicMerge: {spec: {containers: [{name: "{{element.name}}", image: "{{ replace_all(element.image, 'a', 'x') }}"}]}}}
      - {list: request.object.spec.containers, patchStrategicMerge: {spec: {containers: [{name: "{{element.name}}", image: "{{ replace_all(element.image, '1', '2') }}"}]}}}
  patch: ['replace spec.containers[0].image "x:2"', 'replace spec.containers[1].image "b:2"']
- name: regex.replace with a group
  policy: |
    apiVersion: policies.kyverno.io/v1
    kind: MutatingPolicy
    metadata: {name: p}
    spec:
      matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]}
      mutations:
      - patchType: JSONPatch
        jsonPatch: {expression: '[JSONPatch{op: "replace", path: "/spec/containers/0/image", value: regex.replace(object.spec.containers[0].image, "^a:(.*)", r"m.io/a:v\1")}]'}
  patch: ['replace spec.containers[0].image "m.io/a:v1"']
