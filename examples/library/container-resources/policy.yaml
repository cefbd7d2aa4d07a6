apiVersion: bylaw.dev/v1alpha1
kind: ClusterBylaw
metadata:
  name: container-resources
spec:
  description: Containers say what they need, so that the scheduler can place them and none starves its node.
  action: Enforce
  match:
    kinds: [Pod]
  exclude:
  - namespaces: [kube-system]
  # These paths start at spec.containers. A bare containers[*] would also cover the ephemeral
  # containers of `kubectl debug`, which cannot have resources.
  rules:
  - name: cpu-request
    field: spec.containers[*]
    # A limit stands for a missing request, but Kubernetes copies it only in a Pod, not in a template.
    require: has(self.?resources.?requests.cpu) || has(self.?resources.?limits.cpu)
    message: "${self.name} must set resources.requests.cpu"
  - name: memory-limit
    field: spec.containers[*].resources.limits.memory
    required: true
    maximum: 16Gi
