apiVersion: bylaw.dev/v1alpha1
kind: ClusterBylaw
metadata:
  name: site
spec:
  action: Enforce
  match:
    kinds: [example.com/Site]
  rules:
  - name: replicas
    field: spec.replicas
    minimum: 1
    maximum: 10
  - name: domain
    field: spec.domain
    minLength: 1
    immutable: true
  - name: source
    field: spec.source
    union:
      discriminator: type
      members: {Git: git, OCI: oci}
  - name: apex
    field: spec.domain
    require: self != 'example.com' || 'platform' in request.userInfo.groups
    message: only the platform team may serve ${self}
