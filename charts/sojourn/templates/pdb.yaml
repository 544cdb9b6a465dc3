{{- $components := dict "api" .Values.api -}}
{{- if (.Values.gateway).enabled }}{{ $_ := set $components "gateway" .Values.gateway }}{{ end -}}
{{- range $name, $component := $components }}
{{- if $component.podDisruptionBudget.enabled }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "sojourn.metadata" (list $ (print "-" $name)) | nindent 2 }}
spec:
  maxUnavailable: {{ $component.podDisruptionBudget.maxUnavailable }}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "sojourn.componentSelector" (list $ $name) | nindent 6 }}
{{- end }}
{{- end }}
