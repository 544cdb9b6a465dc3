{{/* What the values schema cannot say in a sentence. Every problem is reported at once. */}}
{{- define "sojourn.checkValues" -}}
{{- $auth := .Values.auth -}}
{{- $redis := .Values.redis -}}
{{- $bundled := .Values.bundledRedis.enabled -}}
{{- $scaling := .Values.api.autoscaling -}}
{{- $ownURL := or $redis.url $bundled -}}
{{- $otherKeys := or $redis.passwordKey $redis.caKey $redis.certKey $redis.keyKey $redis.sentinelPasswordKey -}}
{{- $cert := or $redis.cert $redis.certKey -}}

{{- $problems := dict
  "Set auth.apiKey, or auth.existingSecret to a Secret with a list of API keys, or auth.callers."
    (not (or $auth.apiKey $auth.existingSecret $auth.callers))
  "Set only one of auth.callers and auth.existingSecret, whose file can name the same callers."
    (and $auth.callers $auth.existingSecret)
  "tls.clientCASecret needs tls.existingSecret, the API's own certificate."
    (and (.Values.tls).clientCASecret (not (.Values.tls).existingSecret))
  "serviceAccount.annotations need serviceAccount.create=true."
    (and (.Values.serviceAccount).annotations (not (.Values.serviceAccount).create))
  "Set only one of auth.apiKey and auth.existingSecret."
    (and $auth.apiKey $auth.existingSecret)
  "Set redis.url or redis.existingSecret, or bundledRedis.enabled=true for a first try."
    (not (or $ownURL (and $redis.existingSecret $redis.urlKey)))
  "bundledRedis.enabled brings its own Redis: unset redis.url, redis.sentinelMaster and the TLS values under redis."
    (and $bundled (or $redis.url $redis.sentinelMaster $redis.ca $redis.caKey $cert $redis.serverName))
  "redis.existingSecret would not be read, as redis.url or bundledRedis.enabled gives the URL: unset one, or name a key of it, such as redis.passwordKey."
    (and $ownURL $redis.existingSecret (not $otherKeys))
  "redis.passwordKey, caKey, certKey, keyKey and sentinelPasswordKey name keys of redis.existingSecret, which is not set."
    (and $otherKeys (not $redis.existingSecret))
  "A client certificate needs both redis.cert (or certKey) and redis.key (or keyKey)."
    (ne (empty $cert) (empty (or $redis.key $redis.keyKey)))
  "A Sentinel password needs redis.sentinelMaster."
    (and (or $redis.sentinelPassword $redis.sentinelPasswordKey) (not $redis.sentinelMaster))
  "redis.url must begin with redis:// or rediss://. Further nodes or Sentinels follow as ?addr=host:port."
    (and $redis.url (not (regexMatch "^(?i)\\s*(redis|valkey)s?://." $redis.url)))
  "api.waitReplicas must be auto with bundledRedis, which has no replica."
    (and $bundled (not (has (toString .Values.api.waitReplicas) (list "auto" "0"))))
  "api.autoscaling.minReplicas must not exceed api.autoscaling.maxReplicas."
    (and $scaling.enabled (gt (int $scaling.minReplicas) (int $scaling.maxReplicas)))
  "api.autoscaling needs api.resources.requests.cpu, of which its target is a share."
    (and $scaling.enabled (not (dig "resources" "requests" "cpu" "" .Values.api)))
  "policies are written by the operator: install sojourn-operator and set sessionStore.enabled=true."
    (and .Values.policies (not .Values.sessionStore.enabled))
  "sessionStore.enabled needs the operator: install the sojourn-operator chart first."
    (and .Values.sessionStore.enabled (include "sojourn.lacksAPI" (list . "sojourn.dev/v1alpha1")))
  "serviceMonitor.enabled and prometheusRule.enabled need the Prometheus Operator: install it first."
    (and (or .Values.serviceMonitor.enabled .Values.prometheusRule.enabled) (include "sojourn.lacksAPI" (list . "monitoring.coreos.com/v1")))
  "webhooks are sent by the janitor: janitor.replicas must be at least 1."
    (and .Values.webhooks (not .Values.janitor.replicas))
  "logBurst and api.takeover are gone: remove them from your values, and use --reset-then-reuse-values in place of --reuse-values."
    (or .Values.logBurst (kindIs "bool" .Values.api.takeover))
-}}
{{- range $part := without (include "sojourn.redisParts" . | fromJsonArray) "url" -}}
  {{- $_ := set $problems (printf "Set only one of redis.%s and redis.%sKey." $part $part)
    (and (get $redis $part) (get $redis (print $part "Key"))) -}}
{{- end -}}
{{- range $name, $webhook := .Values.webhooks -}}
  {{- $_ := set $problems (printf "Set exactly one of webhooks.%s.secret and webhooks.%s.existingSecret." $name $name)
    (eq (empty $webhook.secret) (empty $webhook.existingSecret)) -}}
{{- end -}}
{{- range $caller := $auth.callers }}{{ range $other := $auth.callers -}}
  {{- if and (eq $caller.name $other.name) (not $caller.realm) (ne ($other.realm | default "default") "default") -}}
    {{- $_ := set $problems (printf "One of the auth.callers named %s has the realm %s and another has none, so add a realm to each." $other.name $other.realm) true -}}
  {{- end -}}
{{- end }}{{ end -}}
{{- with include "sojourn.realmProblem" $auth }}{{ $_ := set $problems . true }}{{ end -}}
{{- range $name, $_ := include "sojourn.gatewayPorts" . | fromYaml -}}
  {{- $shared := include "sojourn.signInProblems" (list (get $.Values $name) $name) | fromJson -}}
  {{- $_ := merge $problems $shared (include (printf "sojourn.%sProblems" $name) $ | fromJson) -}}
{{- end -}}

