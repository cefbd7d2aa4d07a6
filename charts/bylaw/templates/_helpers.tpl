{{- define "bylaw.image" }}
{{- with .Values.image }}
{{- print .repository (ternary (print "@" .digest) (print ":" (.tag | default $.Chart.AppVersion)) (not (empty .digest))) }}
{{- end }}
{{- end }}
