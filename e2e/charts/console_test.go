package charts_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
	"github.com/sojourn-sessions/sojourn/e2e/kube/stubprovider"
	"github.com/sojourn-sessions/sojourn/e2e/kubetool"
)

const leastConsole = "--set=" + least + ",console.enabled=true,console.issuer=https://id.example.com,console.clientID=console," +
	"console.redirectURL=https://console.example.com/oauth2/callback,console.existingSecret=staff,console.lookGroups={support}"

func TestTheConsolesDefaultsNeedNoGateway(t *testing.T) {
	t.Parallel()
	resources := render(t, "sojourn", "sojourn", leastConsole, "--set=gateway=null")
	pod := podOf(t, resources, "Deployment/sojourn-console")
	assert.ElementsMatch(t, strings.Fields(`console --http-address=:4190 --oidc-issuer-url=https://id.example.com --client-id=console
		--redirect-url=https://console.example.com/oauth2/callback --look-group=support --staff-realm=sojourn-console
		--cookie-refresh=5m --provider-grace=1h --policy=default
		--client-secret-file=/etc/sojourn/client-secret --cookie-secret-file=/etc/sojourn/cookie-secret`), pod.Spec.Containers[0].Args)
	assert.Equal(t, 1, field[int](t, resources["Deployment/sojourn-console"], "spec", "replicas"))
	assert.Subset(t, pod.Labels, field[map[string]string](t, resources["Service/sojourn-metrics"], "spec", "selector"))
	assert.Subset(t, pod.Labels, field[map[string]string](t, resources["Service/sojourn-console"], "spec", "selector"))
	assert.Subset(t, pod.Labels, field[map[string]string](t, resources["PodDisruptionBudget/sojourn-console"], "spec", "selector", "matchLabels"))
	for id, text := range resources {
		assert.NotContains(t, text, "gateway", id)
	}
}

func TestTheConsoleChangesNothingElse(t *testing.T) {
	t.Parallel()
	both := render(t, "sojourn", "sojourn", leastGateway, leastConsole)
	for _, kind := range []string{"Deployment", "Service", "PodDisruptionBudget"} {
		assert.Contains(t, both, kind+"/sojourn-console")
	}
	for id, text := range render(t, "sojourn", "sojourn", leastGateway) {
		assert.YAMLEq(t, text, both[id], id)
	}
}

func TestTheConsoleGetsItsOwnSecretsAndTheStoresSettings(t *testing.T) {
	t.Parallel()
	resources := render(t, "sojourn", "sojourn", everything, "--set=linger=2h,logRetention=72h,logBudget=1GiB,keyPrefix=shop,partitions=8,allowEviction=true")
	pod := podOf(t, resources, "Deployment/sojourn-console")
	assert.Equal(t, map[string]string{
		"client-secret": "staff-secrets/client-secret", "cookie-secret": "staff-secrets/cookie-secret", "ca.crt": "staff-authority/ca.crt",
		"tls.crt": "console-tls/tls.crt", "tls.key": "console-tls/tls.key", "client-ca.crt": "staff-proxies/ca.crt", "redis-password": "sojourn/redis-password",
	}, filesOf(pod))
	assert.Subset(t, pod.Spec.Containers[0].Args, []string{"--realm=default", "--realm=customers", "--tls-client-ca-file=/etc/sojourn/client-ca.crt"})
	janitor := envOf(podOf(t, resources, "Deployment/sojourn-janitor"))
	delete(janitor, "SOJOURN_WEBHOOKS_FILE")
	assert.Subset(t, envOf(pod), janitor)
	assert.Subset(t, envOf(pod), map[string]string{"SOJOURN_LOG_RETENTION": "72h", "SOJOURN_WAIT_REPLICAS": "auto"})
	assert.Equal(t, map[string]string{"pool": "office"}, pod.Spec.NodeSelector)
	assert.Equal(t, []map[string]any{{"name": "http", "port": 443, "targetPort": "console", "appProtocol": "https"}},
		field[[]map[string]any](t, resources["Service/sojourn-console"], "spec", "ports"))
	for id, text := range resources {
		if id != "Deployment/sojourn-console" {
			assert.NotRegexp(t, "staff-secrets|console-tls", text, id)
		}
	}
}

