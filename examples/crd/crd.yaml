# A CRD as controller-gen writes one from Go types with no validation markers but enum.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: sites.example.com
spec:
  group: example.com
  names:
    kind: Site
    plural: sites
  scope: Namespaced
  versions:
  - name: v1
    schema:
      openAPIV3Schema:
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            properties:
              domain:
                type: string
              replicas:
                default: 1
                type: integer
              source:
                properties:
                  git:
                    properties:
                      url:
                        type: string
                    type: object
                  oci:
                    properties:
                      image:
                        type: string
                    type: object
                  type:
                    enum:
                    - Git
                    - OCI
                    type: string
                required:
                - type
                type: object
            required:
            - domain
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
