- name: Assign changes the item that it names
  gatekeeper: {Assign: {location: "spec.containers[name: b].workingDir", parameters: {assign: {value: /w}}}}
  patch: ['add spec.containers[1].workingDir "/w"']
- name: Assign creates the item that it names
  gatekeeper: {Assign: {location: 'spec.containers[name:*].env[name:"A"].value', parameters: {assign: {value: new}}}}
  pod: {containers: [{name: a, image: a}, {name: b, image: b, env: [{name: A, value: old}]}]}
  patch: ['add spec.containers[0].env [{"name":"A","value":"new"}]', 'replace spec.containers[1].env[0].value "new"']
- name: Assign of a whole item replaces or adds it
  gatekeeper: {Assign: {location: "spec.containers[name: proxy]", parameters: {assign: {value: {name: proxy, image: "p:1"}}}}}
  patch: ['add spec.containers[2] {"image":"p:1","name":"proxy"}']
- name: MustExist keeps an item from being created
  gatekeeper:
    Assign:
      location: "spec.containers[name: c].image"
      parameters: {assign: {value: c}, pathTests: [{subPath: "spec.containers[name: c]", condition: MustExist}]}
- name: MustExist and MustNotExist on the way to a field
  gatekeeper:
    Assign:
      location: "spec.containers[name: *].securityContext.runAsUser"
      parameters:
        assign: {value: 7}
        pathTests:
        - {subPath: "spec.containers[name: *].securityContext", condition: MustExist}
        - {subPath: "spec.containers[name: *].securityContext.runAsUser", condition: MustNotExist}
  pod: {containers: [{name: a, image: a}, {name: b, image: b, securityContext: {runAsUser: 1}}, {name: c, image: c, securityContext: {runAsGroup: 1}}]}
  patch: ["add spec.containers[2].securityContext.runAsUser 7"]
- name: a number as the key of an item
  gatekeeper: {Assign: {location: "spec.containers[name: a].ports[containerPort: 80].name", parameters: {assign: {value: web}}}}
  pod: {containers: [{name: a, image: a, ports: [{containerPort: 81}, {containerPort: 80}]}]}
  patch: ['add spec.containers[0].ports[1].name "web"']
- name: AssignMetadata takes a value from the metadata
  gatekeeper: {AssignMetadata: {location: 'metadata.annotations."a.io/from"', parameters: {assign: {fromMetadata: {field: namespace}}}}}
  patch: ['add metadata.annotations {"a.io/from":"default"}']
- name: AssignImage replaces the domain and the tag
  gatekeeper: {AssignImage: {location: "spec.containers[name: *].image", parameters: {assignDomain: m.io, assignTag: ":2"}}}
  pod: {containers: [{name: a, image: "localhost:5000/x/a:1"}, {name: b, image: "x/b:1"}, {name: c, image: "m.io/c:2"}]}
  patch: ['replace spec.containers[0].image "m.io/x/a:2"', 'replace spec.containers[1].image "m.io/x/b:2"']
- name: ModifySet merges
  gatekeeper: {ModifySet: {location: "spec.containers[name: *].args", parameters: {values: {fromList: [-v, -q]}}}}
  pod: {containers: [{name: a, image: a, args: [-q]}, {name: b, image: b}]}
  patch: ['add spec.containers[0].args[1] "-v"', 'add spec.containers[1].args ["-v","-q"]']
- name: ModifySet prunes
  gatekeeper: {ModifySet: {location: "spec.containers[name: *].args", parameters: {operation: prune, values: {fromList: [-v, -q]}}}}
  pod: {containers: [{name: a, image: a, args: [-q, x, -v]}, {name: b, image: b}]}
  patch: ["remove spec.containers[0].args[0]", "remove spec.containers[0].args[1]"]
- name: the match narrows applyTo
  gatekeeper: {Assign: {match: {kinds: [{apiGroups: ["*"], kinds: [Pod]}], excludedNamespaces: [def*]}, location: spec.hostname, parameters: {assign: {value: h}}}}
- {name: external data, gatekeeper: {Assign: {location: spec.hostname, parameters: {assign: {externalData: {provider: p}}}}}, fault: calls a provider}
- {name: a bad location, gatekeeper: {Assign: {location: "spec.containers[*].image", parameters: {assign: {value: x}}}}, fault: is not a location}
