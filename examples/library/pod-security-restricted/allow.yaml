apiVersion: v1
kind: Pod
metadata: {name: set-for-the-pod}
spec:
  securityContext:
    runAsNonRoot: true
    seccompProfile: {type: RuntimeDefault}
  containers:
  - name: web
    image: registry.example.com/web:1.4.2
    securityContext:
      allowPrivilegeEscalation: false
      capabilities: {drop: [ALL], add: [NET_BIND_SERVICE]}
  volumes:
  - {name: cache, emptyDir: {}}
---
apiVersion: v1
kind: Pod
metadata: {name: set-for-the-container}
spec:
  containers:
  - name: web
    image: registry.example.com/web:1.4.2
    securityContext:
      runAsNonRoot: true
      seccompProfile: {type: RuntimeDefault}
      allowPrivilegeEscalation: false
      capabilities: {drop: [ALL]}