{{- $found := list -}}
{{- range $sentence, $applies := $problems }}{{ if $applies }}{{ $found = append $found $sentence }}{{ end }}{{ end -}}
{{- with $found }}{{ fail (print "\n" (join "\n" .)) }}{{ end -}}
{{- end -}}

{{/* Takes the values under auth. The API does not start if several callers can log users in and one of them names no realm. */}}
{{- define "sojourn.realmProblem" -}}
{{- $canLogIn := ternary (list "default") list (not (empty .apiKey)) -}}
{{- $withoutRealm := list -}}
{{- range .callers -}}
  {{- if or (has "write" .scopes) (has "import" .scopes) -}}
    {{- $canLogIn = append $canLogIn .name | uniq -}}
    {{- if not .realm }}{{ $withoutRealm = append $withoutRealm .name | uniq }}{{ end -}}
  {{- end -}}
{{- end -}}
{{- if and $withoutRealm (gt (len $canLogIn) 1) -}}
Several callers can log users in{{ if .apiKey }}, counting auth.apiKey{{ end }}, so add a realm to these auth.callers: {{ join ", " $withoutRealm }}.
{{- " " }}With `realm: default` a caller keeps the sessions and locks that are stored. Give another realm to an application that has users of its own.
{{- end -}}
{{- end -}}

{{/*
Takes the root context and an API version. It is true only under `helm install` and `helm upgrade`, and so under Flux.
Argo CD gives `helm template` the cluster's versions too, but may apply the missing CRDs together with this chart.
Only `lookup` tells the two apart: without a cluster it returns nothing, not even an empty list.
*/}}
{{- define "sojourn.lacksAPI" -}}
{{- $root := index . 0 -}}
{{- if not ($root.Capabilities.APIVersions.Has (index . 1)) -}}
  {{- if lookup "apps/v1" "Deployment" $root.Release.Namespace "" }}true{{ end -}}
{{- end -}}
{{- end -}}
