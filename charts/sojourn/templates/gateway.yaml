{{- range $name, $port := include "sojourn.gatewayPorts" . | fromYaml }}
{{- $values := get $.Values $name }}
{{- $component := list $ $name }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "sojourn.metadata" (list $ (print "-" $name)) | nindent 2 }}
spec:
  replicas: {{ $values.replicas }}
  strategy:
    # A gateway cannot start while the provider is down, so an old pod stops only once a new one is ready.
    rollingUpdate: {maxUnavailable: 0, maxSurge: 100%}
  selector:
    matchLabels:
      {{- include "sojourn.componentSelector" $component | nindent 6 }}
  template:
    metadata:
      {{- include "sojourn.podMetadata" $component | nindent 6 }}
    spec:
      {{- include "sojourn.podIdentity" (list $ false) | nindent 6 }}
      {{- include "sojourn.podBasics" (list $ $values) | nindent 6 }}
      {{- include "sojourn.topologySpread" $component | nindent 6 }}
      # After the delay, requests get 10 s to end. A refresh under way then gets 25 s, since its rotated token would be lost.
      terminationGracePeriodSeconds: {{ add $values.shutdownDelaySeconds 40 }}
      containers:
        - name: {{ $name }}
          args:
            - {{ $name }}
            {{- include "sojourn.gatewayArgs" (list $values $port) | trim | nindent 12 }}
          {{- include "sojourn.containerBasics" (list $ $values) | nindent 10 }}
          {{- include "sojourn.probes" $ | nindent 10 }}
          resources:
            {{- toYaml $values.resources | nindent 12 }}
          ports:
            # The NetworkPolicy opens every port named http to the API's callers, so this one has another name.
            - {name: {{ $name }}, containerPort: {{ $port }}}
            - {name: ops, containerPort: 9090}
          env:
            {{- include "sojourn.storeEnv" $ | nindent 12 }}
            {{- include "sojourn.memoryEnv" $values.extraEnv | nindent 12 }}
            - {name: SOJOURN_WAIT_REPLICAS, value: {{ quote $.Values.api.waitReplicas }}}
            - {name: SOJOURN_SHUTDOWN_DELAY, value: {{ $values.shutdownDelaySeconds }}s}
            {{- if $values.caSecret }}
            # Go still reads the image's public authorities from /etc/ssl/certs.
            - {name: SSL_CERT_FILE, value: /etc/sojourn/ca.crt}
            {{- end }}
            {{- with include "sojourn.tracingEnv" $ }}
            {{- . | nindent 12 }}
            {{- end }}
            {{- with $values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
        {{- with $values.extraContainers }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      volumes:
        {{- include "sojourn.volumes" $component | nindent 8 }}
        {{- with $values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
{{- end }}
