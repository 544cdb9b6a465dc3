{{/* What every pod of the release has. Takes the root context and the values of the pod's component. */}}
{{- define "sojourn.podBasics" -}}
{{- $root := index . 0 -}}
{{- $component := index . 1 -}}
{{- /* A Service named sojourn-… would set SOJOURN_… variables, which are read as flags. */ -}}
enableServiceLinks: false
securityContext:
  {{- toYaml $root.Values.podSecurityContext | nindent 2 }}
{{- range $field := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
{{- with get $component $field | default (get $root.Values $field) }}
{{ toYaml (dict $field .) }}
{{- end }}
{{- end }}
{{- end -}}

{{/* Takes the root context, and whether the pod needs its token whatever serviceAccount.mountToken says. */}}
{{- define "sojourn.podIdentity" -}}
{{- $root := index . 0 -}}
automountServiceAccountToken: {{ not (empty (or (index . 1) ($root.Values.serviceAccount).mountToken)) }}
{{- with include "sojourn.serviceAccountName" $root }}
serviceAccountName: {{ quote . }}
{{- end }}
{{- end -}}

{{/* What every container of the sojourn image has. Takes the root context and the values of its component. */}}
{{- define "sojourn.containerBasics" -}}
{{- with index . 0 -}}
image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion | replace "+" "_") | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  {{- toYaml .Values.securityContext | nindent 2 }}
{{- end }}
volumeMounts:
  - {name: secrets, mountPath: /etc/sojourn, readOnly: true}
  {{- with (index . 1).extraVolumeMounts }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end -}}

{{/* Takes the root context and a component's name. */}}
{{- define "sojourn.podMetadata" -}}
{{- $root := index . 0 -}}
labels:
  {{- merge (include "sojourn.componentSelector" . | fromYaml) (include "sojourn.ownLabels" $root | fromYaml) ($root.Values.podLabels | default dict) ($root.Values.commonLabels | default dict) | toYaml | nindent 2 }}
annotations:
  checksum/secret: {{ include "sojourn.secretData" $root | sha256sum | quote }}
  {{- with $root.Values.podAnnotations }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end -}}

{{/* Takes the root context and a component's name. */}}
{{- define "sojourn.topologySpread" -}}
{{- $spread := (index . 0).Values.topologySpread -}}
topologySpreadConstraints:
  {{- range $spread.keys }}
  - topologyKey: {{ . | quote }}
    maxSkew: 1
    whenUnsatisfiable: {{ $spread.whenUnsatisfiable }}
    matchLabelKeys: [pod-template-hash]
    labelSelector:
      matchLabels:
        {{- include "sojourn.componentSelector" $ | nindent 8 }}
  {{- else }} []
  {{- end }}
{{- end -}}

{{/* Readiness is probed each second, because nothing serves between a rise of the stored format and the first ready pod. */}}
{{- define "sojourn.probes" -}}
readinessProbe:
  httpGet: {path: /readyz, port: ops}
  periodSeconds: 1
  failureThreshold: 6
  timeoutSeconds: 2
livenessProbe:
  httpGet: {path: /healthz, port: ops}
  timeoutSeconds: 5
{{- end -}}

{{/* Takes a flag's name and its value. Kubernetes expands $(NAME) in an argument and turns $$ into $, so each $ is doubled. */}}
{{- define "sojourn.argument" -}}
{{ printf "--%s=%s" (index . 0) (index . 1) | replace "$" "$$" | toJson }}
{{- end -}}
