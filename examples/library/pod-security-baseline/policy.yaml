apiVersion: bylaw.dev/v1alpha1
kind: ClusterBylaw
metadata:
  name: pod-security-baseline
spec:
  description: Pods keep out of their node, as the baseline Pod Security Standard demands.
  action: Enforce
  match:
    kinds: [Pod]
  exclude:
  - namespaces: [kube-system]
  rules:
  - name: baseline
    podSecurity:
      level: baseline
      version: v1.34
