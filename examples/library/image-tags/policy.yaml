apiVersion: bylaw.dev/v1alpha1
kind: ClusterBylaw
metadata:
  name: image-tags
spec:
  description: Images name a version or a digest, so that a restart runs the same code.
  action: Enforce
  match:
    kinds: [Pod]
  exclude:
  - namespaces: [kube-system, bylaw-system]
  rules:
  - name: tagged
    field: containers[*].image
    # A colon before the last slash starts a registry's port, not a tag.
    pattern: ':[^/]+$'
    message: "${self} has no tag or digest"
  - name: not-latest
    field: containers[*].image
    require: "!self.endsWith(':latest')"
    message: "${self} can change at any time; name a version or a digest"
