---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: bylawexceptions.bylaw.dev
spec:
  group: bylaw.dev
  names:
    kind: BylawException
    listKind: BylawExceptionList
    plural: bylawexceptions
    singular: bylawexception
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.bylaw
      name: Bylaw
      type: string
    - jsonPath: .spec.expires
      name: Expires
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          BylawException asks that a bylaw's rules be lifted for some requests in its own namespace.
          It has no effect until someone who may update that bylaw approves it.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          approval:
            description: Approval is written by `bylaw exception approve`.
            properties:
              by:
                description: By names the approver, for the record.
                type: string
              digest:
                description: Digest stands for the namespace, the name and the spec.
                  An edit of the spec voids the approval.
                type: string
            required:
            - digest
            type: object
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
            description: BylawExceptionSpec is the request.
            properties:
              bylaw:
                description: Bylaw is NAME for a ClusterBylaw, and NAMESPACE/NAME
                  for a Bylaw. It cannot change, since it decides who may approve.
                maxLength: 317
                pattern: ^([-a-z0-9]+/)?[-.a-z0-9]+$
                type: string
                x-kubernetes-validations:
                - message: the bylaw cannot change; make another request
                  rule: self == oldSelf
              expires:
                description: Expires is the moment from which it no longer applies.
                format: date-time
                type: string
              match:
                description: Match narrows the request to some objects. It never reaches
                  beyond the namespace.
                properties:
                  anyOf:
                    description: AnyOf holds alternatives, of which one must match
                      as well.
                    items:
                      description: Selector is a Match without alternatives.
                      properties:
                        conditions:
                          description: Conditions holds CEL expressions that must
                            all be true.
                          items:
                            description: Condition is a CEL expression, written as
                              a string or as {name, expression}.
                            x-kubernetes-preserve-unknown-fields: true
                          nullable: true
                          type: array
                        globsMatchSubnamespaces:
                          description: |-
                            GlobsMatchSubnamespaces lets a wildcard in Namespaces relax a rule for a subnamespace,
                            although tenants choose those names. Policies converted from other engines set it.
                          type: boolean
                        kinds:
                          description: |-
                            Kinds holds a built-in Kind, group/Kind or group/version/Kind.
                            The core group is named core, and any part may be *.
                          items:
                            type: string
                          nullable: true
                          type: array
                        names:
                          description: Names holds object names, with * and ? as wildcards.
                          items:
                            type: string
                          nullable: true
                          type: array
                        namespaceSelector:
                          description: NamespaceSelector selects by the labels of
                            the namespace.
                          nullable: true
                          properties:
                            matchExpressions:
                              description: matchExpressions is a list of label selector
                                requirements. The requirements are ANDed.
                              items:
                                description: |-
                                  A label selector requirement is a selector that contains values, a key, and an operator that
                                  relates the key and values.
                                properties:
                                  key:
                                    description: key is the label key that the selector
                                      applies to.
                                    type: string
                                  operator:
                                    description: |-
                                      operator represents a key's relationship to a set of values.
                                      Valid operators are In, NotIn, Exists and DoesNotExist.
                                    type: string
                                  values:
                                    description: |-
                                      values is an array of string values. If the operator is In or NotIn,
                                      the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                      the values array must be empty. This array is replaced during a strategic
                                      merge patch.
                                    items:
                                      type: string
                                    type: array
                                    x-kubernetes-list-type: atomic
                                required:
                                - key
                                - operator
                                type: object
                              type: array
                              x-kubernetes-list-type: atomic
                            matchLabels:
                              additionalProperties:
                                type: string
                              description: |-
                                matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                map is equivalent to an element of matchExpressions, whose key field is "key", the
                                operator is "In", and the values array contains only "value". The requirements are ANDed.
                              type: object
                          type: object
                          x-kubernetes-map-type: atomic
                        namespaces:
                          description: Namespaces holds namespace names, with * and
                            ? as wildcards. A Namespace counts as being in itself.
                          items:
                            type: string
                          nullable: true
                          type: array
                        objectSelector:
                          description: ObjectSelector selects by the labels of the
                            object, or of its pod template.
                          nullable: true
                          properties:
                            matchExpressions:
                              description: matchExpressions is a list of label selector
                                requirements. The requirements are ANDed.
                              items:
                                description: |-
                                  A label selector requirement is a selector that contains values, a key, and an operator that
                                  relates the key and values.
                                properties:
                                  key:
                                    description: key is the label key that the selector
                                      applies to.
                                    type: string
                                  operator:
                                    description: |-
                                      operator represents a key's relationship to a set of values.
                                      Valid operators are In, NotIn, Exists and DoesNotExist.
                                    type: string
                                  values:
                                    description: |-
                                      values is an array of string values. If the operator is In or NotIn,
                                      the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                      the values array must be empty. This array is replaced during a strategic
                                      merge patch.
                                    items:
                                      type: string
                                    type: array
                                    x-kubernetes-list-type: atomic
                                required:
                                - key
                                - operator
                                type: object
                              type: array
                              x-kubernetes-list-type: atomic
                            matchLabels:
                              additionalProperties:
                                type: string
                              description: |-
                                matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                map is equivalent to an element of matchExpressions, whose key field is "key", the
                                operator is "In", and the values array contains only "value". The requirements are ANDed.
                              type: object
                          type: object
                          x-kubernetes-map-type: atomic
                        operations:
                          description: Operations defaults to CREATE and UPDATE in
                            spec.match, and to all elsewhere.
                          items:
                            description: OperationType specifies an operation for
                              a request.
                            enum:
                            - CREATE
                            - UPDATE
                            - DELETE
                            - CONNECT
                            - '*'
                            type: string
                          nullable: true
                          type: array
                        resources:
                          description: Resources stands instead of Kinds, and holds
                            [group/[version/]]plural[/subresource].
                          items:
                            type: string
                          nullable: true
                          type: array
                        subtrees:
                          description: Subtrees holds namespaces that match together
                            with their descendants.
                          items:
                            type: string
                          nullable: true
                          type: array
                      type: object
                    nullable: true
                    type: array
                  conditions:
                    description: Conditions holds CEL expressions that must all be
                      true.
                    items:
                      description: Condition is a CEL expression, written as a string
                        or as {name, expression}.
                      x-kubernetes-preserve-unknown-fields: true
                    nullable: true
                    type: array
                  globsMatchSubnamespaces:
                    description: |-
                      GlobsMatchSubnamespaces lets a wildcard in Namespaces relax a rule for a subnamespace,
                      although tenants choose those names. Policies converted from other engines set it.
                    type: boolean
                  kinds:
                    description: |-
                      Kinds holds a built-in Kind, group/Kind or group/version/Kind.
                      The core group is named core, and any part may be *.
                    items:
                      type: string
                    nullable: true
                    type: array
                  names:
                    description: Names holds object names, with * and ? as wildcards.
                    items:
                      type: string
                    nullable: true
                    type: array
                  namespaceSelector:
                    description: NamespaceSelector selects by the labels of the namespace.
                    nullable: true
                    properties:
                      matchExpressions:
                        description: matchExpressions is a list of label selector
                          requirements. The requirements are ANDed.
                        items:
                          description: |-
                            A label selector requirement is a selector that contains values, a key, and an operator that
                            relates the key and values.
                          properties:
                            key:
                              description: key is the label key that the selector
                                applies to.
                              type: string
                            operator:
                              description: |-
                                operator represents a key's relationship to a set of values.
                                Valid operators are In, NotIn, Exists and DoesNotExist.
                              type: string
                            values:
                              description: |-
                                values is an array of string values. If the operator is In or NotIn,
                                the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                the values array must be empty. This array is replaced during a strategic
                                merge patch.
                              items:
                                type: string
                              type: array
                              x-kubernetes-list-type: atomic
                          required:
                          - key
                          - operator
                          type: object
                        type: array
                        x-kubernetes-list-type: atomic
                      matchLabels:
                        additionalProperties:
                          type: string
                        description: |-
                          matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                          map is equivalent to an element of matchExpressions, whose key field is "key", the
                          operator is "In", and the values array contains only "value". The requirements are ANDed.
                        type: object
                    type: object
                    x-kubernetes-map-type: atomic
                  namespaces:
                    description: Namespaces holds namespace names, with * and ? as
                      wildcards. A Namespace counts as being in itself.
                    items:
                      type: string
                    nullable: true
                    type: array
                  objectSelector:
                    description: ObjectSelector selects by the labels of the object,
                      or of its pod template.
                    nullable: true
                    properties:
                      matchExpressions:
                        description: matchExpressions is a list of label selector
                          requirements. The requirements are ANDed.
                        items:
                          description: |-
                            A label selector requirement is a selector that contains values, a key, and an operator that
                            relates the key and values.
                          properties:
                            key:
                              description: key is the label key that the selector
                                applies to.
                              type: string
                            operator:
                              description: |-
                                operator represents a key's relationship to a set of values.
                                Valid operators are In, NotIn, Exists and DoesNotExist.
                              type: string
                            values:
                              description: |-
                                values is an array of string values. If the operator is In or NotIn,
                                the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                the values array must be empty. This array is replaced during a strategic
                                merge patch.
                              items:
                                type: string
                              type: array
                              x-kubernetes-list-type: atomic
                          required:
                          - key
                          - operator
                          type: object
                        type: array
                        x-kubernetes-list-type: atomic
                      matchLabels:
                        additionalProperties:
                          type: string
                        description: |-
                          matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                          map is equivalent to an element of matchExpressions, whose key field is "key", the
                          operator is "In", and the values array contains only "value". The requirements are ANDed.
                        type: object
                    type: object
                    x-kubernetes-map-type: atomic
                  operations:
                    description: Operations defaults to CREATE and UPDATE in spec.match,
                      and to all elsewhere.
                    items:
                      description: OperationType specifies an operation for a request.
                      enum:
                      - CREATE
                      - UPDATE
                      - DELETE
                      - CONNECT
                      - '*'
                      type: string
                    nullable: true
                    type: array
                  resources:
                    description: Resources stands instead of Kinds, and holds [group/[version/]]plural[/subresource].
                    items:
                      type: string
                    nullable: true
                    type: array
                  subtrees:
                    description: Subtrees holds namespaces that match together with
                      their descendants.
                    items:
                      type: string
                    nullable: true
                    type: array
                type: object
              reason:
                description: Reason tells the approver why it is needed.
                maxLength: 1024
                minLength: 1
                type: string
              rules:
                description: Rules names the rules to lift. Empty means all.
                items:
                  type: string
                type: array
            required:
            - bylaw
            - reason
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources: {}
