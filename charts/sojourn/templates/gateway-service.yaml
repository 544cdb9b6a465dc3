{{- range $name, $_ := include "sojourn.gatewayPorts" . | fromYaml }}
{{- with get $.Values $name }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "sojourn.metadata" (list $ (print "-" $name)) | nindent 2 }}
  {{- with .service.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .service.type }}
  selector:
    {{- include "sojourn.componentSelector" (list $ $name) | nindent 4 }}
  ports:
    - {name: http, port: {{ .service.port }}, targetPort: {{ $name }}, appProtocol: {{ include "sojourn.gatewayScheme" . }}}
{{- end }}{{ end }}
