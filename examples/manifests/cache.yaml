# Is refused: its image is from elsewhere and unpinned, and it has no memory limit.
apiVersion: apps/v1
kind: Deployment
metadata:
  namespace: shop
  name: cache
  labels:
    app.kubernetes.io/name: cache
    team: storefront
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: cache
  template:
    metadata:
      labels:
        app.kubernetes.io/name: cache
    spec:
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
      - name: redis
        image: redis:latest
        resources:
          requests:
            cpu: 100m
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop: [ALL]
