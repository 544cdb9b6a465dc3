{{- $components := dict "api" .Values.api -}}
{{- range $name, $_ := include "sojourn.gatewayPorts" . | fromYaml }}{{ $_ := set $components $name (get $.Values $name) }}{{ end -}}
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
