---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: policyoffers.bylaw.dev
spec:
  group: bylaw.dev
  names:
    kind: PolicyOffer
    listKind: PolicyOfferList
    plural: policyoffers
    shortNames:
    - offer
    - offers
    singular: policyoffer
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.policy.kind
      name: Policy
      type: string
    - jsonPath: .status.conditions[?(@.type=="Accepted")].status
      name: Accepted
      type: string
    - jsonPath: .status.attached
      name: Attached
      type: integer
    - jsonPath: .status.enforced
      name: Enforced
      type: integer
    - jsonPath: .status.closed
      name: Closed
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          PolicyOffer publishes a policy. The owner of a route, workload or namespace attaches it with the
          label NAMESPACE.attach.bylaw.dev/NAME on that object.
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
            description: PolicyOfferSpec says what is offered, to whom, and on which
              terms.
            properties:
              critical:
                description: Critical makes every attachment critical, whatever its
                  label says.
                type: boolean
              description:
                description: Description says what the policy is for.
                type: string
              policy:
                description: Policy is what an attachment puts in force.
                properties:
                  apiVersion:
                    maxLength: 317
                    pattern: ^([a-z0-9][-a-z0-9.]*/)?[a-z][-a-z0-9]*$
                    type: string
                  kind:
                    maxLength: 63
                    pattern: ^[A-Za-z][-A-Za-z0-9]*$
                    type: string
                  resource:
                    description: |-
                      Resource is the plural of Kind, by which the author's right to create it is checked.
                      It is needed only for an irregular plural, in an offer that is made before its kind is installed.
                    maxLength: 63
                    pattern: ^[a-z][-a-z0-9]*$
                    type: string
                  spec:
                    description: Spec is the spec of the policy, without its targetRefs.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                required:
                - apiVersion
                - kind
                type: object
              required:
                description: Required refuses an object in To unless it attaches this
                  offer.
                type: boolean
              to:
                description: To says which objects may attach the policy.
                properties:
                  kinds:
                    description: |-
                      Kinds holds a built-in Kind, group/Kind or group/version/Kind, without wildcards.
                      The default is routes, Gateways, Services, workloads and Namespaces, and the kinds that an offered Bylaw matches.
                    items:
                      maxLength: 253
                      pattern: ^([a-z0-9][-a-z0-9.]*/){0,2}[A-Za-z][-A-Za-z0-9]*$
                      type: string
                    maxItems: 16
                    type: array
                  namespaceSelector:
                    description: NamespaceSelector selects by the labels of the namespace.
                      {} selects every namespace.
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
                    description: |-
                      Namespaces holds namespace names, with * and ? as wildcards. A wildcard never matches a
                      subnamespace, since tenants choose those names. A Namespace counts as being in itself.
                    items:
                      pattern: ^[-a-z0-9*?]{1,63}$
                      type: string
                    maxItems: 128
                    type: array
                  subtrees:
                    description: Subtrees holds namespaces that match together with
                      their descendants.
                    items:
                      pattern: ^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$
                      type: string
                    maxItems: 64
                    type: array
                type: object
            required:
            - policy
            type: object
            x-kubernetes-validations:
            - message: a required offer must list to.kinds
              rule: '!has(self.required) || !self.required || has(self.to) && has(self.to.kinds)
                && size(self.to.kinds) > 0'
          status:
            description: PolicyOfferStatus attests where an offer is in force.
            properties:
              attached:
                description: Attached counts the targets that attach the offer with
                  its consent.
                format: int32
                type: integer
              closed:
                description: Closed counts the routes that are closed for want of
                  this policy.
                format: int32
                type: integer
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
              enforced:
                description: Enforced counts the attached targets on which the current
                  generation is in force.
                format: int32
                type: integer
              missing:
                description: Missing counts the objects that a required offer covers
                  and that do not attach it.
                format: int32
                type: integer
              notEnforced:
                description: |-
                  NotEnforced lists the first targets on which the policy is not in force: attached ones,
                  then missing ones, then refused ones.
                items:
                  description: UnmetTarget is an object on which an offered policy
                    is not in force.
                  properties:
                    closed:
                      description: Closed is true if the target is a route that fails
                        all requests meanwhile.
                      type: boolean
                    critical:
                      description: Critical is true if either side made the attachment
                        critical.
                      type: boolean
                    group:
                      type: string
                    kind:
                      type: string
                    message:
                      type: string
                    name:
                      type: string
                    namespace:
                      type: string
                    reason:
                      description: Reason is one word that says why.
                      type: string
                  required:
                  - kind
                  - message
                  - name
                  - reason
                  type: object
                maxItems: 20
                type: array
                x-kubernetes-list-type: atomic
              observedGeneration:
                description: ObservedGeneration is the generation that the counts
                  are about.
                format: int64
                type: integer
              refused:
                description: Refused counts the objects that carry the label without
                  the offer's consent.
                format: int32
                type: integer
              unclaimed:
                description: |-
                  Unclaimed holds the names in spec.to that were free at some time while they were listed.
                  A subnamespace that takes one gains no consent by it, unless its parent is listed too.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: atomic
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: the name is part of a label key, so it may have at most 63 characters
          rule: size(self.metadata.name) <= 63
    served: true
    storage: true
    subresources:
      status: {}
