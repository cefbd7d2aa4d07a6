---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: clusterbylaws.bylaw.dev
spec:
  group: bylaw.dev
  names:
    kind: ClusterBylaw
    listKind: ClusterBylawList
    plural: clusterbylaws
    singular: clusterbylaw
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.action
      name: Action
      type: string
    - jsonPath: .status.conditions[?(@.type=="Accepted")].status
      name: Accepted
      type: string
    - jsonPath: .status.conditions[?(@.type=="Enforced")].status
      name: Active
      type: string
    - jsonPath: .status.conditions[?(@.type=="Enforced")].reason
      name: Reason
      type: string
    - jsonPath: .status.violations
      name: Violations
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: ClusterBylaw is a policy for the whole cluster.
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
            description: BylawSpec says which requests a policy judges, by which rules,
              and what a violation leads to.
            properties:
              action:
                description: Action is what a violation leads to.
                enum:
                - Enforce
                - Warn
                - Audit
                type: string
              actionOverrides:
                description: ActionOverrides stage a roll-out. The first entry that
                  matches replaces Action.
                items:
                  description: ActionOverride gives some requests another action.
                  properties:
                    action:
                      description: Action is what a violation leads to.
                      enum:
                      - Enforce
                      - Warn
                      - Audit
                      type: string
                    match:
                      description: |-
                        Match selects requests. Its fields are ANDed, and the entries of one list are ORed.
                        Where a match relaxes a rule, as an exclude or an exception does, a list that is empty or null selects nothing.
                      properties:
                        anyOf:
                          description: AnyOf holds alternatives, of which one must
                            match as well.
                          items:
                            description: Selector is a Match without alternatives.
                            properties:
                              conditions:
                                description: Conditions holds CEL expressions that
                                  must all be true.
                                items:
                                  description: Condition is a CEL expression, written
                                    as a string or as {name, expression}.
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
                                description: Names holds object names, with * and
                                  ? as wildcards.
                                items:
                                  type: string
                                nullable: true
                                type: array
                              namespaceSelector:
                                description: NamespaceSelector selects by the labels
                                  of the namespace.
                                nullable: true
                                properties:
                                  matchExpressions:
                                    description: matchExpressions is a list of label
                                      selector requirements. The requirements are
                                      ANDed.
                                    items:
                                      description: |-
                                        A label selector requirement is a selector that contains values, a key, and an operator that
                                        relates the key and values.
                                      properties:
                                        key:
                                          description: key is the label key that the
                                            selector applies to.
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
                                description: Namespaces holds namespace names, with
                                  * and ? as wildcards. A Namespace counts as being
                                  in itself.
                                items:
                                  type: string
                                nullable: true
                                type: array
                              objectSelector:
                                description: ObjectSelector selects by the labels
                                  of the object, or of its pod template.
                                nullable: true
                                properties:
                                  matchExpressions:
                                    description: matchExpressions is a list of label
                                      selector requirements. The requirements are
                                      ANDed.
                                    items:
                                      description: |-
                                        A label selector requirement is a selector that contains values, a key, and an operator that
                                        relates the key and values.
                                      properties:
                                        key:
                                          description: key is the label key that the
                                            selector applies to.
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
                                description: Operations defaults to CREATE and UPDATE
                                  in spec.match, and to all elsewhere.
                                items:
                                  description: OperationType specifies an operation
                                    for a request.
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
                                description: Resources stands instead of Kinds, and
                                  holds [group/[version/]]plural[/subresource].
                                items:
                                  type: string
                                nullable: true
                                type: array
                              subtrees:
                                description: Subtrees holds namespaces that match
                                  together with their descendants.
                                items:
                                  type: string
                                nullable: true
                                type: array
                            type: object
                          nullable: true
                          type: array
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
                  required:
                  - action
                  - match
                  type: object
                type: array
              category:
                description: Category groups policies in reports, such as "Pod Security".
                maxLength: 256
                type: string
              controlPlane:
                description: ControlPlane decides the requests by which the cluster
                  runs itself. The default is Exempt.
                enum:
                - Exempt
                - Judge
                type: string
              description:
                description: Description says what the policy is for.
                type: string
              exceptions:
                description: Exceptions lift rules for some requests.
                items:
                  description: Exception lifts rules for some requests. It lives in
                    the policy, so only the policy's owner grants it.
                  properties:
                    expires:
                      description: Expires is the moment from which it no longer applies.
                      format: date-time
                      type: string
                    match:
                      description: |-
                        Match selects requests. Its fields are ANDed, and the entries of one list are ORed.
                        Where a match relaxes a rule, as an exclude or an exception does, a list that is empty or null selects nothing.
                      properties:
                        anyOf:
                          description: AnyOf holds alternatives, of which one must
                            match as well.
                          items:
                            description: Selector is a Match without alternatives.
                            properties:
                              conditions:
                                description: Conditions holds CEL expressions that
                                  must all be true.
                                items:
                                  description: Condition is a CEL expression, written
                                    as a string or as {name, expression}.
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
                                description: Names holds object names, with * and
                                  ? as wildcards.
                                items:
                                  type: string
                                nullable: true
                                type: array
                              namespaceSelector:
                                description: NamespaceSelector selects by the labels
                                  of the namespace.
                                nullable: true
                                properties:
                                  matchExpressions:
                                    description: matchExpressions is a list of label
                                      selector requirements. The requirements are
                                      ANDed.
                                    items:
                                      description: |-
                                        A label selector requirement is a selector that contains values, a key, and an operator that
                                        relates the key and values.
                                      properties:
                                        key:
                                          description: key is the label key that the
                                            selector applies to.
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
                                description: Namespaces holds namespace names, with
                                  * and ? as wildcards. A Namespace counts as being
                                  in itself.
                                items:
                                  type: string
                                nullable: true
                                type: array
                              objectSelector:
                                description: ObjectSelector selects by the labels
                                  of the object, or of its pod template.
                                nullable: true
                                properties:
                                  matchExpressions:
                                    description: matchExpressions is a list of label
                                      selector requirements. The requirements are
                                      ANDed.
                                    items:
                                      description: |-
                                        A label selector requirement is a selector that contains values, a key, and an operator that
                                        relates the key and values.
                                      properties:
                                        key:
                                          description: key is the label key that the
                                            selector applies to.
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
                                description: Operations defaults to CREATE and UPDATE
                                  in spec.match, and to all elsewhere.
                                items:
                                  description: OperationType specifies an operation
                                    for a request.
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
                                description: Resources stands instead of Kinds, and
                                  holds [group/[version/]]plural[/subresource].
                                items:
                                  type: string
                                nullable: true
                                type: array
                              subtrees:
                                description: Subtrees holds namespaces that match
                                  together with their descendants.
                                items:
                                  type: string
                                nullable: true
                                type: array
                            type: object
                          nullable: true
                          type: array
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
                    name:
                      type: string
                    reason:
                      description: Reason says why it was granted.
                      type: string
                    rules:
                      description: Rules names the rules to lift. Empty means all.
                      items:
                        type: string
                      type: array
                  required:
                  - match
                  - name
                  type: object
                type: array
              exclude:
                description: Exclude exempts a request that any entry matches.
                items:
                  description: |-
                    Match selects requests. Its fields are ANDed, and the entries of one list are ORed.
                    Where a match relaxes a rule, as an exclude or an exception does, a list that is empty or null selects nothing.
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
                              description: Condition is a CEL expression, written
                                as a string or as {name, expression}.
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
                            description: Names holds object names, with * and ? as
                              wildcards.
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
                            description: Namespaces holds namespace names, with *
                              and ? as wildcards. A Namespace counts as being in itself.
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
                            description: Operations defaults to CREATE and UPDATE
                              in spec.match, and to all elsewhere.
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
                      description: Conditions holds CEL expressions that must all
                        be true.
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
                      description: NamespaceSelector selects by the labels of the
                        namespace.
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
                      description: Namespaces holds namespace names, with * and ?
                        as wildcards. A Namespace counts as being in itself.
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
                type: array
              existing:
                description: Existing decides an update that keeps an old violation.
                  The default is Allow.
                enum:
                - Allow
                - AllowRule
                - Deny
                type: string
              finalizerRemoval:
                description: FinalizerRemoval decides an update that only removes
                  finalizers. The default is Allow.
                enum:
                - Allow
                - Judge
                type: string
              generate:
                description: Generate makes objects for the stored objects that the
                  bylaw matches. Only a ClusterBylaw may.
                items:
                  description: Generate makes an object for each stored object that
                    the bylaw matches, its trigger. It holds Object or Copy.
                  properties:
                    adopt:
                      additionalProperties:
                        type: string
                      description: Adopt takes over an existing object that has the
                        wanted name and all of these labels.
                      type: object
                    copy:
                      description: Copy names the objects to copy.
                      properties:
                        kind:
                          description: Kind is spelt as in a match.
                          type: string
                        name:
                          type: string
                        namespace:
                          type: string
                        selector:
                          description: |-
                            A label selector is a label query over a set of resources. The result of matchLabels and
                            matchExpressions are ANDed. An empty label selector matches all objects. A null
                            label selector matches no objects.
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
                        to:
                          description: To places the copy. By default it has the source's
                            name, in the trigger's namespace.
                          properties:
                            name:
                              type: string
                            namespace:
                              type: string
                          type: object
                      required:
                      - kind
                      type: object
                    description:
                      description: Description says what the object is for.
                      type: string
                    forEach:
                      description: ForEach is CEL that gives a list. The entry is
                        repeated for each value, which it reads as `item`.
                      type: string
                    name:
                      description: Name is unique among the bylaw's rules and entries.
                      type: string
                    namespaces:
                      description: Namespaces lists, with * and ? as wildcards, where
                        else than into its own namespace a trigger's values may send
                        the object.
                      items:
                        type: string
                      type: array
                    object:
                      description: |-
                        Object is the manifest to make. ${CEL} is substituted in its keys and values, but not in apiVersion and kind.
                        Without a namespace it goes into the trigger's.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    orphan:
                      description: Orphan, beside Prune, leaves the object in place
                        when the entry or the bylaw is deleted.
                      type: boolean
                    prune:
                      description: Prune deletes the object once nothing calls for
                        it. Otherwise it is left in place.
                      type: boolean
                    sync:
                      description: Sync restores the object after an edit or a deletion,
                        and follows its source. With false it is made once. The default
                        is true.
                      type: boolean
                    triggers:
                      description: Triggers says whether objects that are older than
                        the entry count. The default is All.
                      enum:
                      - All
                      - Written
                      - Created
                      type: string
                    variables:
                      description: Variables follow those of the bylaw, and may read
                        `item`.
                      items:
                        description: Variable is a CEL expression that others read
                          as variables.NAME.
                        properties:
                          expression:
                            type: string
                          name:
                            type: string
                        required:
                        - expression
                        - name
                        type: object
                      type: array
                    when:
                      description: When is CEL that makes the entry conditional.
                      type: string
                  required:
                  - name
                  type: object
                maxItems: 32
                type: array
              helpURL:
                description: HelpURL is a page that says how to fix a violation. Refusals
                  show it.
                maxLength: 512
                pattern: ^https?://[!-~]+$
                type: string
              indirectChanges:
                description: |-
                  IndirectChanges decides a change of a field through a subresource, such as that of spec.replicas
                  through scale. The default is Judge.
                enum:
                - Judge
                - Allow
                type: string
              lint:
                description: Lint decides a bylaw with a part that can never match,
                  never refuse or never be evaluated. The default is Error.
                enum:
                - Error
                - Warn
                type: string
              lookups:
                description: Lookups name other objects, which expressions read as
                  lookups.NAME. Only a ClusterBylaw may have them.
                items:
                  description: |-
                    Lookup names other objects of the cluster. Expressions read them as lookups.NAME, a list in order
                    of namespace and name. On an update the list holds the stored version of the request's own object.
                  properties:
                    kind:
                      description: Kind holds a built-in Kind, group/Kind or group/version/Kind.
                      type: string
                    name:
                      description: Name is a CEL identifier, unique in the bylaw.
                      type: string
                    namespace:
                      description: Namespace names the one namespace to look in, instead
                        of the request's. ${CEL} is substituted.
                      type: string
                    objectName:
                      description: ObjectName keeps only the objects of this name.
                        ${CEL} is substituted.
                      type: string
                    optional:
                      description: Optional gives an empty list on a cluster that
                        does not have the kind. Otherwise that is an error.
                      type: boolean
                    resource:
                      description: Resource stands instead of Kind, and holds [group/[version/]]plural.
                      type: string
                    scope:
                      description: Scope is where to look. The default is Namespace,
                        the request's own. It has no effect on a kind without namespaces.
                      enum:
                      - Namespace
                      - Cluster
                      type: string
                    selector:
                      description: Selector keeps only the objects with these labels.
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
                  required:
                  - name
                  type: object
                type: array
              match:
                description: Match selects the requests to judge. It needs kinds or
                  resources.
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
              onError:
                description: OnError decides a request that an Enforce rule cannot
                  be evaluated on. The default is Deny.
                enum:
                - Deny
                - Allow
                type: string
              params:
                description: Params is what expressions see as `params`.
                properties:
                  configMap:
                    description: ConfigMap supplies its keys.
                    properties:
                      delivery:
                        description: Delivery is how the keys reach the API server.
                          The default is Compiled.
                        enum:
                        - Compiled
                        - Reference
                        type: string
                      name:
                        type: string
                      namespace:
                        description: Namespace defaults to that of a Bylaw, which
                          may name no other.
                        type: string
                    required:
                    - name
                    type: object
                  secret:
                    description: Secret supplies its keys by reference, in base64.
                      They may not reach a message.
                    properties:
                      name:
                        type: string
                      namespace:
                        type: string
                    required:
                    - name
                    - namespace
                    type: object
                  values:
                    description: Values is a map that is compiled in.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                type: object
              podControllers:
                description: PodControllers says whose pod templates the rules on
                  Pods also judge. The default is Auto.
                enum:
                - Auto
                - None
                - Discover
                type: string
              podTemplates:
                description: PodTemplates names further kinds that carry a pod template.
                items:
                  description: PodTemplate locates the pod template in a kind.
                  properties:
                    kind:
                      description: Kind is spelt as in a match.
                      type: string
                    path:
                      description: Path leads to the template, such as spec.template.
                      type: string
                  required:
                  - kind
                  - path
                  type: object
                type: array
              rules:
                description: Rules must all hold. A bylaw has rules, generate entries
                  or both.
                items:
                  description: Rule is a demand on the values at one path, or a change
                    to them. Every keyword that it holds must be met.
                  properties:
                    add:
                      description: |-
                        Add is an item, or a list of items, to put in the list at the field. An item is left out if
                        the list has one with the same merge key, or in a list without merge keys an equal one.
                      x-kubernetes-preserve-unknown-fields: true
                    as:
                      description: |-
                        As names the items that each [*] in the field stands for, from the left. Expressions read
                        the item as NAME, and its index or key as NAMEIndex.
                      items:
                        type: string
                      type: array
                    category:
                      description: Category groups policies in reports, such as "Pod
                        Security".
                      maxLength: 256
                      type: string
                    changes:
                      description: Changes stands instead of Field and Edit. All of
                        them read the object as it was before the rule.
                      items:
                        description: Change is one of several changes that a rule
                          makes together.
                        properties:
                          add:
                            description: |-
                              Add is an item, or a list of items, to put in the list at the field. An item is left out if
                              the list has one with the same merge key, or in a list without merge keys an equal one.
                            x-kubernetes-preserve-unknown-fields: true
                          as:
                            description: |-
                              As names the items that each [*] in the field stands for, from the left. Expressions read
                              the item as NAME, and its index or key as NAMEIndex.
                            items:
                              type: string
                            type: array
                          default:
                            description: Default is the value to write if the field
                              is absent.
                            x-kubernetes-preserve-unknown-fields: true
                          field:
                            description: Field is a path, as in a rule.
                            type: string
                          forEach:
                            description: ForEach repeats the change for each item
                              of a list. Each loop runs inside the one before it.
                            items:
                              description: Loop runs over a list. Expressions read
                                the item as NAME, and its index as NAMEIndex.
                              properties:
                                in:
                                  description: In is CEL that gives the list.
                                  type: string
                                name:
                                  type: string
                              required:
                              - in
                              - name
                              type: object
                            type: array
                          merge:
                            description: |-
                              Merge is a part of an object to merge in: maps by key, and lists by merge key. Other values
                              are replaced, and null removes one.
                            x-kubernetes-preserve-unknown-fields: true
                          position:
                            description: Position is where Add and Merge put new items
                              in a list. The default is Last.
                            enum:
                            - First
                            - Last
                            type: string
                          remove:
                            description: Remove deletes the field, or with a final
                              [*] its items.
                            type: boolean
                          set:
                            description: Set is the value to write, whatever the field
                              holds.
                            x-kubernetes-preserve-unknown-fields: true
                          when:
                            description: When is CEL that makes this change conditional.
                              It may read `self`.
                            type: string
                        type: object
                      type: array
                    default:
                      description: Default is the value to write if the field is absent.
                      x-kubernetes-preserve-unknown-fields: true
                    description:
                      description: Description says what the rule is for.
                      type: string
                    enum:
                      description: Enum lists the allowed values.
                      items:
                        x-kubernetes-preserve-unknown-fields: true
                      type: array
                    field:
                      description: |-
                        Field is a path, with [*] over lists and maps and ["a.b/c"] for odd keys. Each value found is `self`.
                        On pods a leading containers[*] covers ordinary, init and ephemeral containers.
                        Without it the rule is on the whole object.
                      type: string
                    forEach:
                      description: ForEach repeats the change for each item of a list.
                        Each loop runs inside the one before it.
                      items:
                        description: Loop runs over a list. Expressions read the item
                          as NAME, and its index as NAMEIndex.
                        properties:
                          in:
                            description: In is CEL that gives the list.
                            type: string
                          name:
                            type: string
                        required:
                        - in
                        - name
                        type: object
                      type: array
                    helpURL:
                      description: HelpURL is a page that says how to fix a violation.
                        Refusals show it.
                      maxLength: 512
                      pattern: ^https?://[!-~]+$
                      type: string
                    immutable:
                      description: Immutable refuses an update that changes, sets
                        or removes the value.
                      type: boolean
                    jsonPatch:
                      description: |-
                        JSONPatch is CEL that gives a list of JSONPatch, as in a MutatingAdmissionPolicy. It stands
                        instead of Field and Edit, and is neither checked against the schema nor made idempotent.
                      type: string
                    maxItems:
                      description: MaxItems is the greatest number of entries in a
                        list or map.
                      format: int64
                      type: integer
                    maxLength:
                      description: MaxLength is the greatest number of characters.
                      format: int64
                      type: integer
                    maximum:
                      description: 'Maximum is the greatest value: a number, or a
                        quantity such as 4Gi.'
                      x-kubernetes-preserve-unknown-fields: true
                    merge:
                      description: |-
                        Merge is a part of an object to merge in: maps by key, and lists by merge key. Other values
                        are replaced, and null removes one.
                      x-kubernetes-preserve-unknown-fields: true
                    message:
                      description: Message explains a violation. ${CEL} is substituted,
                        and $${ stands for ${.
                      type: string
                    minItems:
                      description: MinItems is the least number of entries in a list
                        or map.
                      format: int64
                      type: integer
                    minLength:
                      description: MinLength is the least number of characters.
                      format: int64
                      type: integer
                    minimum:
                      description: 'Minimum is the least value: a number, or a quantity
                        such as 128Mi.'
                      x-kubernetes-preserve-unknown-fields: true
                    name:
                      description: Name is unique in the bylaw, and appears in every
                        violation.
                      type: string
                    pattern:
                      description: Pattern is an RE2 expression that must match somewhere
                        in the value.
                      type: string
                    podSecurity:
                      description: PodSecurity applies a Pod Security Standard.
                      properties:
                        exclude:
                          description: Exclude lifts single controls.
                          items:
                            description: PodSecurityExclusion lifts a control of a
                              Pod Security Standard, or a part of one.
                            properties:
                              control:
                                description: Control is the control's title in the
                                  standard, such as Capabilities.
                                type: string
                              field:
                                description: Field narrows the exclusion to one restricted
                                  field of the control.
                                type: string
                              images:
                                description: Images chooses the containers, with *
                                  and ? as wildcards. Without it, pod-level fields
                                  are lifted.
                                items:
                                  type: string
                                type: array
                              values:
                                description: Values narrows it to these values of
                                  Field, with * and ? as wildcards.
                                items:
                                  type: string
                                type: array
                            required:
                            - control
                            type: object
                          type: array
                        level:
                          enum:
                          - baseline
                          - restricted
                          type: string
                        version:
                          description: Version is a Kubernetes minor version such
                            as v1.34. The default is latest.
                          type: string
                      required:
                      - level
                      type: object
                    position:
                      description: Position is where Add and Merge put new items in
                        a list. The default is Last.
                      enum:
                      - First
                      - Last
                      type: string
                    remove:
                      description: Remove deletes the field, or with a final [*] its
                        items.
                      type: boolean
                    require:
                      description: Require is CEL that must be true.
                      type: string
                    required:
                      description: Required makes an absent value a violation. Otherwise
                        an absent value passes.
                      type: boolean
                    set:
                      description: Set is the value to write, whatever the field holds.
                      x-kubernetes-preserve-unknown-fields: true
                    severity:
                      description: Severity says how much a violation matters.
                      enum:
                      - critical
                      - high
                      - medium
                      - low
                      - info
                      type: string
                    union:
                      description: Union demands that the value holds the member that
                        its discriminator names, and no other.
                      properties:
                        discriminator:
                          description: Discriminator is the field whose value chooses
                            the member.
                          type: string
                        members:
                          additionalProperties:
                            type: string
                          description: Members maps each value of the discriminator
                            to the field that it needs.
                          type: object
                      required:
                      - discriminator
                      - members
                      type: object
                    unique:
                      description: Unique refuses a value that another object of the
                        same kind has at Field, in the Namespace or in the Cluster.
                      enum:
                      - Namespace
                      - Cluster
                      type: string
                    when:
                      description: When is CEL that makes the rule conditional. It
                        may read `self`.
                      type: string
                  required:
                  - name
                  type: object
                type: array
              severity:
                description: Severity says how much a violation matters.
                enum:
                - critical
                - high
                - medium
                - low
                - info
                type: string
              variables:
                description: Variables are named expressions, evaluated on first use.
                  Each may use those before it.
                items:
                  description: Variable is a CEL expression that others read as variables.NAME.
                  properties:
                    expression:
                      type: string
                    name:
                      type: string
                  required:
                  - expression
                  - name
                  type: object
                type: array
            required:
            - action
            - match
            type: object
          status:
            description: BylawStatus says whether a policy compiles and whether it
              is in force.
            properties:
              conditions:
                description: Conditions holds Accepted and Enforced.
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
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              generated:
                description: Generated counts the objects of each generate entry.
                items:
                  description: GeneratedStatus counts the objects of one generate
                    entry.
                  properties:
                    conflicts:
                      description: Conflicts counts those whose name is taken by an
                        object that the entry did not make.
                      format: int32
                      type: integer
                    made:
                      description: Made counts those that are as the entry wants them.
                      format: int32
                      type: integer
                    missing:
                      description: 'Missing counts those that are not: the action
                        is not Enforce, or they could not be worked out or written.'
                      format: int32
                      type: integer
                    name:
                      type: string
                  required:
                  - conflicts
                  - made
                  - missing
                  - name
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              index:
                description: Index is set for a bylaw that looks at other objects
                  or at the clock.
                properties:
                  bytes:
                    description: Bytes is its size. It holds at most 1 MiB.
                    format: int64
                    type: integer
                  configMap:
                    description: ConfigMap is the name of the index in the controller's
                      namespace.
                    type: string
                  duplicates:
                    description: Duplicates is the number of objects that hold a value
                      which must be unique and which an older object holds too.
                    format: int64
                    type: integer
                  objects:
                    description: Objects is the number of objects that it describes.
                    format: int64
                    type: integer
                  observedAt:
                    description: ObservedAt is when the controller last knew the index
                      to be current. It advances about once a minute.
                    format: date-time
                    type: string
                required:
                - bytes
                - configMap
                - objects
                - observedAt
                type: object
              violations:
                description: Violations counts the stored objects that break the policy.
                  It is absent until reports have counted them.
                format: int32
                type: integer
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
