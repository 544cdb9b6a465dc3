package main

import (
	"errors"
	"fmt"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/urfave/cli/v3"
)

// oauth2ProxyAdvice covers the flags of oauth2-proxy 7.15 that the gateway lacks. The first row that matches counts.
var oauth2ProxyAdvice = []struct{ flags, advice string }{
	{"client-secret", "use --client-secret-file"},
	{"cookie-secret", "use --cookie-secret-file"},
	{"config config-test alpha-config convert-config-to-alpha", "use flags; pass the file's settings as oauth2-proxy's flags to learn what becomes of each"},
	{"authenticated-emails-file", "use --allowed-email"},
	{"allowed-role", "use --oidc-groups-claim=realm_access.roles with --allowed-group"},
	{"keycloak-group gitlab-group", "use --allowed-group"},
	{"azure-tenant entra-id-allowed-tenant", "use the tenant's own --oidc-issuer-url"},
	{"cookie-expire", "use --policy, whose timeouts end a session"},
	{"acr-values", "use acr_values in the query of /oauth2/auth"},
	{"https-address", "use --http-address with --tls-cert-file"},
	{"metrics-*", "use --ops-listen"},
	{"ping-* ready-path gcp-healthchecks", "use /ping, or /healthz and /readyz on --ops-listen"},
	{"provider-ca-file use-system-trust-store ssl-insecure-skip-verify ssl-upstream-insecure-skip-verify", "use the variable SSL_CERT_FILE to name a private authority"},
	{"redis-password", "use --redis-password-file"},
	{"redis-sentinel-password", "use --redis-sentinel-password-file"},
	{"redis-sentinel-master-name redis-use-sentinel", "use --redis-sentinel-master"},
	{"redis-ca-path redis-insecure-skip-tls-verify", "use --redis-ca-file"},
	{"redis-*connection-url* redis-username redis-use-cluster", "use --redis-url"},
	{"real-client-ip-header", "use --trusted-proxy-ip, from which X-Real-IP or X-Forwarded-For counts"},
	{"*logging* errors-to-info-log show-debug-on-error request-id-header", "use --log-level; sign-ins and endings are in the event log"},

	{"provider", "not needed for an OpenID provider, which --oidc-issuer-url names; others, such as GitHub, are not offered"},
	{"login-url redeem-url profile-url validate-url oidc-jwks-url oidc-public-key-file oidc-enabled-signing-alg skip-oidc-discovery",
		"not needed, since the issuer's discovery document is always read"},
	{"session-store-type session-cookie-minimal", "not needed, since sessions are always in the Redis of --redis-url"},
	{"*code-challenge-method", "not needed, since PKCE with S256 is always used"},
	{"cookie-csrf-* encode-state", "not needed, since any number of tabs can sign in at once"},
	{"cookie-httponly cookie-samesite cookie-path", "not needed, since the cookie is always HttpOnly, SameSite=Lax and for the path /"},
	{"backend-logout-url", "not needed, since /oauth2/sign_out also ends the provider's session"},
	{"api-route force-json-errors", "not needed, since only a request for a page is redirected"},
	{"set-xauthrequest pass-user-headers skip-auth-strip-headers", "not needed, since the identity headers are always set, and a client's removed"},
	{"reverse-proxy", "not needed beside a proxy; with --upstream, name the proxies before it in --trusted-proxy-ip"},
	{"skip-provider-button", "not needed, since the gateway has no such button"},
	{"pass-host-header proxy-websockets flush-interval allow-query-semicolons", "not needed, since the Host, the query, WebSockets and streams are always passed on as they come"},
	{"approval-prompt prompt redis-connection-idle-timeout skip-claims-from-profile-url", "not needed"},

	{"pass-access-token pass-authorization-header set-authorization-header", "not offered, since the provider's tokens never leave the gateway"},
	{"skip-auth-* trusted-ip skip-jwt-bearer-tokens extra-jwt-issuers bearer-token-login-fallback", "not offered; route such requests around the gateway in your proxy"},
	{"insecure-oidc-* oidc-audience-claim oidc-extra-audience", "not offered, since a token's issuer, audience, nonce and verified address are always checked"},
	{"oidc-email-claim user-id-claim prefer-email-to-user", "not offered; the user is the claim sub, and X-Auth-Request-Email has the address"},
	{"*htpasswd-* *basic-auth*", "not offered, since every user signs in at the provider"},
	{"github-* gitlab-* bitbucket-* google-* azure-* entra-id-* jwt-key* pubjwk-url resource", "not offered, since the gateway speaks plain OpenID Connect"},
	{"banner footer custom-* provider-display-name proxy-prefix relative-redirect-url auth-request-response-mode force-https signature-key " +
		"tls-cipher-suite tls-min-version upstream-timeout disable-keep-alives", "not offered"},
}

