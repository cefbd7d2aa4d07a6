apiVersion: v1
kind: Pod
metadata: {name: no-security-context}
spec:
  containers:
  - {name: web, image: registry.example.com/web:1.4.2}
---
apiVersion: v1
kind: Pod
metadata: {name: default-capability}
spec:
  containers:
  - name: web
    image: registry.example.com/web:1.4.2
    securityContext:
      capabilities: {add: [CHOWN]}
---
apiVersion: v1
kind: Pod
metadata: {name: node-agent, namespace: kube-system}
spec:
  hostNetwork: true
  containers:
  - name: agent
    image: registry.example.com/agent:2.0.0
    securityContext: {privileged: true}
