{{/* Each template here takes the values under gateway. */}}

{{- define "sojourn.gatewayScheme" -}}
{{ if (.tls).existingSecret }}https{{ else }}http{{ end }}
{{- end -}}

{{/* The container's arguments. An empty value leaves its flag out. */}}
{{- define "sojourn.gatewayArgs" -}}
{{- $flags := dict
  "http-address" ":4180"
  "client-secret-file" "/etc/sojourn/client-secret"
  "cookie-secret-file" "/etc/sojourn/cookie-secret"
  "oidc-issuer-url" .issuer
  "client-id" .clientID
  "redirect-url" .redirectURL
  "scope" .scope
  "oidc-groups-claim" .groupsClaim
  "cookie-name" .cookieName
  "cookie-domain" .cookieDomain
  "cookie-secure" (ternary "" "false" .cookieSecure)
  "cookie-refresh" .cookieRefresh
  "provider-grace" .providerGrace
  "realm" .realm
  "policy" .policy
  "tls-cert-file" (and (.tls).existingSecret "/etc/sojourn/tls.crt")
  "tls-key-file" (and (.tls).existingSecret "/etc/sojourn/tls.key")
  "tls-client-ca-file" (and (.tls).clientCASecret "/etc/sojourn/client-ca.crt")
-}}
{{- $listFlags := dict
  "email-domain" .emailDomains
  "allowed-email" .allowedEmails
  "allowed-group" .allowedGroups
  "whitelist-domain" .whitelistDomains
  "upstream" .upstreams
  "trusted-proxy-ip" .trustedProxyIPs
-}}
- gateway
{{- range $flag, $value := $flags }}{{ if $value }}
- {{ include "sojourn.argument" (list $flag $value) }}
{{- end }}{{ end }}
{{- range $flag, $values := $listFlags }}{{ range $value := $values }}
{{- /* These flags split a value at its commas, unless it is quoted as in CSV. */}}
{{- if contains "," $value }}{{ $value = printf `"%s"` (replace `"` `""` $value) }}{{ end }}
- {{ include "sojourn.argument" (list $flag $value) }}
{{- end }}{{ end }}
{{- range .extraArgs }}
- {{ toJson . }}
{{- end }}
{{- end -}}

{{/* Maps each of the gateway's own files in /etc/sojourn to a Secret and key. */}}
{{- define "sojourn.gatewayFiles" -}}
client-secret: {{ dict "name" .existingSecret "key" .clientSecretKey | toJson }}
cookie-secret: {{ dict "name" .existingSecret "key" .cookieSecretKey | toJson }}
{{- if .caSecret }}
ca.crt: {{ dict "name" .caSecret "key" (.caKey | default "ca.crt") | toJson }}
{{- end }}
{{- end -}}

{{/* Maps sentences to whether they apply, for sojourn.checkValues. */}}
{{- define "sojourn.gatewayProblems" -}}
{{- $loopback := `http://(localhost|127(\.\d+){3}|\[::1\])(:\d+)?(/|$)` -}}
{{- $issuer := .issuer | default "" -}}
{{- $redirectURL := .redirectURL | default "" -}}
{{- $host := regexReplaceAll `^https?://([^/:]*).*` (lower $redirectURL) "${1}" -}}
{{- $domain := regexReplaceAll `^[*.]+` (lower (.cookieDomain | default "")) "" -}}
{{- dict
  "Set gateway.issuer to the provider's https:// address, without /.well-known/openid-configuration."
    (or (not (regexMatch (print `^(https://[^/]|` $loopback ")") $issuer)) (contains "/.well-known/" $issuer))
  "Set gateway.clientID to the gateway's id at the provider."
    (not .clientID)
  "Set gateway.redirectURL to the address at which browsers reach the callback, such as https://app.example.com/oauth2/callback."
    (not (regexMatch `^https?://[^/]+/oauth2/callback$` $redirectURL))
  "Set gateway.existingSecret to a Secret with the client secret and the cookie secret."
    (not .existingSecret)
  "gateway.clientSecretKey and gateway.cookieSecretKey must differ, because the provider knows the client secret."
    (eq .clientSecretKey .cookieSecretKey)
  `Say who may enter, with gateway.emailDomains, allowedEmails or allowedGroups. emailDomains: ["*"] admits everyone whom the provider knows.`
    (not (or .emailDomains .allowedEmails .allowedGroups))
  "gateway.redirectURL must begin with https://, or else browsers need gateway.cookieSecure=false."
    (and .cookieSecure (hasPrefix "http://" $redirectURL) (not (regexMatch (print "^" $loopback) $redirectURL)))
  "gateway.cookieDomain must be one domain that holds the host of gateway.redirectURL."
    (and $domain $host (not (hasSuffix (print "." $domain) (print "." $host))))
  "A gateway.cookieName that begins with __Host- cannot have a gateway.cookieDomain."
    (and $domain (hasPrefix "__host-" (lower (.cookieName | default ""))))
  "gateway.tls.clientCASecret needs gateway.tls.existingSecret, the gateway's own certificate."
    (and (.tls).clientCASecret (not (.tls).existingSecret))
  | toJson -}}
{{- end -}}
