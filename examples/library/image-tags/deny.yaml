apiVersion: v1
kind: Pod
metadata: {name: latest}
spec:
  containers:
  - {name: web, image: registry.example.com/web:latest}
---
apiVersion: v1
kind: Pod
metadata: {name: no-tag}
spec:
  containers:
  - {name: web, image: registry.example.com/web}
---
apiVersion: v1
kind: Pod
metadata: {name: port-but-no-tag}
spec:
  containers:
  - {name: web, image: "registry.example.com:5000/web"}
