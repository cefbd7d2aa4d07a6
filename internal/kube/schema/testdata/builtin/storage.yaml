# Storage kinds that leave out every field with a default.
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: plain}
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 1Gi}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: clone}
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 1Gi}}
  dataSource: {kind: PersistentVolumeClaim, name: a}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: odd-source}
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 1Gi}}
  dataSource: {apiGroup: example.com, kind: Backup, name: a}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: populated}
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 1Gi}}
  dataSourceRef: {apiGroup: example.com, kind: Backup, name: a}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: host}
spec:
  accessModes: [ReadWriteOnce]
  capacity: {storage: 1Gi}
  hostPath: {path: /tmp}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: rbd}
spec:
  accessModes: [ReadWriteOnce]
  capacity: {storage: 1Gi}
  rbd: {monitors: [a], image: a}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: iscsi}
spec:
  accessModes: [ReadWriteOnce]
  capacity: {storage: 1Gi}
  iscsi: {targetPortal: "192.0.2.1:3260", iqn: "iqn.2001-04.com.example:disk", lun: 0}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: scale}
spec:
  accessModes: [ReadWriteOnce]
  capacity: {storage: 1Gi}
  scaleIO: {gateway: a, system: a, volumeName: a, secretRef: {name: a}}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: plain}
provisioner: example.com/disks
---
apiVersion: storage.k8s.io/v1
kind: CSIDriver
metadata: {name: disks.example.com}
spec: {}
---
apiVersion: storage.k8s.io/v1
kind: CSINode
metadata: {name: plain}
spec: {drivers: []}
---
apiVersion: storage.k8s.io/v1
kind: CSIStorageCapacity
metadata: {name: plain}
storageClassName: a
---
apiVersion: storage.k8s.io/v1
kind: VolumeAttachment
metadata: {name: plain}
spec: {attacher: disks.example.com, nodeName: a, source: {persistentVolumeName: a}}
---
apiVersion: storage.k8s.io/v1
kind: VolumeAttributesClass
metadata: {name: plain}
driverName: disks.example.com
parameters: {a: b}
