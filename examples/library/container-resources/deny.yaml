apiVersion: v1
kind: Pod
metadata: {name: no-cpu}
spec:
  containers:
  - name: web
    image: registry.example.com/web:1.4.2
    resources:
      limits: {memory: 256Mi}
---
apiVersion: v1
kind: Pod
metadata: {name: no-memory-limit}
spec:
  containers:
  - name: web
    image: registry.example.com/web:1.4.2
    resources:
      requests: {cpu: 100m, memory: 256Mi}
---
apiVersion: v1
kind: Pod
metadata: {name: too-much-memory}
spec:
  containers:
  - name: web
    image: registry.example.com/web:1.4.2
    resources:
      requests: {cpu: 100m}
      limits: {memory: 20G}
