package monitoring_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
	"github.com/sojourn-sessions/sojourn/e2e/kube/stubprovider"
)

type gateway struct {
	*harness.Process
	provider                           *stubprovider.Provider
	clientSecretFile, cookieSecretFile string
}

func startGateway(t *testing.T, services *harness.Store, flags ...string) gateway {
	t.Helper()
	return startWithSignIn(t, services, "gateway", append(flags, "--email-domain=example.com")...)
}

func startConsole(t *testing.T, services *harness.Store) gateway {
	t.Helper()
	return startWithSignIn(t, services, "console", "--look-group=support")
}

func startWithSignIn(t *testing.T, services *harness.Store, command string, flags ...string) gateway {
	t.Helper()
	g := gateway{
		provider:         stubprovider.Start(t),
		clientSecretFile: harness.File(t, stubprovider.ClientSecret), cookieSecretFile: harness.File(t, "the-cookie-secret-of-the-alerts-tests"),
	}
	g.Process = services.Start(append([]string{
		command, "--http-address=127.0.0.1:0", "--oidc-issuer-url=" + g.provider.URL, "--client-id=" + stubprovider.ClientID,
		"--client-secret-file=" + g.clientSecretFile, "--cookie-secret-file=" + g.cookieSecretFile,
		"--redirect-url=https://app.example.com/oauth2/callback",
	}, flags...)...)
	g.AwaitReady()
	return g
}

func TestAFailingProviderRaisesAnAlertWhileUsersAreStillServed(t *testing.T) {
	t.Parallel()
	g := startGateway(t, ownStore(t), "--cookie-refresh=100ms")
	user, stranger := stubprovider.NewBrowser(t, g.URL("gateway")), stubprovider.NewBrowser(t, g.URL("gateway"))
	incident := watch(t, "shop", nil, g.Process)

	harness.Await(t, "forged callbacks in several scrapes", func() bool {
		stranger.ForgeCallback()
		return len(incident.query(t, `changes(sojourn_gateway_provider_requests_total{result="refused"}[1m]) >= 3`)) > 0
	})
	assert.Empty(t, incident.query(t, `ALERTS{alertname=~"SojournProvider.*|SojournGatewayUnavailable"}`), "not even pending")

	user.SignIn().Want(http.StatusFound)
	incident.cause(func() { harness.Rewrite(t, g.clientSecretFile, "a-secret-that-has-expired") },
		func() { user.Get("/oauth2/auth").Want(http.StatusAccepted) }, "SojournProviderFailing")
	assert.NotContains(t, incident.firing(), "SojournGatewayUnavailable")
}

func TestTroubleWithAGatewayRaisesAlerts(t *testing.T) {
	t.Parallel()
	services := ownStore(t)
	g := startGateway(t, services, "--cookie-refresh=100ms", "--provider-grace=0s")
	user := stubprovider.NewBrowser(t, g.URL("gateway"))
	user.SignIn().Want(http.StatusFound)
	incident := watch(t, "shop", nil, g.Process, services.API().Process, startConsole(t, services).Process)

	// A token under a key that the gateway has not seen makes it ask the provider.
	logout := harness.NewClient(t, g.URL("gateway"), "")
	incident.cause(func() { g.provider.Down.Store(true); g.provider.Rotate() }, func() {
		user.Get("/oauth2/auth")
		logout.Do(harness.Request{
			Method: http.MethodPost, Path: "/oauth2/backchannel-logout", Body: "logout_token=" + g.provider.Token("bob"),
			Header: map[string]string{"Content-Type": "application/x-www-form-urlencoded"},
		})
	}, "SojournGatewayUnavailable", "SojournProviderUnreachable")
	incident.cause(func() { harness.Rewrite(t, g.cookieSecretFile, "too-short") }, noTraffic, "SojournCookieSecretFileBad")
	incident.cause(g.Stop, noTraffic, "SojournNoGateway")
	assert.NotContains(t, incident.firing(), "SojournNoAPI")
}
