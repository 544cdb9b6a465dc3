{{- with .Values.gateway }}{{ if .enabled -}}
apiVersion: v1
kind: Service
metadata:
  {{- include "sojourn.metadata" (list $ "-gateway") | nindent 2 }}
  {{- with .service.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .service.type }}
  selector:
    {{- include "sojourn.componentSelector" (list $ "gateway") | nindent 4 }}
  ports:
    - {name: http, port: {{ .service.port }}, targetPort: gateway, appProtocol: {{ include "sojourn.gatewayScheme" . }}}
{{- end }}{{ end }}
