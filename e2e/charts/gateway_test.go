package charts_test

import (
	"encoding/json"
	"net/http"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
	"github.com/sojourn-sessions/sojourn/e2e/kube/stubprovider"
	"github.com/sojourn-sessions/sojourn/e2e/kubetool"
	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
)

const leastGateway = "--set=" + least + ",gateway.enabled=true,gateway.issuer=https://id.example.com,gateway.clientID=app," +
	"gateway.redirectURL=https://app.example.com/oauth2/callback,gateway.existingSecret=sign-on,gateway.emailDomains={*}"

// podFrom renders the gateway or the console from a values file, which unlike --set takes any text as it is.
func podFrom(t *testing.T, name string, values harness.Object) corev1.PodTemplateSpec {
	t.Helper()
	text, err := json.Marshal(harness.Object{name: values})
	require.NoError(t, err)
	flags := []string{"--set=" + least, "--set=" + name + ".enabled=true," + name + ".existingSecret=sign-on", "--values=" + harness.File(t, string(text))}
	return podOf(t, render(t, "sojourn", "sojourn", flags...), "Deployment/sojourn-"+name)
}

// expandedArgs does to the arguments what the kubelet does: $$ becomes $, and $(NAME) a variable's value.
func expandedArgs(pod corev1.PodTemplateSpec) (args []string) {
	env := envOf(pod)
	for _, arg := range pod.Spec.Containers[0].Args {
		args = append(args, regexp.MustCompile(`\$\$|\$\(\w+\)`).ReplaceAllStringFunc(arg, func(match string) string {
			if match == "$$" {
				return "$"
			} else if value, found := env[strings.Trim(match, "$()")]; found {
				return value
			}
			return match
		}))
	}
	return args
}

// startPod runs the real program with a pod's arguments and settings, on a Redis of its own.
func startPod(t *testing.T, pod corev1.PodTemplateSpec) *harness.Process {
	t.Helper()
	secrets := t.TempDir()
	harness.Rewrite(t, filepath.Join(secrets, "client-secret"), stubprovider.ClientSecret)
	harness.Rewrite(t, filepath.Join(secrets, "cookie-secret"), "the-cookie-secret-of-the-charts-tests")
	args := expandedArgs(pod)
	for i := range args {
		args[i] = strings.Replace(args[i], "/etc/sojourn", secrets, 1)
	}
	store := harness.NewStore(t, redistest.Start(t, redistest.Options{}))
	for _, variable := range pod.Spec.Containers[0].Env {
		if strings.HasPrefix(variable.Name, "SOJOURN_") && variable.ValueFrom == nil {
			store.Env = append(store.Env, variable.Name+"="+variable.Value)
		}
	}
	process := store.Start(args...)
	process.AwaitReady()
	return process
}

func TestTheGatewaysDefaults(t *testing.T) {
	t.Parallel()
	resources := render(t, "sojourn", "sojourn", leastGateway)
	pod := podOf(t, resources, "Deployment/sojourn-gateway")
	container := pod.Spec.Containers[0]
	assert.ElementsMatch(t, strings.Fields(`gateway --http-address=:4180 --oidc-issuer-url=https://id.example.com --client-id=app
		--redirect-url=https://app.example.com/oauth2/callback --email-domain=* --cookie-refresh=5m --provider-grace=1h --realm=default --policy=default
		--client-secret-file=/etc/sojourn/client-secret --cookie-secret-file=/etc/sojourn/cookie-secret`), container.Args)
	assert.Equal(t, map[string]string{"client-secret": "sign-on/client-secret", "cookie-secret": "sign-on/cookie-secret"}, filesOf(pod))
	assert.Empty(t, container.VolumeMounts[0].SubPath, "a rotated secret must reach the pod")
	assert.False(t, *pod.Spec.EnableServiceLinks, "a Service named sojourn-… would set SOJOURN_ variables")
	assert.Subset(t, envOf(pod), map[string]string{
		"SOJOURN_REDIS_URL": "sojourn/redis-url", "SOJOURN_WAIT_REPLICAS": "auto", "SOJOURN_SHUTDOWN_DELAY": "5s", "GOMEMLIMIT": "$(MEMORY_LIMIT_MIB)000000",
	})
	assert.NotContains(t, envOf(pod), "SOJOURN_API_KEY")
	assert.Greater(t, *pod.Spec.TerminationGracePeriodSeconds, int64(5+10+25), "the delay, the drain and a refresh")
	assert.Equal(t, "256Mi", container.Resources.Limits.Memory().String())
	assert.Equal(t, 2, field[int](t, resources["Deployment/sojourn-gateway"], "spec", "replicas"))
	assert.Subset(t, pod.Labels, field[map[string]string](t, resources["Service/sojourn-metrics"], "spec", "selector"))
	assert.Equal(t, "gateway", field[string](t, resources["PodDisruptionBudget/sojourn-gateway"], "spec", "selector", "matchLabels", "app.kubernetes.io/component"))
}

