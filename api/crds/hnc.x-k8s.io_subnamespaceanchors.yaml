---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: subnamespaceanchors.hnc.x-k8s.io
spec:
  group: hnc.x-k8s.io
  names:
    kind: SubnamespaceAnchor
    listKind: SubnamespaceAnchorList
    plural: subnamespaceanchors
    shortNames:
    - subns
    singular: subnamespaceanchor
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.status
      name: Status
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.message
      name: Message
      type: string
    name: v1alpha2
    schema:
      openAPIV3Schema:
        description: |-
          SubnamespaceAnchor asks for a subnamespace of its own name, below the namespace that holds it.
          Deleting either the anchor or the subnamespace deletes both.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: SubnamespaceAnchorSpec holds what the subnamespace and its
              descendants are to carry.
            properties:
              annotations:
                description: Annotations may hold only keys that the installation
                  lists as managed.
                items:
                  description: KeyValue is a label or an annotation.
                  properties:
                    key:
                      type: string
                    value:
                      type: string
                  required:
                  - key
                  - value
                  type: object
                type: array
              labels:
                description: Labels may hold only keys that the installation lists
                  as managed.
                items:
                  description: KeyValue is a label or an annotation.
                  properties:
                    key:
                      type: string
                    value:
                      type: string
                  required:
                  - key
                  - value
                  type: object
                type: array
            type: object
          status:
            description: SubnamespaceAnchorStatus says what became of an anchor.
            properties:
              awaitsCascade:
                description: |-
                  AwaitsCascade is true if nothing but allowCascadingDeletion is lacking for that request, and
                  admission reads that field itself.
                type: boolean
              deletionBlocked:
                description: DeletionBlocked says why a request to delete the anchor
                  would be refused, if it would.
                type: string
              message:
                description: Message says what is wrong, or what the anchor waits
                  for.
                type: string
              status:
                description: State is Missing, Ok, Conflict or Forbidden.
                type: string
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
