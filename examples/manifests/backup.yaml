# Is admitted with warnings: it names no team, and keeps its capabilities.
apiVersion: batch/v1
kind: CronJob
metadata:
  namespace: shop
  name: backup
  labels:
    app.kubernetes.io/name: backup
spec:
  schedule: "30 2 * * *"
  jobTemplate:
    spec:
      template:
        spec:
          restartPolicy: OnFailure
          securityContext:
            runAsNonRoot: true
            seccompProfile:
              type: RuntimeDefault
          containers:
          - name: backup
            image: registry.example.com/shop/backup:2.3.0
            resources:
              requests:
                cpu: 500m
              limits:
                memory: 1Gi
            securityContext:
              allowPrivilegeEscalation: false
