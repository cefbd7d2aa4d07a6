{{- $settings := dict }}
{{- range $object := .Files.Get "generated/controller.yaml" | fromYamlArray }}
  {{- if eq $object.kind "ConfigMap" }}
    {{- $settings = $object.data }}
    {{- range $key, $value := $.Values.settings }}
      {{- if or (not (hasKey $settings $key)) (eq $key "features") }}
        {{- fail (printf "settings: there is no %q; choose among %s" $key (without (keys $settings) "features" | sortAlpha | join ", ")) }}
      {{- else if kindIs "slice" $value }}
        {{- $_ := set $settings $key (join "\n" $value) }}
      {{- else }}
        {{- $_ := set $settings $key (ternary $value (toJson $value) (kindIs "string" $value)) }}
      {{- end }}
    {{- end }}
    {{- $_ := set $settings "features" (join "\n" $.Values.features) }}

  {{- else if eq $object.kind "Deployment" }}
    {{- $pod := $object.spec.template }}
    {{- $container := first $pod.spec.containers }}
    {{- $_ := set $object.spec "replicas" $.Values.replicas }}
    {{- $_ := set $container "image" (include "bylaw.image" $) }}
    {{- $_ := set $container "args" (concat $container.args $.Values.extraArgs) }}
    {{- $_ := mergeOverwrite $container.resources $.Values.resources }}
    {{- /* The controller reads its settings once, so a change to them has to replace its Pods. */}}
    {{- $_ := mergeOverwrite $pod.metadata.annotations $.Values.podAnnotations (dict "bylaw.dev/settings" (toJson $settings | sha256sum | trunc 16)) }}
    {{- range $key, $value := pick $.Values "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
      {{- if $value }}
        {{- $_ := mergeOverwrite $pod.spec (dict $key $value) }}
      {{- end }}
    {{- end }}
  {{- end }}
  {{- if or $.Values.image.repository (eq $object.kind "ConfigMap") }}
---
{{ toYaml $object }}
  {{- end }}
{{- end }}
