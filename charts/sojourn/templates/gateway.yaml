{{- if (.Values.gateway).enabled -}}
{{- $gateway := list . "gateway" -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "sojourn.metadata" (list . "-gateway") | nindent 2 }}
spec:
  replicas: {{ .Values.gateway.replicas }}
  strategy:
    # A gateway cannot start while the provider is down, so an old pod stops only once a new one is ready.
    rollingUpdate: {maxUnavailable: 0, maxSurge: 100%}
  selector:
    matchLabels:
      {{- include "sojourn.componentSelector" $gateway | nindent 6 }}
  template:
    metadata:
      {{- include "sojourn.podMetadata" $gateway | nindent 6 }}
    spec:
      {{- include "sojourn.podIdentity" (list . false) | nindent 6 }}
      {{- include "sojourn.podBasics" (list . .Values.gateway) | nindent 6 }}
      {{- include "sojourn.topologySpread" $gateway | nindent 6 }}
      # After the delay, requests get 10 s to end. A refresh under way then gets 25 s, since its rotated token would be lost.
      terminationGracePeriodSeconds: {{ add .Values.gateway.shutdownDelaySeconds 40 }}
      containers:
        - name: gateway
          args:
            {{- include "sojourn.gatewayArgs" .Values.gateway | nindent 12 }}
          {{- include "sojourn.containerBasics" (list . .Values.gateway) | nindent 10 }}
          {{- include "sojourn.probes" . | nindent 10 }}
          resources:
            {{- toYaml .Values.gateway.resources | nindent 12 }}
          ports:
            # The NetworkPolicy opens every port named http to the API's callers, so this one has another name.
            - {name: gateway, containerPort: 4180}
            - {name: ops, containerPort: 9090}
          env:
            {{- include "sojourn.storeEnv" . | nindent 12 }}
            {{- include "sojourn.memoryEnv" .Values.gateway.extraEnv | nindent 12 }}
            - {name: SOJOURN_WAIT_REPLICAS, value: {{ quote .Values.api.waitReplicas }}}
            - {name: SOJOURN_SHUTDOWN_DELAY, value: {{ .Values.gateway.shutdownDelaySeconds }}s}
            {{- if .Values.gateway.caSecret }}
            # Go still reads the image's public authorities from /etc/ssl/certs.
            - {name: SSL_CERT_FILE, value: /etc/sojourn/ca.crt}
            {{- end }}
            {{- with include "sojourn.tracingEnv" . }}
            {{- . | nindent 12 }}
            {{- end }}
            {{- with .Values.gateway.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
        {{- with .Values.gateway.extraContainers }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      volumes:
        {{- include "sojourn.volumes" $gateway | nindent 8 }}
        {{- with .Values.gateway.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
{{- end }}
