apiVersion: bylaw.dev/v1alpha1
kind: ClusterBylaw
metadata:
  name: approved-registries
spec:
  description: Images come from registries that the platform trusts.
  action: Enforce
  match:
    kinds: [Pod]
  exclude:
  - namespaces: [kube-system, bylaw-system]
  params:
    values:
      # Keep the final slash: without it, registry.example.com.evil.test would pass.
      registries: [registry.example.com/, registry.k8s.io/]
  rules:
  - name: registry
    field: containers[*].image
    require: params.registries.exists(r, self.startsWith(r))
    message: "${self} is not from ${params.registries.join(' or ')}"
