apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: apps.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: App, plural: apps}
  versions:
  - name: v1
    served: true
    storage: true
    subresources:
      status: {}
      scale: {specReplicasPath: .spec.replicas, statusReplicasPath: .status.replicas}
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              replicas: {type: integer, format: int32, minimum: -5, exclusiveMinimum: true}
              limit: {type: integer}
              ratio: {type: number}
              tier: {type: string, default: web, pattern: "^[a-z]*$"}
              class: {type: string, enum: [a, b, c]}
              namespace: {type: string, maxLength: 63}
              max-age: {type: integer}
              note: {type: string, nullable: true}
              timeout: {type: string, format: duration}
              memory: {x-kubernetes-int-or-string: true, pattern: "^[0-9]+([KMGTPE]i)?$"}
              settings: {type: object, additionalProperties: {type: string}}
              extra: {type: object, x-kubernetes-preserve-unknown-fields: true}
              tags: {type: array, x-kubernetes-list-type: set, items: {type: string}}
              source:
                type: object
                properties:
                  type: {type: string, enum: [Git, OCI, None]}
                  git: {type: object, properties: {url: {type: string}}}
                  oci: {type: object, properties: {image: {type: string}}}
              ports:
                type: array
                maxItems: 8
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys: [name]
                items:
                  type: object
                  required: [name]
                  properties:
                    name: {type: string, maxLength: 15}
                    number: {type: integer}
                    protocol: {type: string, maxLength: 4}
              steps:
                type: array
                items:
                  type: object
                  properties:
                    name: {type: string}
                    weight: {type: integer}
          status:
            type: object
            properties:
              replicas: {type: integer}
