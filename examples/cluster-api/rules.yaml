# Rules for Cluster API's MachineDeployment. To see where each would live, with Cluster API's own CRD:
#   bylaw crd place -p rules.yaml cluster.x-k8s.io_machinedeployments.yaml > placed.yaml
apiVersion: bylaw.dev/v1alpha1
kind: ClusterBylaw
metadata:
  name: machinedeployment
spec:
  action: Enforce
  match:
    kinds: [cluster.x-k8s.io/MachineDeployment]
  rules:
  - name: replicas
    field: spec.replicas
    minimum: 0
  - name: version
    field: spec.template.spec.version
    required: true
    pattern: '^v[0-9]+\.[0-9]+\.[0-9]+'
  - name: cluster
    field: spec.clusterName
    immutable: true
  - name: same-cluster
    field: spec.template.spec.clusterName
    require: self == object.spec.clusterName
    message: the machines must belong to the cluster ${object.spec.clusterName}
  - name: bootstrap
    field: spec.template.spec.bootstrap
    require: has(self.configRef) || has(self.dataSecretName)
    message: needs configRef or dataSecretName
  - name: pausing
    field: spec.paused
    require: "!self || 'platform' in request.userInfo.groups"
    message: only the platform team may pause a MachineDeployment
