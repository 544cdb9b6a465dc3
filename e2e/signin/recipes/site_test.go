//go:build signin

package recipes

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"html"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/net/websocket"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
	"github.com/sojourn-sessions/sojourn/e2e/manual"
	"github.com/sojourn-sessions/sojourn/e2e/provider"
	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
)

const (
	siteHost   = "app.example.test"
	cookieName = "__Host-sojourn-sso"
)

// site is an application under TLS, with its own Redis and provider. It admits the addresses at example.com.
type site struct {
	addr, url string
	proxy     proxy
	provider  *provider.Provider
	store     *harness.Store
	gateways  []*harness.Process
	tls       *tls.Config
}

func onPortOf(addr, host string) string {
	_, port, _ := strings.Cut(addr, ":")
	return host + ":" + port
}

// newSite changes only the addresses and the certificate's paths in the proxy's recipe.
func newSite(t *testing.T, p proxy, flags ...string) *site {
	t.Helper()
	s := &site{addr: harness.ReserveAddr(t), proxy: p, tls: &tls.Config{ServerName: siteHost, RootCAs: x509.NewCertPool()}}
	s.url = "https://" + onPortOf(s.addr, siteHost)
	certificate := redistest.SelfSigned(t, redistest.Naming(siteHost, "*.example.test"))
	s.tls.RootCAs.AddCert(certificate.Pair.Leaf)
	app := httptest.NewServer(http.HandlerFunc(serveApplication))
	t.Cleanup(app.Close)

	callback := []string{s.url + "/oauth2/callback"}
	s.provider = provider.Start(t, provider.Options{RedirectURIs: callback, PostLogoutURIs: callback})
	s.store = harness.NewStore(t, redistest.Start(t, redistest.Options{Topology: redistest.Standalone}))
	flags = append([]string{
		"gateway", "--oidc-issuer-url=" + s.provider.Issuer, "--client-id=" + s.provider.ClientID, "--redirect-url=" + callback[0],
		"--client-secret-file=" + harness.File(t, s.provider.ClientSecret), "--email-domain=example.com",
		"--cookie-secret-file=" + harness.File(t, "the-cookie-secret-of-the-recipes-tests"),
	}, flags...)
	if !s.hasProxy() {
		s.startGateways(append(flags, "--upstream="+app.URL, "--tls-cert-file="+certificate.CertFile, "--tls-key-file="+certificate.KeyFile), s.addr)
		return s
	}

	first, second := harness.ReserveAddr(t), harness.ReserveAddr(t)
	changes := []string{"/etc/tls/cert.pem", certificate.CertFile, "/etc/tls/key.pem", certificate.KeyFile}
	for name, addr := range map[string]string{"gateway:4180": first, "gateway-1:4180": first, "gateway-2:4180": second, "app:3000": app.Listener.Addr().String()} {
		changes = append(changes, name, addr, envoyAddress(name), envoyAddress(addr))
	}
	s.startGateways(flags, first, second)
	s.awaitProxy(t, p.start(t, s.addr, strings.NewReplacer(changes...).Replace(string(manual.Read(t, p.recipe)))))
	return s
}

func (s *site) hasProxy() bool { return s.proxy.start != nil }

func (s *site) startGateways(args []string, addrs ...string) {
	for _, addr := range addrs {
		s.gateways = append(s.gateways, s.store.Start(append(slices.Clone(args), "--http-address="+addr)...))
	}
	for _, gateway := range s.gateways {
		gateway.AwaitReady()
	}
}

func (s *site) awaitProxy(t *testing.T, process *harness.Process) {
	t.Helper()
	client := s.client("")
	harness.Await(t, s.proxy.name+" to serve its recipe", func() bool {
		require.False(t, process.Ended(), "%s ended", s.proxy.name)
		page, err := client.Open(s.url + "/oauth2/userinfo")
		return err == nil && page.Status == http.StatusUnauthorized
	})
}

func (s *site) dial(ctx context.Context, network, _ string) (net.Conn, error) {
	return (&tls.Dialer{Config: s.tls}).DialContext(ctx, network, s.addr)
}

// client is a simulated browser, for what needs no Chromium.
func (s *site) client(user string) *provider.Browser {
	client := provider.NewBrowser(user)
	client.Transport = &http.Transport{DialTLSContext: s.dial, DisableKeepAlives: true}
	return client
}

// signIn returns the header line with the cookie of a new session.
func (s *site) signIn(t *testing.T, user, userAgent string) string {
	t.Helper()
	client := s.client(user)
	client.Header.Set("User-Agent", userAgent)
	page, err := client.Open(s.url + "/oauth2/start")
	require.NoError(t, err)
	address, _ := url.Parse(s.url)
	for _, cookie := range client.Jar.Cookies(address) {
		if cookie.Name == cookieName {
			return "Cookie: " + cookie.String()
		}
	}
	require.FailNow(t, "no session", "%s\n%s", page.Visited, page.Body)
	return ""
}

// send sends a request byte for byte. A POST gets a short body.
func (s *site) send(t *testing.T, methodAndTarget string, headerLines ...string) harness.Response {
	t.Helper()
	conn, err := s.dial(t.Context(), "tcp", "")
	require.NoError(t, err)
	lines := append([]string{methodAndTarget + " HTTP/1.1", "Host: " + onPortOf(s.addr, siteHost)}, headerLines...)
	end := "\r\n\r\n"
	if strings.HasPrefix(methodAndTarget, "POST ") {
		end = "\r\nContent-Length: 3\r\n\r\na=b"
	}
	return harness.SendRaw(t, conn, strings.Join(lines, "\r\n")+end)
}

func (s *site) revoke(t *testing.T, user string) {
	t.Helper()
	require.Zero(t, s.store.Start("revoke", "--user="+user).Wait())
}

// seen is what the application has received.
type seen struct {
	Target, Body string
	Header       http.Header
}

// serveApplication echoes over a WebSocket, shows a browser who is signed in, and tells any other client what it sent.
func serveApplication(w http.ResponseWriter, r *http.Request) {
	switch {
	case r.URL.Path == "/socket":
		websocket.Server{Handler: func(conn *websocket.Conn) { _, _ = io.Copy(conn, conn) }}.ServeHTTP(w, r)
	case strings.Contains(r.Header.Get("Accept"), "text/html"):
		w.Header().Set("Cache-Control", "no-store")
		fmt.Fprintf(w, `<!doctype html><link rel="icon" href="data:,"><h1>Hello, %s</h1><a href="/oauth2/sign_out">Sign out</a>`,
			html.EscapeString(r.Header.Get("X-Auth-Request-User")))
	default:
		body, _ := io.ReadAll(r.Body)
		_ = json.NewEncoder(w).Encode(seen{Target: r.RequestURI, Body: string(body), Header: r.Header}) // the test sees a broken answer
	}
}
