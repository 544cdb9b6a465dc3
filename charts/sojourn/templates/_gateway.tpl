{{/* The console signs staff in with the gateway's code, so these templates, gateway.yaml and gateway-service.yaml serve both. */}}

{{/* Takes the root context. Maps "gateway" and "console", where enabled, to the port of the container. */}}
{{- define "sojourn.gatewayPorts" -}}
{{- if (.Values.gateway).enabled }}
gateway: 4180
{{- end }}
{{- if (.Values.console).enabled }}
console: 4190
{{- end }}
{{- end -}}

{{/* Takes the values under gateway or console. */}}
{{- define "sojourn.gatewayScheme" -}}
{{ if (.tls).existingSecret }}https{{ else }}http{{ end }}
{{- end -}}

{{/*
Takes the values under gateway or console, and a port. Returns the container's flags, of which an empty value gives none.
The schema keeps each of the two from having the other's values.
*/}}
{{- define "sojourn.gatewayArgs" -}}
{{- with index . 0 -}}
{{- $flags := dict
  "http-address" (print ":" (index $ 1))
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
  "staff-realm" .staffRealm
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
  "look-group" .lookGroups
  "act-group" .actGroups
  "realm" .realms
-}}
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
{{- end }}
{{- end -}}

{{/* Takes the values under gateway or console. Maps each of its own files in /etc/sojourn to a Secret and key. */}}
{{- define "sojourn.gatewayFiles" -}}
client-secret: {{ dict "name" .existingSecret "key" .clientSecretKey | toJson }}
cookie-secret: {{ dict "name" .existingSecret "key" .cookieSecretKey | toJson }}
{{- if .caSecret }}
ca.crt: {{ dict "name" .caSecret "key" (.caKey | default "ca.crt") | toJson }}
{{- end }}
{{- end -}}

{{/* These take the root context, and map sentences to whether they apply, for sojourn.checkValues. */}}
{{- define "sojourn.gatewayProblems" -}}
{{- with .Values.gateway -}}
{{- $host := regexReplaceAll `^https?://([^/:]*).*` (lower (.redirectURL | default "")) "${1}" -}}
{{- $domain := regexReplaceAll `^[*.]+` (lower (.cookieDomain | default "")) "" -}}
{{- dict
  `Say who may enter, with gateway.emailDomains, allowedEmails or allowedGroups. emailDomains: ["*"] admits everyone whom the provider knows.`
    (not (or .emailDomains .allowedEmails .allowedGroups))
  "gateway.cookieDomain must be one domain that holds the host of gateway.redirectURL."
    (and $domain $host (not (hasSuffix (print "." $domain) (print "." $host))))
  "A gateway.cookieName that begins with __Host- cannot have a gateway.cookieDomain."
    (and $domain (hasPrefix "__host-" (lower (.cookieName | default ""))))
  | toJson -}}
{{- end -}}
{{- end -}}

{{- define "sojourn.consoleProblems" -}}
{{- $gateway := .Values.gateway | default dict -}}
{{- $userRealms := list "default" -}}
{{- if $gateway.enabled }}{{ $userRealms = append $userRealms $gateway.realm }}{{ end -}}
{{- if .Values.forwardAuth.enabled }}{{ $userRealms = append $userRealms .Values.forwardAuth.realm }}{{ end -}}
{{- range .Values.auth.callers -}}
  {{- if or (has "write" .scopes) (has "import" .scopes) }}{{ $userRealms = append $userRealms .realm }}{{ end -}}
{{- end -}}
{{- with .Values.console -}}
{{- $staffRealm := .staffRealm | default "sojourn-console" -}}
{{- $problems := dict
  "Say who may enter the console, with console.lookGroups, console.actGroups or both."
    (not (or .lookGroups .actGroups))
  (printf "console.staffRealm must be a realm of its own. The realm %s holds users, who would share their locks and limits with staff of the same id." $staffRealm)
    (has $staffRealm $userRealms)
  "console.redirectURL and gateway.redirectURL must differ: give the console a host of its own."
    (and $gateway.enabled .redirectURL (eq (lower (.redirectURL | default "")) (lower ($gateway.redirectURL | default ""))))
-}}
{{- range concat (.lookGroups | default list) (.actGroups | default list) -}}
  {{- $_ := set $problems (printf "The console would read the group %q as another one: remove the spaces or quotes around its name." .)
    (regexMatch `^[\s\pZ]|[\s\pZ]$|^("[^"]*"|'[^']*'|“[^”]*”|‘[^’]*’)$` .) -}}
{{- end -}}
{{- toJson $problems -}}
{{- end -}}
{{- end -}}

{{/* Takes the values under gateway or console, and that name, which replaces NAME in each sentence. */}}
{{- define "sojourn.signInProblems" -}}
{{- $name := index . 1 -}}
{{- with index . 0 -}}
{{- $loopback := `http://(localhost|127(\.\d+){3}|\[::1\])(:\d+)?(/|$)` -}}
{{- $issuer := .issuer | default "" -}}
{{- $redirectURL := .redirectURL | default "" -}}
{{- dict
  "Set NAME.issuer to the provider's https:// address, without /.well-known/openid-configuration."
    (or (not (regexMatch (print `^(https://[^/]|` $loopback ")") $issuer)) (contains "/.well-known/" $issuer))
  "Set NAME.clientID to the NAME's id at the provider."
    (not .clientID)
  "Set NAME.redirectURL to the address at which browsers reach the callback, such as https://app.example.com/oauth2/callback."
    (not (regexMatch `^https?://[^/]+/oauth2/callback$` $redirectURL))
  "Set NAME.existingSecret to a Secret with the client secret and the cookie secret."
    (not .existingSecret)
  "NAME.clientSecretKey and NAME.cookieSecretKey must differ, because the provider knows the client secret."
    (eq .clientSecretKey .cookieSecretKey)
  "NAME.redirectURL must begin with https://, or else browsers need NAME.cookieSecure=false."
    (and .cookieSecure (hasPrefix "http://" $redirectURL) (not (regexMatch (print "^" $loopback) $redirectURL)))
  "NAME.tls.clientCASecret needs NAME.tls.existingSecret, the NAME's own certificate."
    (and (.tls).clientCASecret (not (.tls).existingSecret))
  | toJson | replace "NAME" $name -}}
{{- end -}}
{{- end -}}
