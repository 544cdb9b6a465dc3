{{- if .Values.networkPolicy.enabled -}}
{{- $policy := .Values.networkPolicy -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "sojourn.metadata" (list . "") | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "sojourn.selector" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: http}]
      from:
        - podSelector:
            matchLabels:
              {{- include "sojourn.componentSelector" (list . "test") | nindent 14 }}
        {{- with $policy.apiFrom }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    {{- /* A rule with no peers would admit everyone, so an empty list leaves the rule out. */}}
    {{- if and .Values.forwardAuth.enabled $policy.forwardAuthFrom }}
    - ports: [{port: forward-auth}]
      from:
        {{- toYaml $policy.forwardAuthFrom | nindent 8 }}
    {{- end }}
    {{- range $name, $_ := include "sojourn.gatewayPorts" . | fromYaml }}
    {{- with get $policy (print $name "From") }}
    - ports: [{port: {{ $name }}}]
      from:
        {{- toYaml . | nindent 8 }}
    {{- end }}
    {{- end }}
    {{- with $policy.metricsFrom }}
    - ports: [{port: ops}]
      from:
        {{- toYaml . | nindent 8 }}
    {{- end }}
    {{- if .Values.bundledRedis.enabled }}
    - ports: [{port: redis}]
      from:
        - podSelector:
            matchLabels:
              {{- include "sojourn.selector" . | nindent 14 }}
        {{- if .Values.sessionStore.enabled }}
        - namespaceSelector: {}
          podSelector:
            matchLabels:
              app.kubernetes.io/name: sojourn-operator
        {{- end }}
    {{- end }}
{{- end }}
