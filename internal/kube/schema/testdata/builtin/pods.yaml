# Pods that leave out every field with a default.
apiVersion: v1
kind: Pod
metadata: {name: images}
spec:
  containers:
  - {name: c0, image: "app"}
  - {name: c1, image: "app:latest"}
  - {name: c2, image: "app:1.0"}
  - {name: c3, image: "app@sha256:abababababababababababababababababababababababababababababababab"}
  - {name: c4, image: "app:latest@sha256:abababababababababababababababababababababababababababababababab"}
  - {name: c5, image: "localhost:5000/app"}
  - {name: c6, image: "Registry.example.com/team/app"}
  - {name: c7, image: "registry.example.com/team/App"}
  - {name: c8, image: "App"}
  - {name: c9, image: "app:LATEST"}
  - {name: c10, image: "a__b/c--d"}
  - {name: c11, image: "{{image}}"}
  - {name: c12, image: "app:"}
  - {name: c13, image: "[::1]:5000/app"}
  - {name: c14, image: "app:latest@sha256:abc"}
  - {name: c15, image: "my_registry.io/app"}
---
apiVersion: v1
kind: Pod
metadata: {generateName: fields-, labels: {empty: null}, deletionTimestamp: "2026-01-01T00:00:00Z"}
spec:
  hostNetwork: true
  hostPID: false
  serviceAccount: older
  nodeSelector: {}
  tolerations: []
  initContainers:
  - {name: init, image: app, ports: [{containerPort: 81}], resources: {limits: {cpu: 0.0001, memory: 1024Mi}}}
  containers:
  - name: app
    image: app
    args:
    ports: [{containerPort: 80}]
    resources: {limits: {cpu: 1, memory: 1e9}, requests: {cpu: 0.5}}
    env:
    - {name: A, value: ""}
    - {name: B, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
    - {name: C, valueFrom: {resourceFieldRef: {resource: limits.cpu}}}
    livenessProbe: {httpGet: {port: http}}
    readinessProbe: {grpc: {port: 80}}
    startupProbe: {tcpSocket: {port: 80}, periodSeconds: 0}
    lifecycle: {preStop: {httpGet: {port: 80}}}
status: {phase: Running}
---
apiVersion: v1
kind: Pod
metadata: {name: volumes}
spec:
  containers: [{name: app, image: app, resources: {limits: {cpu: 1, memory: 1Gi}}}]
  serviceAccountName: app
  volumes:
  - {name: none}
  - {name: secret, secret: {secretName: a}}
  - {name: config, configMap: {name: a}}
  - {name: host, hostPath: {path: /tmp}}
  - {name: down, downwardAPI: {items: [{path: a, fieldRef: {fieldPath: metadata.name}}]}}
  - {name: projected, projected: {sources: [{serviceAccountToken: {path: a}}]}}
  - {name: iscsi, iscsi: {targetPortal: "192.0.2.1:3260", iqn: "iqn.2001-04.com.example:disk", lun: 0}}
  - {name: rbd, rbd: {monitors: [a], image: a}}
  - {name: scale, scaleIO: {gateway: a, system: a, volumeName: a, secretRef: {name: a}}}
  - {name: azure, azureDisk: {diskName: a, diskURI: "https://example.com/a.vhd"}}
  - name: ephemeral
    ephemeral: {volumeClaimTemplate: {spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1024Mi}}}}}
---
apiVersion: v1
kind: Pod
metadata: {name: scheduling, labels: {app: web}}
spec:
  containers: [{name: app, image: app}]
  schedulingGates: [{name: example.com/wait}]
  topologySpreadConstraints:
  - {maxSkew: 1, topologyKey: zone, whenUnsatisfiable: DoNotSchedule, labelSelector: {}, matchLabelKeys: [app, absent]}
  affinity:
    podAffinity:
      requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: zone, labelSelector: {}, matchLabelKeys: [app]}]
    podAntiAffinity:
      preferredDuringSchedulingIgnoredDuringExecution:
      - {weight: 1, podAffinityTerm: {topologyKey: zone, labelSelector: {}, mismatchLabelKeys: [app]}}
---
apiVersion: v1
kind: Pod
metadata:
  name: apparmor
  annotations:
    container.apparmor.security.beta.kubernetes.io/a: runtime/default
    container.apparmor.security.beta.kubernetes.io/b: localhost/strict
    container.apparmor.security.beta.kubernetes.io/c: unconfined
spec:
  securityContext: {appArmorProfile: {type: RuntimeDefault}}
  containers: [{name: a, image: app}, {name: b, image: app}, {name: c, image: app}, {name: d, image: app}]
---
apiVersion: v1
kind: Pod
metadata: {name: pod-limits}
spec:
  resources: {limits: {cpu: 4, memory: 4Gi}}
  initContainers:
  - {name: sidecar, image: app, restartPolicy: Always, resources: {requests: {cpu: 1}}}
  - {name: init, image: app, resources: {requests: {cpu: 2}}}
  containers:
  - {name: app, image: app, resources: {requests: {cpu: 500m}, limits: {hugepages-2Mi: 4Mi}}}
---
apiVersion: v1
kind: Pod
metadata: {name: pod-guaranteed}
spec:
  resources: {limits: {cpu: 1, memory: 1Gi}}
  containers: [{name: app, image: app}]
---
apiVersion: v1
kind: Pod
metadata: {name: pod-requests}
spec:
  resources: {requests: {cpu: 1}}
  containers: [{name: app, image: app}]
---
apiVersion: v1
kind: Pod
metadata: {name: pod-nothing}
spec:
  resources: {}
  containers: [{name: app, image: app, resources: {limits: {cpu: 1}}}]
