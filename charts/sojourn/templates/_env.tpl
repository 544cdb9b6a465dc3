{{/* The flags that all the services share. As variables they reach `kubectl exec` too. */}}
{{- define "sojourn.storeEnv" -}}
{{- $refs := include "sojourn.redisRefs" . | fromJson -}}
- name: SOJOURN_REDIS_URL
  valueFrom:
    secretKeyRef: {{ toJson $refs.url }}
{{- if $refs.password }}
- {name: SOJOURN_REDIS_PASSWORD_FILE, value: /etc/sojourn/redis-password}
{{- end }}
{{- if $refs.ca }}
- {name: SOJOURN_REDIS_CA_FILE, value: /etc/sojourn/redis-ca}
{{- end }}
{{- if $refs.cert }}
- {name: SOJOURN_REDIS_CERT_FILE, value: /etc/sojourn/redis-cert}
- {name: SOJOURN_REDIS_KEY_FILE, value: /etc/sojourn/redis-key}
{{- end }}
{{- with .Values.redis.serverName }}
- {name: SOJOURN_REDIS_SERVER_NAME, value: {{ quote . }}}
{{- end }}
{{- if $refs.sentinelPassword }}
- {name: SOJOURN_REDIS_SENTINEL_PASSWORD_FILE, value: /etc/sojourn/redis-sentinelPassword}
{{- end }}
{{- with .Values.redis.sentinelMaster }}
- {name: SOJOURN_REDIS_SENTINEL_MASTER, value: {{ quote . }}}
{{- end }}
- {name: SOJOURN_KEY_PREFIX, value: {{ quote .Values.keyPrefix }}}
- {name: SOJOURN_PARTITIONS, value: {{ quote .Values.partitions }}}
- {name: SOJOURN_LINGER, value: {{ quote .Values.linger }}}
- {name: SOJOURN_LOG_RETENTION, value: {{ quote .Values.logRetention }}}
- {name: SOJOURN_LOG_BUDGET, value: {{ quote .Values.logBudget }}}
{{- if .Values.allowEviction }}
- {name: SOJOURN_ALLOW_EVICTION, value: "true"}
{{- end }}
- {name: SOJOURN_LOG_LEVEL, value: {{ quote .Values.logLevel }}}
{{- end -}}

{{/*
Takes a container's extraEnv. GOMEMLIMIT makes Go collect garbage harder before the container is killed.
It is a million bytes for each MiB of the memory limit, which is 95% of it. Without a limit, Kubernetes gives the node's memory.
*/}}
{{- define "sojourn.memoryEnv" -}}
{{- $own := false -}}
{{- range . }}{{ $own = or $own (eq .name "GOMEMLIMIT") }}{{ end -}}
- name: MEMORY_LIMIT_MIB
  valueFrom:
    resourceFieldRef: {resource: limits.memory, divisor: 1Mi}
{{- if not $own }}
- {name: GOMEMLIMIT, value: "$(MEMORY_LIMIT_MIB)000000"}
{{- end }}
{{- end -}}

{{- define "sojourn.tracingEnv" -}}
{{- with (.Values.tracing).endpoint -}}
- {name: OTEL_EXPORTER_OTLP_ENDPOINT, value: {{ quote . }}}
{{- end }}
{{- with (.Values.tracing).env }}
{{ toYaml . }}
{{- end }}
{{- end -}}

{{/*
auth.apiKey is a variable, and not an entry of the keys file, because a variable's key has every
scope that the image knows. An image refuses a keys file that names a scope which it does not know.
*/}}
{{- define "sojourn.apiKeyEnv" -}}
- name: SOJOURN_API_KEY
  valueFrom:
    secretKeyRef: {name: {{ include "sojourn.fullname" . }}, key: api-key}
{{- end -}}
