{{/* The Redis settings that come from a Secret: each is either redis.PART or the key redis.PARTKey. */}}
{{- define "sojourn.redisParts" -}}
["url", "password", "ca", "cert", "key", "sentinelPassword"]
{{- end -}}

{{/* The values that the chart's own Secret holds. */}}
{{- define "sojourn.secretData" -}}
{{- $data := dict -}}
{{- with .Values.auth.apiKey }}{{ $_ := set $data "api-key" (trim .) }}{{ end -}}
{{- if .Values.auth.callers }}{{ $_ := set $data "callers.yaml" (include "sojourn.callersFile" .) }}{{ end -}}
{{- if .Values.bundledRedis.enabled -}}
  {{- $_ := set $data "redis-url" (printf "redis://%s-redis:6379" (include "sojourn.fullname" .)) -}}
{{- end -}}
{{- range $part := include "sojourn.redisParts" . | fromJsonArray -}}
  {{- with get $.Values.redis $part }}{{ $_ := set $data (print "redis-" $part) (trimAll "\r\n" .) }}{{ end -}}
{{- end -}}
{{- range $name, $webhook := .Values.webhooks -}}
  {{- with $webhook.secret }}{{ $_ := set $data (print "webhook-" $name) (trim .) }}{{ end -}}
{{- end -}}
{{- with include "sojourn.webhooksFile" . }}{{ $_ := set $data "webhooks.yaml" . }}{{ end -}}
{{- toJson $data -}}
{{- end -}}

{{/* The issuer and the audience of a caller that names none. */}}
{{- define "sojourn.callerDefaults" -}}
issuer: {{ .Values.auth.issuer | default "https://kubernetes.default.svc.cluster.local" | quote }}
audience: {{ .Values.auth.audience | default "sojourn" | quote }}
{{- end -}}

{{/* With no key to use, `helm test` calls as a ServiceAccount of its own. This is its name, or nothing. */}}
{{- define "sojourn.testAccount" -}}
{{- if and .Values.auth.callers (not .Values.auth.apiKey) }}{{ include "sojourn.fullname" . }}-test{{ end -}}
{{- end -}}

{{/*
The test's caller can log users in, so it gets a realm of its own, where it reaches no application's users.
The API then wants a realm on the other entries too, so the chart writes "default" where the values may leave it out.
*/}}
{{- define "sojourn.callersFile" -}}
{{- $callers := .Values.auth.callers -}}
{{- with include "sojourn.testAccount" . -}}
  {{- $subject := printf "system:serviceaccount:%s:%s" $.Release.Namespace . -}}
  {{- $callers = append $callers (dict "name" "helm-test" "realm" "helm-test" "subject" $subject "scopes" (list "validate" "write")) -}}
{{- end -}}
{{- $file := list -}}
{{- range $callers }}{{ $file = append $file (merge dict . (dict "realm" "default") (include "sojourn.callerDefaults" $ | fromYaml)) }}{{ end -}}
{{- toYaml $file -}}
{{- end -}}

{{/* It goes in the Secret because many a webhook's URL is itself a credential. */}}
{{- define "sojourn.webhooksFile" -}}
{{- $file := list -}}
{{- range $name, $webhook := .Values.webhooks -}}
  {{- $entry := dict "name" $name "secretFile" (print "/etc/sojourn/webhook-" $name) -}}
  {{- $file = append $file (merge $entry (pick $webhook "url" "types" "realm")) -}}
{{- end -}}
{{- with $file }}{{ toYaml . }}{{ end -}}
{{- end -}}

{{/* The Secret and key of each Redis setting that is given at all. */}}
{{- define "sojourn.redisRefs" -}}
{{- $own := include "sojourn.secretData" . | fromJson -}}
{{- $refs := dict -}}
{{- range $part := include "sojourn.redisParts" . | fromJsonArray -}}
  {{- $key := get $.Values.redis (print $part "Key") -}}
  {{- if hasKey $own (print "redis-" $part) -}}
    {{- $_ := set $refs $part (dict "name" (include "sojourn.fullname" $) "key" (print "redis-" $part)) -}}
  {{- else if and $.Values.redis.existingSecret $key -}}
    {{- $_ := set $refs $part (dict "name" $.Values.redis.existingSecret "key" $key) -}}
  {{- end -}}
{{- end -}}
{{- toJson $refs -}}
{{- end -}}