// adviceOn is empty unless the name is of an oauth2-proxy flag that the gateway lacks.
func adviceOn(cmd *cli.Command, name string) string {
	if hasFlag(cmd, name) || !flagName.MatchString(name) {
		return ""
	}
	for _, row := range oauth2ProxyAdvice {
		for pattern := range strings.FieldsSeq(row.flags) {
			if matches, _ := path.Match(pattern, name); matches {
				return row.advice
			}
		}
	}
	return ""
}

func hasFlag(cmd *cli.Command, name string) bool {
	return slices.ContainsFunc(cmd.Flags, func(flag cli.Flag) bool { return slices.Contains(flag.Names(), name) })
}

// explainOAuth2ProxyFlags has a sentence for each such flag among the arguments, so that one try shows them all. It is nil if there is none.
func explainOAuth2ProxyFlags(cmd *cli.Command, args []string) error {
	var sentences []string
	for _, arg := range args {
		name, _, _ := strings.Cut(strings.TrimLeft(arg, "-"), "=")
		if advice := adviceOn(cmd, name); advice != "" && strings.HasPrefix(arg, "-") {
			sentences = append(sentences, fmt.Sprintf("--%s is oauth2-proxy's: %s.", name, advice))
		}
	}
	if sentences == nil {
		return nil
	}
	return errors.New(strings.Join(slices.Compact(sentences), " "))
}

var (
	flagName = regexp.MustCompile(`^[a-z0-9-]{1,50}$`)
	// serviceLink matches the variables that Kubernetes sets for a Service.
	serviceLink = regexp.MustCompile(`_(SERVICE_HOST|SERVICE_PORT\w*|PORT|PORT_\d+_\w+)$`)
)

// refuseOAuth2ProxyVariables keeps a rule from being dropped unnoticed, whether or not its variable has been given
// the prefix SOJOURN_. oauth2-proxy's variable for a list is the plural of its flag.
func refuseOAuth2ProxyVariables(cmd *cli.Command) error {
	for _, entry := range os.Environ() {
		variable, _, _ := strings.Cut(entry, "=")
		rest, isTheirs := strings.CutPrefix(variable, "OAUTH2_PROXY_")
		rest, isOurs := strings.CutPrefix(rest, "SOJOURN_")
		name := strings.ToLower(strings.ReplaceAll(rest, "_", "-"))
		if !isTheirs && (!isOurs || hasFlag(cmd, name)) || serviceLink.MatchString(variable) {
			continue
		}
		for _, name := range []string{name, strings.TrimSuffix(name, "s")} {
			if hasFlag(cmd, name) {
				return fmt.Errorf("%s is not read; call it %s", variable, variableName(name))
			} else if advice := adviceOn(cmd, name); advice != "" {
				return fmt.Errorf("%s is not read: %s", variable, advice)
			}
		}
		if isTheirs {
			return fmt.Errorf("%s is not read; see %s --help", variable, cmd.FullName())
		}
	}
	return nil
}
