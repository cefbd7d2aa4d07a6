apiVersion: batch/v1
kind: CronJob
metadata:
  name: no-name
  labels: {team: storage}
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
apiVersion: batch/v1
kind: CronJob
metadata:
  name: team-in-capitals
  labels: {app.kubernetes.io/name: backup, team: Storage}
spec:
  schedule: "@daily"
  jobTemplate:
    spec:
      template:
        spec:
          restartPolicy: Never
          containers:
          - {name: backup, image: registry.example.com/backup:2.3.0}
