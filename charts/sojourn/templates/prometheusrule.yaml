{{- if .Values.prometheusRule.enabled -}}
{{- $name := include "sojourn.fullname" . -}}
{{- $file := .Files.Get "alerts.yaml"
  | replace "NAMESPACE" .Release.Namespace
  | replace "INSTALLATION" $name
  | replace "RUNBOOK" .Values.prometheusRule.runbookURL
  | fromYaml -}}
{{- $group := first $file.groups -}}
{{- /* These alerts miss a part that is optional. */ -}}
{{- $wanted := dict "SojournNoOperator" .Values.sessionStore.enabled "SojournNoGateway" (.Values.gateway).enabled -}}
{{- $rules := list -}}
{{- range $group.rules -}}
  {{- if or (not (hasKey $wanted .alert)) (get $wanted .alert) -}}
    {{- $rules = append $rules . -}}
  {{- end -}}
{{- end -}}
{{- $_ := set $group "rules" $rules -}}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "sojourn.metadata" (list . "" .Values.prometheusRule.labels) | nindent 2 }}
spec:
  {{- toYaml $file | nindent 2 }}
{{- end }}
