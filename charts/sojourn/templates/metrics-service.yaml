apiVersion: v1
kind: Service
metadata:
  {{- include "sojourn.metadata" (list . "-metrics") | nindent 2 }}
    app.kubernetes.io/component: metrics
spec:
  clusterIP: None
  # The API, the janitor{{ if (.Values.console).enabled }}, the console{{ end }} and the gateway: no other pod of the release has a port of this name.
  selector:
    {{- include "sojourn.selector" . | nindent 4 }}
  ports:
    - {name: ops, port: 9090, targetPort: ops, appProtocol: http}
