{{/* Takes the root context and an API version. As sojourn.lacksAPI in the sojourn chart, it is never true under `helm template`. */}}
{{- define "operator.lacksAPI" -}}
{{- $root := index . 0 -}}
{{- if not ($root.Capabilities.APIVersions.Has (index . 1)) -}}
  {{- if lookup "apps/v1" "Deployment" $root.Release.Namespace "" }}true{{ end -}}
{{- end -}}
{{- end -}}
