apiVersion: v1
kind: Pod
metadata: {name: no-security-context}
spec:
  containers:
  - {name: web, image: registry.example.com/web:1.4.2}
---
apiVersion: v1
kind: Pod
metadata: {name: container-runs-as-root}
spec:
  securityContext:
    runAsNonRoot: true
    seccompProfile: {type: RuntimeDefault}
  containers:
  - name: web
    image: registry.example.com/web:1.4.2
    securityContext:
      runAsUser: 0
      allowPrivilegeEscalation: false
      capabilities: {drop: [ALL]}
