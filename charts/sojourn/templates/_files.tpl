{{/* Takes the root context and a component. Maps each file in its /etc/sojourn to a Secret and key. */}}
{{- define "sojourn.files" -}}
{{- $root := index . 0 -}}
{{- $component := index . 1 -}}
{{- $own := include "sojourn.fullname" $root -}}
{{- $files := dict -}}
{{- if ne $component "test" -}}
  {{- range $part, $ref := omit (include "sojourn.redisRefs" $root | fromJson) "url" -}}
    {{- $_ := set $files (print "redis-" $part) $ref -}}
  {{- end -}}
{{- end -}}
{{- if eq $component "janitor" -}}
  {{- range $name, $webhook := $root.Values.webhooks -}}
    {{- $file := print "webhook-" $name -}}
    {{- $theirs := dict "name" $webhook.existingSecret "key" ($webhook.existingSecretKey | default "secret") -}}
    {{- $_ := set $files $file (ternary (dict "name" $own "key" $file) $theirs (empty $webhook.existingSecret)) -}}
    {{- $_ := set $files "webhooks.yaml" (dict "name" $own "key" "webhooks.yaml") -}}
  {{- end -}}
{{- end -}}

{{- $auth := $root.Values.auth -}}
{{- $tls := $root.Values.tls | default dict -}}
{{- if and $auth.existingSecret (has $component (list "api" "test")) -}}
  {{- $_ := set $files "api-keys.yaml" (dict "name" $auth.existingSecret "key" $auth.existingSecretKey) -}}
{{- end -}}
{{- if and $auth.callers (eq $component "api") -}}
  {{- $_ := set $files "api-keys.yaml" (dict "name" $own "key" "callers.yaml") -}}
{{- end -}}
{{- if has $component (list "gateway" "console") -}}
  {{- $values := get $root.Values $component -}}
  {{- $_ := merge $files (include "sojourn.gatewayFiles" $values | fromYaml) -}}
  {{- $tls = $values.tls | default dict -}}
{{- end -}}
{{- $pair := "" -}}
{{- if has $component (list "api" "gateway" "console") -}}
  {{- $pair = $tls.existingSecret -}}
  {{- with $tls.clientCASecret }}{{ $_ := set $files "client-ca.crt" (dict "name" . "key" ($tls.clientCAKey | default "ca.crt")) }}{{ end -}}
{{- else if and (eq $component "test") $tls.existingSecret -}}
  {{- $pair = dig "test" "clientSecret" "" $tls -}}
  {{- with dig "test" "caKey" "ca.crt" $tls }}{{ $_ := set $files "ca.crt" (dict "name" $tls.existingSecret "key" .) }}{{ end -}}
{{- end -}}
{{- if $pair -}}
  {{- range list "tls.crt" "tls.key" }}{{ $_ := set $files . (dict "name" $pair "key" .) }}{{ end -}}
{{- end -}}
{{- toJson $files -}}
{{- end -}}

{{/* Takes the root context and a component. No subPath is used, so changed Secrets reach the pod. */}}
{{- define "sojourn.volumes" -}}
- name: secrets
  projected:
    sources:
      {{- $files := include "sojourn.files" . | fromJson }}
      {{- $withToken := and (eq (index . 1) "test") (include "sojourn.testAccount" (index . 0)) }}
      {{- if not (or $files $withToken) }} []{{ end }}
      {{- if $withToken }}
      - serviceAccountToken:
          path: token
          audience: {{ (include "sojourn.callerDefaults" (index . 0) | fromYaml).audience | quote }}
      {{- end }}
      {{- range $path, $ref := $files }}
      - secret:
          name: {{ $ref.name | quote }}
          items:
            - {key: {{ $ref.key | quote }}, path: {{ $path | quote }}}
      {{- end }}
{{- end -}}
