---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: hncconfigurations.hnc.x-k8s.io
spec:
  group: hnc.x-k8s.io
  names:
    kind: HNCConfiguration
    listKind: HNCConfigurationList
    plural: hncconfigurations
    singular: hncconfiguration
  scope: Cluster
  versions:
  - name: v1alpha2
    schema:
      openAPIV3Schema:
        description: HNCConfiguration says which resources are copied from a namespace
          to its descendants.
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
            description: HNCConfigurationSpec lists the resources to propagate.
            properties:
              resources:
                description: Resources leaves out Roles and RoleBindings, which always
                  propagate.
                items:
                  description: ResourceSpec gives a namespaced resource its mode.
                  properties:
                    group:
                      description: Group is empty for the core group.
                      type: string
                    mode:
                      description: Mode defaults to Propagate.
                      enum:
                      - Propagate
                      - AllowPropagate
                      - Remove
                      - Ignore
                      type: string
                    resource:
                      description: Resource is the plural, such as secrets.
                      type: string
                  required:
                  - resource
                  type: object
                type: array
            type: object
          status:
            description: HNCConfigurationStatus says what is propagated.
            properties:
              conditions:
                description: Conditions holds what is wrong, and is empty when nothing
                  is. A type may appear more than once.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
              resources:
                description: Resources includes Roles and RoleBindings.
                items:
                  description: ResourceStatus describes the propagation of one resource.
                  properties:
                    group:
                      type: string
                    mode:
                      description: Mode says what happens to the objects of a resource.
                      enum:
                      - Propagate
                      - AllowPropagate
                      - Remove
                      - Ignore
                      type: string
                    numPropagatedObjects:
                      description: NumPropagatedObjects counts the copies. It is absent
                        under Ignore.
                      type: integer
                    numSourceObjects:
                      description: NumSourceObjects counts the objects that are not
                        copies. It is absent under Ignore and Remove.
                      type: integer
                    resource:
                      type: string
                    version:
                      type: string
                  required:
                  - group
                  - resource
                  - version
                  type: object
                type: array
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