func TestTheGatewayGetsItsOwnSecretsAndExtensions(t *testing.T) {
	t.Parallel()
	resources := render(t, "sojourn", "sojourn", everything)
	pod := podOf(t, resources, "Deployment/sojourn-gateway")
	assert.Equal(t, map[string]string{
		"client-secret": "sign-on/client-secret", "cookie-secret": "sign-on/cookies", "ca.crt": "authority/ca.crt", "redis-password": "sojourn/redis-password",
		"tls.crt": "gateway-tls/tls.crt", "tls.key": "gateway-tls/tls.key", "client-ca.crt": "proxies/ca.crt",
	}, filesOf(pod))
	assert.Subset(t, pod.Spec.Containers[0].Args, []string{
		"--client-id=0123", "--tls-cert-file=/etc/sojourn/tls.crt", "--tls-key-file=/etc/sojourn/tls.key", "--tls-client-ca-file=/etc/sojourn/client-ca.crt",
	})
	assert.Subset(t, envOf(pod), map[string]string{"SSL_CERT_FILE": "/etc/sojourn/ca.crt", "HTTPS_PROXY": "http://egress:3128"})
	assert.False(t, *pod.Spec.AutomountServiceAccountToken)
	assert.Equal(t, map[string]string{"pool": "edge"}, pod.Spec.NodeSelector)
	assert.Equal(t, "cache", pod.Spec.Volumes[1].Name)
	assert.Equal(t, "wiki", pod.Spec.Containers[1].Name)
	assert.Equal(t, []map[string]any{{"name": "http", "port": 443, "targetPort": "gateway", "appProtocol": "https"}},
		field[[]map[string]any](t, resources["Service/sojourn-gateway"], "spec", "ports"))
	for id, text := range resources {
		if id != "Deployment/sojourn-gateway" {
			assert.NotRegexp(t, "sign-on|gateway-tls", text, id)
		}
	}
}

func TestOnlyTheChosenPeersReachTheGatewayAndTheConsole(t *testing.T) {
	t.Parallel()
	peersOf := func(name, given string) (peers []any) {
		resources := render(t, "sojourn", "sojourn", leastGateway, leastConsole, "--set=networkPolicy.enabled=true", "--set-json=networkPolicy."+name+"From="+given)
		listener := podOf(t, resources, "Deployment/sojourn-"+name).Spec.Containers[0].Ports[0]
		require.EqualValues(t, map[string]int{"gateway": 4180, "console": 4190}[name], listener.ContainerPort)
		for _, rule := range field[[]struct {
			Ports []struct{ Port string }
			From  []any
		}](t, resources["NetworkPolicy/sojourn"], "spec", "ingress") {
			require.NotEmpty(t, rule.From, "a rule without peers admits everyone")
			if rule.Ports[0].Port == listener.Name {
				peers = append(peers, rule.From...)
			}
		}
		return peers
	}
	for _, name := range []string{"gateway", "console"} {
		assert.Equal(t, []any{map[string]any{"ipBlock": map[string]any{"cidr": "10.1.0.0/16"}}}, peersOf(name, `[{"ipBlock": {"cidr": "10.1.0.0/16"}}]`))
		assert.Empty(t, peersOf(name, "[]"))
	}
}

