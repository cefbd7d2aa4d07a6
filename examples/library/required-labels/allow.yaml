apiVersion: batch/v1
kind: CronJob
metadata:
  name: labelled
  labels: {app.kubernetes.io/name: backup, team: storage}
spec:
  schedule: "@daily"
  jobTemplate:
    spec:
      template:
        spec:
          restartPolicy: Never
          containers:
          - {name: backup, image: registry.example.com/backup:2.3.0}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: not-a-workload}
