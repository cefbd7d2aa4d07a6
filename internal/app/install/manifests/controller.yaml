apiVersion: apps/v1
kind: Deployment
metadata: {namespace: bylaw-system, name: bylaw}
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: bylaw}
  template:
    metadata:
      labels: {app.kubernetes.io/name: bylaw}
    spec:
      serviceAccountName: bylaw
      nodeSelector: {kubernetes.io/os: linux}
      topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels: {app.kubernetes.io/name: bylaw}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
      - name: controller
        image: set by install
        args: [controller, "--metrics-address=:8080", "--health-address=:8081"]
        ports:
        - {name: metrics, containerPort: 8080}
        - {name: health, containerPort: 8081}
        livenessProbe:
          httpGet: {path: /healthz, port: health}
          periodSeconds: 20
          failureThreshold: 6
        readinessProbe:
          httpGet: {path: /readyz, port: health}
        resources:
          requests: {cpu: 100m, memory: 128Mi}
          limits: {memory: 1Gi}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {namespace: bylaw-system, name: bylaw}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: bylaw}
