apiVersion: v1
kind: Pod
metadata: {name: version}
spec:
  containers:
  - {name: web, image: "registry.example.com:5000/web:1.4.2"}
---
apiVersion: v1
kind: Pod
metadata: {name: latest-pinned-by-digest}
spec:
  containers:
  - name: web
    image: registry.example.com/web:latest@sha256:9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08
