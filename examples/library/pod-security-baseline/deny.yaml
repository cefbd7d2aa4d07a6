apiVersion: v1
kind: Pod
metadata: {name: privileged-init-container}
spec:
  initContainers:
  - name: tune
    image: registry.example.com/tune:1.0.0
    securityContext: {privileged: true}
  containers:
  - {name: web, image: registry.example.com/web:1.4.2}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: host-path}
spec:
  selector:
    matchLabels: {app: logs}
  template:
    metadata:
      labels: {app: logs}
    spec:
      containers:
      - {name: logs, image: registry.example.com/logs:3.1.0}
      volumes:
      - name: logs
        hostPath: {path: /var/log}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: host-processes}
spec:
  schedule: "@daily"
  jobTemplate:
    spec:
      template:
        spec:
          hostPID: true
          restartPolicy: Never
          containers:
          - {name: scan, image: registry.example.com/scan:1.0.0}
