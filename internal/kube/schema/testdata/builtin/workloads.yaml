# Controllers of Pods that leave out every field with a default.
apiVersion: apps/v1
kind: Deployment
metadata: {name: plain}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      hostNetwork: true
      containers: [{name: app, image: app, ports: [{containerPort: 80}], resources: {limits: {cpu: 1}}}]
status: {replicas: 3}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: recreate}
spec:
  selector: {matchLabels: {app: web}}
  replicas: 0
  strategy: {type: Recreate}
  template:
    metadata: {labels: {app: web}}
    spec:
      hostNetwork: true
      containers: [{name: app, image: app, ports: [{containerPort: 80}], resources: {limits: {cpu: 1}}}]
---
apiVersion: apps/v1
kind: ReplicaSet
metadata: {name: plain}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      hostNetwork: true
      containers: [{name: app, image: app, ports: [{containerPort: 80}], resources: {limits: {cpu: 1}}}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: plain}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      hostNetwork: true
      containers: [{name: app, image: app, ports: [{containerPort: 80}], resources: {limits: {cpu: 1}}}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: on-delete}
spec:
  selector: {matchLabels: {app: web}}
  updateStrategy: {type: OnDelete}
  template:
    metadata: {labels: {app: web}}
    spec:
      hostNetwork: true
      containers: [{name: app, image: app, ports: [{containerPort: 80}], resources: {limits: {cpu: 1}}}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: plain}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      hostNetwork: true
      containers: [{name: app, image: app, ports: [{containerPort: 80}], resources: {limits: {cpu: 1}}}]
  volumeClaimTemplates:
  - {metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: rolling}
spec:
  selector: {matchLabels: {app: web}}
  updateStrategy: {type: RollingUpdate}
  template:
    metadata: {labels: {app: web}}
    spec:
      hostNetwork: true
      containers: [{name: app, image: app, ports: [{containerPort: 80}], resources: {limits: {cpu: 1}}}]
---
apiVersion: apps/v1
kind: ControllerRevision
metadata: {name: plain}
revision: 1
data: {any: [thing]}
---
apiVersion: v1
kind: ReplicationController
metadata: {name: plain}
spec:
  template:
    metadata: {labels: {app: web}}
    spec:
      hostNetwork: true
      containers: [{name: app, image: app, ports: [{containerPort: 80}], resources: {limits: {cpu: 1}}}]
---
apiVersion: v1
kind: PodTemplate
metadata: {name: plain}
template: {spec: {containers: [{name: app, image: app}]}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: plain}
spec:
  template: {spec: {restartPolicy: Never, containers: [{name: app, image: app}]}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: labelled-template}
spec:
  parallelism: 2
  template: {metadata: {labels: {app: web}}, spec: {restartPolicy: Never, containers: [{name: app, image: app}]}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: labelled, labels: {own: label}}
spec:
  template: {metadata: {labels: {app: web}}, spec: {restartPolicy: Never, containers: [{name: app, image: app}]}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: manual}
spec:
  selector: {matchLabels: {app: web}}
  manualSelector: true
  template: {metadata: {labels: {app: web}}, spec: {restartPolicy: Never, containers: [{name: app, image: app}]}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: indexed}
spec:
  completionMode: Indexed
  completions: 2
  backoffLimitPerIndex: 1
  podFailurePolicy: {rules: [{action: Ignore, onPodConditions: [{type: DisruptionTarget}]}]}
  template: {spec: {restartPolicy: Never, containers: [{name: app, image: app}]}}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: plain}
spec:
  schedule: "@daily"
  jobTemplate:
    spec:
      template: {spec: {restartPolicy: Never, containers: [{name: app, image: app}]}}
---
apiVersion: autoscaling/v1
kind: HorizontalPodAutoscaler
metadata: {name: plain}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  maxReplicas: 3
---
apiVersion: autoscaling/v1
kind: HorizontalPodAutoscaler
metadata:
  name: annotated
  annotations:
    autoscaling.alpha.kubernetes.io/metrics: '[{"type":"Resource","resource":{"name":"memory","targetAverageUtilization":50}}]'
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  maxReplicas: 3
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: plain}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  maxReplicas: 3
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: behavior}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  maxReplicas: 3
  behavior: {scaleDown: {stabilizationWindowSeconds: 60}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: plain}
spec: {minAvailable: 1}
