{{- $needs := .Files.Get "generated/needs.yaml" | fromYaml }}
{{- $enforce := has "enforce" .Values.features }}
{{- range .Values.features }}
  {{- if not (hasKey $needs .) }}
    {{- fail (printf "features: there is no %q; choose among %s" . (keys $needs | sortAlpha | join ", ")) }}
  {{- else if and (get $needs .) (not (has (get $needs .) $.Values.features)) }}
    {{- fail (printf "features: %s needs %s as well" . (get $needs .)) }}
  {{- end }}
{{- end }}
{{- if and .Values.settings (not $enforce) }}
  {{- fail "settings need the feature enforce, which brings the guards in line with them; without it, use `bylaw install`" }}
{{- end }}

{{- range prepend .Values.features "base" }}
{{- range $object := $.Files.Get (printf "generated/%s.yaml" .) | fromYamlArray }}
  {{- $labels := $object.metadata.labels | default dict }}
  {{- $crd := eq $object.kind "CustomResourceDefinition" }}
  {{- /* Another project's CRD is only ever added, and so is the keeper of parameters. */}}
  {{- $borrowed := and $crd (not (hasKey $labels "bylaw.dev/feature")) }}
  {{- $guard := and $enforce (hasKey $labels "bylaw.dev/part") }}
  {{- $keeper := hasKey $labels "bylaw.dev/keeper" }}
  {{- $wanted := true }}
  {{- if eq $object.kind "Namespace" }}
    {{- /* Helm needs the release's own namespace before it installs anything. */}}
    {{- $wanted = ne $.Release.Namespace $object.metadata.name }}
  {{- else if eq (get $labels "bylaw.dev/feature") "secret-params" }}
    {{- $wanted = dig "secret-params" true $.Values.settings | toString | eq "true" }}
  {{- else if and $borrowed (not $.Values.openReportsCRDs) }}
    {{- $wanted = false }}
  {{- else if or $borrowed $keeper }}
    {{- $wanted = not (lookup $object.apiVersion $object.kind "" $object.metadata.name) }}
  {{- else if $guard }}
    {{- /* A guard that exists is the controller's to change. If it is the release's, it stays in the release as it is. */}}
    {{- with lookup $object.apiVersion $object.kind "" $object.metadata.name }}
      {{- $wanted = and (eq (dig "metadata" "labels" "app.kubernetes.io/managed-by" "" .) "Helm") (not (dig "metadata" "annotations" "helm.sh/resource-policy" "" .)) }}
      {{- $_ := set $object "spec" .spec }}
    {{- end }}
  {{- end }}
  {{- /* These hold the users' objects, or serve the policies that stay in force. */}}
  {{- if or $crd $keeper (eq $object.kind "Namespace") }}
    {{- $_ := merge $object.metadata (dict "annotations" (dict "helm.sh/resource-policy" "keep")) }}
  {{- end }}
  {{- if $wanted }}
---
{{ toYaml $object }}
  {{- end }}
{{- end }}
{{- end }}
