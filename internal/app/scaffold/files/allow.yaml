# No object in this file may break a rule.
apiVersion: v1
kind: Pod
metadata:
  name: approved
  namespace: "{{or .Namespace "shop"}}"
  labels: {owner: payments}
spec:
  containers:
  - {name: web, image: "registry.example.com/web:1.4"}
---
# A Case with an old and a new object is an update.
apiVersion: test.bylaw.dev/v1alpha1
kind: Case
metadata:
  name: an update may keep an old violation
oldObject:
  apiVersion: v1
  kind: Pod
  metadata: {name: legacy, namespace: "{{or .Namespace "shop"}}"}
  spec:
    containers:
    - {name: web, image: "nginx:1.27"}
object:
  apiVersion: v1
  kind: Pod
  metadata: {name: legacy, namespace: "{{or .Namespace "shop"}}", labels: {owner: payments}}
  spec:
    containers:
    - {name: web, image: "nginx:1.27"}
