//go:build keycloak

package keycloak

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
)

// refreshOften is for the tests of a refresh. In the others none falls due, so a refresh cannot be what ends a session.
const refreshOften = "--cookie-refresh=1s"

// setup is what a test changes of Keycloak's defaults, and of the gateway's.
type setup struct {
	realm, client object
	// postLogout is the client's post-logout redirect URI: a path of the site, or "-" for none. It is the callback if empty.
	postLogout string
	// logoutWithoutSID leaves "Backchannel logout session required" off, as it is for a client that is created with a logout URL.
	logoutWithoutSID bool
	flags            []string
}

// site is an application behind two gateways, which take turns, and their client in a realm of its own.
type site struct {
	realm
	t          *testing.T
	url        string
	store      *harness.Store
	replicas   [2]*harness.Process
	clientPath string // in the admin API
	secretFile string // the client's
}

func newSite(t *testing.T, change setup) *site {
	t.Helper()
	s := &site{t: t, realm: newRealm(t, change.realm), store: harness.NewStore(t, redistest.Shared(t, redistest.Standalone))}
	addresses := []string{harness.ReserveAddr(t), harness.ReserveAddr(t)}
	var requests atomic.Int64
	s.url = serve(t, &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(&url.URL{Scheme: "http", Host: addresses[requests.Add(1)%2]})
		r.Out.Host = r.In.Host
	}})
	s.registerClient(change)
	arguments := slices.Concat([]string{
		"gateway", "--oidc-issuer-url", s.issuer, "--client-id", "app", "--client-secret-file", s.secretFile,
		"--redirect-url", s.url + "/oauth2/callback", "--cookie-secret-file", harness.File(t, "a-cookie-secret-for-the-keycloak-tests"),
		"--email-domain", "example.com", "--upstream", serve(t, http.HandlerFunc(echoHeaders)), "--cookie-refresh=1h",
	}, change.flags)
	for i, address := range addresses {
		s.replicas[i] = s.store.Start(slices.Concat(arguments, []string{"--http-address", address})...)
		s.replicas[i].AwaitReady()
	}
	return s
}

// registerClient sets what docs/single-sign-on.md asks for.
func (s *site) registerClient(change setup) {
	callback := s.url + "/oauth2/callback"
	attributes := object{"backchannel.logout.url": s.url + "/oauth2/backchannel-logout"}
	if !change.logoutWithoutSID {
		attributes["backchannel.logout.session.required"] = "true"
	}
	switch change.postLogout {
	case "":
		attributes["post.logout.redirect.uris"] = callback
	case "-":
		attributes["post.logout.redirect.uris"] = "-"
	default:
		attributes["post.logout.redirect.uris"] = s.url + change.postLogout
	}
	s.clientPath = "/clients/" + s.create("/clients", merged(object{
		"clientId": "app", "publicClient": false, "redirectUris": []string{callback}, "attributes": attributes,
	}, change.client))
	s.secretFile = harness.File(s.t, secretIn(s.admin.Get(s.clientPath+"/client-secret")))
}

func secretIn(answer harness.Response) string {
	return harness.Decode[struct{ Value string }](answer, http.StatusOK).Value
}

func serve(t *testing.T, handler http.Handler) (address string) {
	listener := httptest.NewServer(handler)
	t.Cleanup(listener.Close)
	return listener.URL
}

// echoHeaders is the application.
func echoHeaders(w http.ResponseWriter, r *http.Request) { _ = json.NewEncoder(w).Encode(r.Header) }

// count adds up a metric of both replicas.
func (s *site) count(name string, labels ...string) int {
	return int(s.replicas[0].Metrics().Sum(name, labels...) + s.replicas[1].Metrics().Sum(name, labels...))
}

// refreshes counts the refresh tokens that the gateways have sent to Keycloak, with the result ok, refused or failed.
func (s *site) refreshes(result string) int {
	return s.count("sojourn_gateway_provider_requests_total", `operation="refresh"`, `result="`+result+`"`)
}

func (s *site) backchannelLogouts(result string) int {
	return s.count("sojourn_gateway_backchannel_logouts_total", `result="`+result+`"`)
}
