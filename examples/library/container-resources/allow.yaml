apiVersion: v1
kind: Pod
metadata: {name: request-and-limit}
spec:
  containers:
  - name: web
    image: registry.example.com/web:1.4.2
    resources:
      requests: {cpu: 100m}
      limits: {memory: 16384Mi}
---
apiVersion: batch/v1
kind: Job
metadata: {name: limits-only}
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
      - name: migrate
        image: registry.example.com/migrate:1.4.2
        resources:
          limits: {cpu: 1, memory: 256Mi}