func TestTheRealConsoleTakesTheRenderedFlagsAndGivesEachGroupItsRole(t *testing.T) {
	t.Parallel()
	lookers := []string{"Support, East", `the "A" team`, `"a", "b"`, "cn=support,ou=groups", "it's"}
	actors := []string{"Leads, East", `"A" or "B"`, `cn="Leads, West",ou=groups`, "pay$$", "Zürich"}
	console := startPod(t, podFrom(t, "console", harness.Object{
		"issuer": stubprovider.Start(t).URL, "clientID": stubprovider.ClientID, "redirectURL": "https://console.example.com/oauth2/callback",
		"lookGroups": lookers, "actGroups": actors, "realms": []string{"shop", "blog"}, "staffRealm": "staff", "groupsClaim": "groups",
		"scope": "openid offline_access", "cookieName": "staff", "trustedProxyIPs": []string{"10.0.0.0/8"},
		"extraArgs": []string{"--http-address=127.0.0.1:0"},
	}))

	for status, groups := range map[int][]string{http.StatusForbidden: lookers, http.StatusOK: actors} {
		for _, group := range groups {
			browser := stubprovider.NewBrowser(t, console.URL("console"))
			require.Equal(t, http.StatusFound, browser.SignIn(group).Status, group)
			browser.Get("/realms/blog/locks").Want(http.StatusOK)
			browser.Get("/realms/default/locks").Want(http.StatusNotFound)
			assert.Equal(t, status, browser.Get("/realms/shop/user/lock?id=bob").Status, group)
		}
	}
	stubprovider.NewBrowser(t, console.URL("console")).SignIn("Support", "Leads", "East", "a", "A", "cn=support", "pay$").Want(http.StatusForbidden)
}

func TestBadConsoleValuesFailWithTheirCause(t *testing.T) {
	t.Parallel()
	_, err := offline.Try("", "helm", "template", "x", kubetool.Chart("sojourn"), leastGateway, "--set=console.enabled=true")
	for _, missing := range []string{"Set console.issuer", "Set console.clientID", "Set console.redirectURL", "Set console.existingSecret", "Say who may enter the console"} {
		assert.ErrorContains(t, err, missing)
	}
	const caller = "console.staffRealm=shop,auth.callers[0].name=a,auth.callers[0].subject=b,auth.callers[0].realm=shop,auth.callers[0].scopes="
	for values, cause := range map[string]string{
		"console.lookGroups=null": "Say who may enter the console",
		"console.redirectURL=http://console.example.com/oauth2/callback":          "console.cookieSecure=false",
		"console.redirectURL=https://App.example.com/oauth2/callback":             "a host of its own",
		"console.cookieSecretKey=client-secret":                                   "console.clientSecretKey and console.cookieSecretKey must differ",
		"console.tls.clientCASecret=ca":                                           "needs console.tls.existingSecret",
		"console.staffRealm=default,gateway.realm=shop":                           "The realm default holds users",
		"console.staffRealm=shop,gateway.realm=shop":                              "The realm shop holds users",
		"console.staffRealm=shop,forwardAuth.enabled=true,forwardAuth.realm=shop": "The realm shop holds users",
		caller + "{write}":                "The realm shop holds users",
		`console.actGroups[0]="leads"`:    "remove the spaces or quotes",
		"console.lookGroups[0]= support":  "remove the spaces or quotes",
		"console.actGroups[0]=":           "/console/actGroups/0",
		"console.actGroups={1234}":        "want string",
		"console.realms={a:b}":            "/console/realms/0",
		"console.allowedGroups={support}": "'allowedGroups' not allowed",
		"gateway.actGroups={support}":     "'actGroups' not allowed",
	} {
		_, err := offline.Try("", "helm", "template", "x", kubetool.Chart("sojourn"), leastGateway, leastConsole, "--set="+values)
		assert.ErrorContains(t, err, cause, values)
	}
	// A caller that cannot log users in may look after the staff's sessions.
	render(t, "x", "sojourn", leastConsole, "--set="+caller+"{inspect,lock}")
}
