apiVersion: v1
kind: Pod
metadata: {name: both-registries}
spec:
  containers:
  - {name: web, image: registry.example.com/shop/web:1.4.2}
  - {name: pause, image: registry.k8s.io/pause:3.10}
