{{- /* Helm never upgrades what is in crds/, so these are templates. An annotation makes it keep them. */}}
{{- if .Values.crds.install }}
{{- range $path, $_ := .Files.Glob "definitions/*.yaml" }}
{{ $.Files.Get $path }}
{{- end }}
{{- else if include "operator.lacksAPI" (list . "sojourn.dev/v1alpha1") }}
{{- fail "crds.install is false, but the cluster lacks Sojourn's CRDs: install them first, or set crds.install=true." }}
{{- end }}
