# Every object in this file must break a rule.
apiVersion: v1
kind: Pod
metadata:
  name: without-owner
  namespace: "{{or .Namespace "shop"}}"
spec:
  containers:
  - {name: web, image: "registry.example.com/web:1.4"}
---
# A Case can say which findings it expects.
apiVersion: test.bylaw.dev/v1alpha1
kind: Case
metadata:
  name: the template of a Deployment is judged
object:
  apiVersion: apps/v1
  kind: Deployment
  metadata: {name: web, namespace: "{{or .Namespace "shop"}}"}
  spec:
    selector:
      matchLabels: {owner: payments}
    template:
      metadata:
        labels: {owner: payments}
      spec:
        containers:
        - {name: web, image: "nginx:1.27"}
expect:
  findings:
  - {rule: registry, path: "spec.template.spec.containers[0].image"}
