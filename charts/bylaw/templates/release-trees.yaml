{{- /*
Once the controller is gone, its finalizers would hold up the deletion of namespaces in trees. This Job removes them.
Helm waits for it, so it is left out where it could not run: without an image, or in a cluster without nodes.
*/}}
{{- if and (has "hierarchy" .Values.features) .Values.image.repository (lookup "v1" "Node" "" "").items }}
{{- $name := "bylaw-release-trees" }}
{{- $hook := dict "helm.sh/hook" "post-delete" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded,hook-failed" | toJson }}
apiVersion: v1
kind: ServiceAccount
metadata: {namespace: {{ .Release.Namespace | quote }}, name: {{ $name }}, annotations: {{ $hook }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: {{ $name }}, annotations: {{ $hook }}}
rules:
- {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [get]}
- {apiGroups: [hnc.x-k8s.io], resources: [subnamespaceanchors, hierarchyconfigurations], verbs: [list, patch]}
- {apiGroups: [""], resources: [namespaces], verbs: [list, patch]}
- {apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles, clusterrolebindings], verbs: [delete, deletecollection]}
- {apiGroups: [admissionregistration.k8s.io], resources: [validatingadmissionpolicybindings], verbs: [deletecollection]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: {{ $name }}, annotations: {{ $hook }}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects: [{kind: ServiceAccount, namespace: {{ .Release.Namespace | quote }}, name: {{ $name }}}]
---
{{- /* It runs as the controller's Pods do. */}}
{{- $pod := dict }}
{{- range .Files.Get "generated/controller.yaml" | fromYamlArray }}
  {{- if eq .kind "Deployment" }}{{ $pod = .spec.template.spec }}{{ end }}
{{- end }}
{{- $container := pick (first $pod.containers) "name" "resources" "securityContext" }}
{{- $container = merge $container (dict "image" (include "bylaw.image" .) "args" (list "uninstall" "--release-trees")) }}
{{- $pod = merge (dict "serviceAccountName" $name "restartPolicy" "Never" "containers" (list $container))
  (pick .Values "imagePullSecrets" "nodeSelector" "tolerations" | deepCopy) (pick $pod "securityContext" "nodeSelector") }}
apiVersion: batch/v1
kind: Job
metadata: {namespace: {{ .Release.Namespace | quote }}, name: {{ $name }}, annotations: {{ $hook }}}
spec:
  activeDeadlineSeconds: 240
  template:
    spec: {{ toJson $pod }}
{{- end }}