func TestKubernetesExpandsVariablesOnlyInExtraArgs(t *testing.T) {
	t.Parallel()
	pod := podFrom(t, "gateway", harness.Object{
		"issuer": "https://id.example.com", "clientID": "$(X)", "redirectURL": "http://app.example.com/oauth2/callback", "cookieSecure": false,
		"allowedGroups": []string{"a$(X)", "$$(X)"}, "extraArgs": []string{"--max-connections=$(X)"}, "extraEnv": []harness.Object{{"name": "X", "value": "7"}},
	})
	assert.Subset(t, expandedArgs(pod), []string{"--client-id=$(X)", "--allowed-group=a$(X)", "--allowed-group=$$(X)", "--max-connections=7", "--cookie-secure=false"})
}

func TestTheRealGatewayTakesTheRenderedFlagsAndAdmitsEachGroup(t *testing.T) {
	t.Parallel()
	groups := []string{"Sales, East", `the "A" team`, `a, "b"`, "cn=staff,ou=groups", "*", "12345678901234567890", "pay$$", `DOMAIN\R&D <1> #2: it's`, "Zürich", "true"}
	pod := podFrom(t, "gateway", harness.Object{
		"issuer": stubprovider.Start(t).URL, "clientID": stubprovider.ClientID, "redirectURL": "https://app.example.com/oauth2/callback",
		"emailDomains": []string{".example.org"}, "allowedEmails": []string{"alice@example.com"}, "allowedGroups": groups, "groupsClaim": "groups",
		"scope": "openid offline_access", "cookieName": "sso", "cookieDomain": ".Example.com", "whitelistDomains": []string{".example.com:*"},
		"upstreams": []string{"static://204"}, "trustedProxyIPs": []string{"10.0.0.0/8", "::1"}, "realm": "staff",
		"extraArgs": []string{"--http-address=127.0.0.1:0"},
	})
	gateway := startPod(t, pod)

	for _, group := range groups {
		browser := stubprovider.NewBrowser(t, gateway.URL("gateway"))
		require.Equal(t, http.StatusFound, browser.SignIn(group).Status, group)
		browser.Get("/").Want(http.StatusNoContent)
	}
	stubprovider.NewBrowser(t, gateway.URL("gateway")).SignIn("Sales", "East", "a", "b", "cn=staff", "pay$").Want(http.StatusForbidden)
}

func TestBadGatewayValuesFailWithTheirCause(t *testing.T) {
	t.Parallel()
	_, err := offline.Try("", "helm", "template", "x", kubetool.Chart("sojourn"), "--set="+least+",gateway.enabled=true")
	for _, missing := range []string{"Set gateway.issuer", "Set gateway.clientID", "Set gateway.redirectURL", "Set gateway.existingSecret", "Say who may enter"} {
		assert.ErrorContains(t, err, missing)
	}
	for values, cause := range map[string]string{
		"gateway.issuer=http://id.example.com":                                   "provider's https:// address",
		"gateway.issuer=https://id.example.com/.well-known/openid-configuration": "without /.well-known",
		"gateway.redirectURL=https://app.example.com":                            "reach the callback",
		"gateway.redirectURL=http://app.example.com/oauth2/callback":             "gateway.cookieSecure=false",
		"gateway.cookieSecretKey=client-secret":                                  "must differ",
		"gateway.cookieDomain=ample.com":                                         "holds the host",
		"gateway.cookieDomain=example.com,gateway.cookieName=__Host-sso":         "cannot have a gateway.cookieDomain",
		"gateway.tls.clientCASecret=ca":                                          "needs gateway.tls.existingSecret",
		"gateway.emailDomains=null":                                              "Say who may enter",
		`gateway.emailDomains={a.com\,b.com}`:                                    "/gateway/emailDomains/0",
		"gateway.allowedGroups[0]=":                                              "/gateway/allowedGroups/0",
		"gateway.upstreams={wiki:3000}":                                          "/gateway/upstreams/0",
		"gateway.allowedGroup=staff":                                             "'allowedGroup' not allowed",
		// YAML would round a long number, and read 0123 as octal.
		"gateway.allowedGroups={1234}": "want string",
		"gateway.clientID=1234":        "want string",
	} {
		_, err := offline.Try("", "helm", "template", "x", kubetool.Chart("sojourn"), leastGateway, "--set="+values)
		assert.ErrorContains(t, err, cause, values)
	}
}
