{{- define "sojourn.testPodSpec" -}}
{{- $files := include "sojourn.files" (list . "test") | fromJson -}}
{{- $account := include "sojourn.testAccount" . -}}
{{- $service := include "sojourn.fullname" . -}}
restartPolicy: Never
automountServiceAccountToken: false
{{- with $account | default (include "sojourn.serviceAccountName" .) }}
serviceAccountName: {{ quote . }}
{{- end }}
{{ include "sojourn.podBasics" (list . .Values.api) }}
containers:
  - name: smoke
    args:
      - smoke
      - --url={{ include "sojourn.scheme" . }}://{{ $service }}:{{ .Values.service.port }}
      {{- if (.Values.tls).existingSecret }}
      - {{ print "--server-name=" ((.Values.tls.test).serverName | default (printf "%s.%s.svc" $service .Release.Namespace)) | quote }}
      {{- end }}
      {{- if $account }}
      - --api-key-file=/etc/sojourn/token
      {{- else if .Values.auth.existingSecret }}
      - --api-keys-file=/etc/sojourn/api-keys.yaml
      {{- end }}
      {{- if hasKey $files "ca.crt" }}
      - --ca-file=/etc/sojourn/ca.crt
      {{- end }}
      {{- if hasKey $files "tls.crt" }}
      - --cert-file=/etc/sojourn/tls.crt
      - --key-file=/etc/sojourn/tls.key
      {{- end }}
    {{- if .Values.auth.apiKey }}
    env:
      {{- include "sojourn.apiKeyEnv" . | nindent 6 }}
    {{- end }}
    {{- include "sojourn.containerBasics" (list . dict) | nindent 4 }}
    resources:
      requests: {cpu: 10m, memory: 32Mi}
      limits: {memory: 64Mi}
volumes:
  {{- include "sojourn.volumes" (list . "test") | nindent 2 }}
{{- end -}}

{{- $spec := include "sojourn.testPodSpec" . -}}
{{- /*
A pod's spec cannot change. Helm deletes the last test's pod first, but `kubectl apply` of a rendered
chart does not, so there each spec gets a name of its own. Helm lists the kind v1/Pod only when it talks
to a cluster. Argo CD lists it too, but leaves test pods out.
*/ -}}
{{- $suffix := ternary "-test" (print "-test-" (sha256sum $spec | trunc 6)) (.Capabilities.APIVersions.Has "v1/Pod") -}}
apiVersion: v1
kind: Pod
metadata:
  {{- include "sojourn.metadata" (list . $suffix (dict "app.kubernetes.io/component" "test")) | nindent 2 }}
  annotations:
    helm.sh/hook: test
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  {{- $spec | nindent 2 }}
