{{- if .Values.serviceMonitor.enabled -}}
{{- if include "operator.lacksAPI" (list . "monitoring.coreos.com/v1") }}
{{- fail "serviceMonitor.enabled needs the Prometheus Operator: install it first." }}
{{- end -}}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- merge (dict "labels" (deepCopy (.Values.serviceMonitor.labels | default dict))) (include "operator.metadata" . | fromYaml) | toYaml | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "operator.selector" . | nindent 6 }}
  endpoints:
    - port: ops
      interval: {{ .Values.serviceMonitor.interval }}
{{- end }}
