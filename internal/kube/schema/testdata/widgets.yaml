apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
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
            x-kubernetes-validations:
            - {rule: "!has(self.limit) || self.replicas <= self.limit", message: replicas exceed the limit, fieldPath: .replicas}
            properties:
              replicas: {type: integer, default: 1}
              limit: {type: integer, maximum: 10}
              color: {type: string, enum: [red, green]}
              note: {type: string, nullable: true}
              class:
                type: string
                x-kubernetes-validations: [{rule: self == oldSelf, message: is immutable}]
              memory:
                x-kubernetes-int-or-string: true
                pattern: '^[0-9]+([KMGTPE]i)?$'
              port: {x-kubernetes-int-or-string: true}
              weights:
                type: object
                additionalProperties: {type: number, minimum: 0}
              parts:
                type: array
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys: [name]
                items:
                  type: object
                  required: [name]
                  properties:
                    name: {type: string}
                    size: {type: integer, default: 2, minimum: 1}
                    template: &template
                      type: object
                      properties:
                        spec:
                          type: object
                          properties:
                            containers:
                              type: array
                              items: {type: object, properties: {name: {type: string}, image: {type: string}}}
              template: *template
              extra: {type: object, x-kubernetes-preserve-unknown-fields: true}
              child: {type: object, x-kubernetes-embedded-resource: true, x-kubernetes-preserve-unknown-fields: true}
          status:
            type: object
            properties:
              replicas: {type: integer}
              template: *template
