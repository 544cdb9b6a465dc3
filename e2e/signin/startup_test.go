//go:build signin

package signin

import (
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
)

func TestAWrongSettingIsOneSentence(t *testing.T) {
	t.Parallel()
	s := newSite(t, setup{})
	file := func(text string) string { return harness.File(t, text) }
	for flags, want := range map[string]string{
		"--oidc-issuer-url=":                                                           "--oidc-issuer-url must be set",
		"--oidc-issuer-url=id.example.com":                                             "--oidc-issuer-url must be an address",
		"--oidc-issuer-url=" + s.provider.Issuer + "/":                                 "calls itself",
		"--oidc-issuer-url=" + s.provider.Issuer + "/realms/x":                         "answered 404",
		"--oidc-issuer-url=" + s.provider.Issuer + "/.well-known/openid-configuration": "without /.well-known",
		"--oidc-issuer-url=http://" + harness.ReserveAddr(t):                           "connection refused",
		"--oidc-issuer-url=http://id.invalid":                                          "must begin with https://",
		"--client-id=${CLIENT_ID}":                                                     "--client-id must be a real value",
		"--client-secret-file=" + t.TempDir() + "/none":                                "--client-secret-file: open",
		"--client-secret-file=" + file("\n"):                                           "is empty",
		"--client-secret-file=" + file("changeme"):                                     "placeholder",
		"--cookie-secret-file=":                                                        "--cookie-secret-file must be set",
		"--cookie-secret-file=" + t.TempDir():                                          "is a directory",
		"--cookie-secret-file=" + file(""):                                             "holds no secret",
		"--cookie-secret-file=" + file(cookieSecret+"\nhunter2"):                       "fewer than 32 characters on line 2",
		"--cookie-secret-file=" + file("$(openssl rand -base64 32 | head -c 32)"):      "placeholder",
		"--redirect-url=https://app.example.com/":                                      "/oauth2/callback",
		"--redirect-url=http://app.example.com/oauth2/callback":                        "--cookie-secure=false",
		"--cookie-domain=example.com":                                                  "must be one domain that holds 127.0.0.1",
		"--cookie-name=__Host-x --cookie-secure=false":                                 "needs --cookie-secure",
		"--cookie-secure false":                                                        "--flag=false",
		"--cookie-name=a;b":                                                            "--cookie-name",
		"--cookie-refresh=0":                                                           "--cookie-refresh must be a duration",
		"--email-domain=alice@example.com":                                             "is not a domain",
		"--allowed-email=example.com":                                                  "is not one address",
		"--allowed-group=":                                                             "neither empty",
		"--allowed-group=$GROUP":                                                       "unexpanded variable",
		"--whitelist-domain=*":                                                         "--whitelist-domain",
		"--whitelist-domain=https://a.example.com/":                                    "--whitelist-domain",
		"--upstream=127.0.0.1:3000":                                                    "--upstream: it must be an address",
		"--upstream=http://127.0.0.1:1":                                                "only once for each path",
		"--trusted-proxy-ip=all":                                                       "--trusted-proxy-ip",
		"--policy=missing":                                                             `no policy has the name "missing"`,
		"--client-secret=hunter2 --provider=oidc":                                      "use --client-secret-file. --provider is oauth2-proxy's: not needed",
	} {
		refusal := s.store.Start(slices.Concat(s.flags, []string{"--http-address=127.0.0.1:0"}, strings.Fields(flags))...).Refusal()
		assert.Contains(t, refusal, want, flags)
		assert.NotContains(t, refusal, "hunter2")
	}

	withoutRule := slices.DeleteFunc(slices.Clone(s.flags), func(flag string) bool { return strings.HasPrefix(flag, "--email-domain") })
	assert.Contains(t, s.store.Start(withoutRule...).Refusal(), "say who may enter")
	for variable, want := range map[string]string{
		"OAUTH2_PROXY_ALLOWED_GROUPS=admins": "call it SOJOURN_ALLOWED_GROUP\n", "SOJOURN_ALLOWED_GROUPS=admins": "call it SOJOURN_ALLOWED_GROUP\n",
		"SOJOURN_ALLOWED_ROLES=admins": "--allowed-group", "SOJOURN_AUTHENTICATED_EMAILS_FILE=list": "use --allowed-email",
		"SOJOURN_COOKIE_EXPIRE=1h": "use --policy", "OAUTH2_PROXY_NEW=1": "is not read", "SOJOURN_ALLOWED_GROUP=": "neither empty",
	} {
		s.store.Env = []string{variable}
		assert.Contains(t, s.store.Start(s.flags...).Refusal(), want)
	}
	s.store.Env = []string{"OAUTH2_PROXY_SERVICE_HOST=10.0.0.1", "OAUTH2_PROXY_PORT_80_TCP=x", "SOJOURN_ALLOWED_GROUP=a, b"}
	s.store.Start(append(withoutRule, "--http-address=http://127.0.0.1:0", "--scope=openid email")...).AwaitReady()
}

func TestEveryFlagOfOAuth2ProxyIsTakenOrExplained(t *testing.T) {
	t.Parallel()
	flagsOf := func(command ...string) (flags []string) {
		help, _ := exec.Command(command[0], command[1:]...).CombinedOutput() // oauth2-proxy's help ends in an error
		for _, match := range regexp.MustCompile(`(?m)^ +(--[a-z0-9-]+)`).FindAllStringSubmatch(string(help), -1) {
			flags = append(flags, match[1])
		}
		return flags
	}
	own := append(flagsOf(harness.Binary(t), "gateway", "--help"), "--version")
	theirs := slices.DeleteFunc(flagsOf("oauth2-proxy", "--help"), func(flag string) bool { return slices.Contains(own, flag) })
	require.Greater(t, len(theirs), 100)
	refusal := harness.Start(t, harness.Binary(t), nil, append([]string{"gateway"}, theirs...)...).Refusal()
	for _, flag := range theirs {
		assert.Regexp(t, flag+` is oauth2-proxy's: (use |not needed|not offered)`, refusal)
	}
	for _, match := range regexp.MustCompile(`(?:use|with|of|since|which|in) (--[a-z-]+)`).FindAllStringSubmatch(refusal, -1) {
		assert.Contains(t, own, match[1], "the advice names a flag that exists")
	}
}
