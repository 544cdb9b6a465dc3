{{- $api := list . "api" -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "sojourn.metadata" (list . "-api") | nindent 2 }}
spec:
  {{- with include "sojourn.apiReplicas" . }}
  replicas: {{ . }}
  {{- end }}
  strategy:
    # When a new pod raises the stored format, all old pods exit at once. So all their replacements start together.
    rollingUpdate: {maxUnavailable: 0, maxSurge: 100%}
  selector:
    matchLabels:
      {{- include "sojourn.componentSelector" $api | nindent 6 }}
  template:
    metadata:
      {{- include "sojourn.podMetadata" $api | nindent 6 }}
    spec:
      {{- include "sojourn.podIdentity" (list . .Values.auth.callers) | nindent 6 }}
      {{- include "sojourn.podBasics" (list . .Values.api) | nindent 6 }}
      {{- include "sojourn.topologySpread" $api | nindent 6 }}
      terminationGracePeriodSeconds: {{ add .Values.api.shutdownDelaySeconds 35 }}
      containers:
        - name: api
          args: [api]
          {{- include "sojourn.containerBasics" (list . .Values.api) | nindent 10 }}
          {{- include "sojourn.probes" . | nindent 10 }}
          resources:
            {{- toYaml .Values.api.resources | nindent 12 }}
          ports:
            - {name: http, containerPort: 8080}
            - {name: ops, containerPort: 9090}
            {{- if .Values.forwardAuth.enabled }}
            - {name: forward-auth, containerPort: 8081}
            {{- end }}
          env:
            {{- include "sojourn.storeEnv" . | nindent 12 }}
            {{- include "sojourn.memoryEnv" .Values.api.extraEnv | nindent 12 }}
            {{- if .Values.auth.apiKey }}
            {{- include "sojourn.apiKeyEnv" . | nindent 12 }}
            {{- end }}
            {{- if or .Values.auth.existingSecret .Values.auth.callers }}
            - {name: SOJOURN_API_KEYS_FILE, value: /etc/sojourn/api-keys.yaml}
            {{- end }}
            {{- if (.Values.tls).existingSecret }}
            - {name: SOJOURN_TLS_CERT_FILE, value: /etc/sojourn/tls.crt}
            - {name: SOJOURN_TLS_KEY_FILE, value: /etc/sojourn/tls.key}
            {{- end }}
            {{- if (.Values.tls).clientCASecret }}
            - {name: SOJOURN_TLS_CLIENT_CA_FILE, value: /etc/sojourn/client-ca.crt}
            {{- end }}
            {{- if .Values.api.accessLog }}
            - {name: SOJOURN_ACCESS_LOG, value: "true"}
            {{- end }}
            {{- with .Values.api.maxConnections }}
            - {name: SOJOURN_MAX_CONNECTIONS, value: {{ int . | quote }}}
            {{- end }}
            - {name: SOJOURN_WAIT_REPLICAS, value: {{ quote .Values.api.waitReplicas }}}
            - {name: SOJOURN_SHUTDOWN_DELAY, value: {{ .Values.api.shutdownDelaySeconds }}s}
            {{- if .Values.forwardAuth.enabled }}
            - {name: SOJOURN_FORWARD_AUTH_LISTEN, value: ":8081"}
            - {name: SOJOURN_COOKIE_NAME, value: {{ quote .Values.forwardAuth.cookieName }}}
            {{- with .Values.forwardAuth.realm }}
            - {name: SOJOURN_FORWARD_AUTH_REALM, value: {{ quote . }}}
            {{- end }}
            {{- with .Values.forwardAuth.loginURL }}
            - {name: SOJOURN_FORWARD_AUTH_LOGIN_URL, value: {{ quote . }}}
            {{- end }}
            {{- end }}
            {{- with include "sojourn.tracingEnv" . }}
            {{- . | nindent 12 }}
            {{- end }}
            {{- with .Values.api.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
        {{- with .Values.api.extraContainers }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      volumes:
        {{- include "sojourn.volumes" $api | nindent 8 }}
        {{- with .Values.api.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
