apiVersion: bylaw.dev/v1alpha1
kind: ClusterBylaw
metadata:
  name: pod-security-restricted
spec:
  description: Pods run unprivileged and confined, as the restricted Pod Security Standard demands.
  # Few workloads meet this level as they come. Change to Enforce once the reports are empty.
  action: Warn
  match:
    kinds: [Pod]
  exclude:
  - namespaces: [kube-system]
  rules:
  - name: restricted
    podSecurity:
      level: restricted
      version: v1.34
