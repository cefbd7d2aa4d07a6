apiVersion: v1
kind: Pod
metadata: {name: no-registry}
spec:
  containers:
  - {name: web, image: nginx:1.29}
---
apiVersion: v1
kind: Pod
metadata: {name: lookalike-host}
spec:
  containers:
  - {name: web, image: registry.example.com.evil.test/web:1.4.2}
---
apiVersion: batch/v1
kind: Job
metadata: {name: init-container}
spec:
  template:
    spec:
      restartPolicy: Never
      initContainers:
      - {name: wait, image: busybox:1.37}
      containers:
      - {name: migrate, image: registry.example.com/shop/migrate:1.4.2}
