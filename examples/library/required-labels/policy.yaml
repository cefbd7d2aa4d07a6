apiVersion: bylaw.dev/v1alpha1
kind: ClusterBylaw
metadata:
  name: required-labels
spec:
  description: Workloads say what they are and which team to call.
  action: Warn
  match:
    kinds: [Deployment, StatefulSet, DaemonSet, CronJob]
  exclude:
  - namespaces: [kube-system, bylaw-system]
  rules:
  - name: name
    field: metadata.labels["app.kubernetes.io/name"]
    required: true
  - name: team
    field: metadata.labels.team
    required: true
    pattern: '^[a-z][a-z0-9-]*$'
