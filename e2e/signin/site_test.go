//go:build signin

// Package signin tests `sojourn gateway` against a real OpenID provider.
package signin

import (
	"cmp"
	"encoding/json"
	"fmt"
	"html"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/net/websocket"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
	"github.com/sojourn-sessions/sojourn/e2e/provider"
	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
)

func TestMain(m *testing.M) { harness.Main(m) }

const (
	cookieName   = "__Host-sojourn-sso"
	cookieSecret = "the-first-cookie-secret-of-the-tests"
)

// setup is what a test changes of the usual site.
type setup struct {
	provider provider.Options
	rule     []string // flags in place of --email-domain=example.com
	flags    []string
	store    *harness.Store // a new one on the shared Redis if nil
	// noPostLogout leaves the provider without any address to return to after a logout.
	noPostLogout bool
}

// site is a load balancer that takes turns between two gateways, which stand before an application.
type site struct {
	t        *testing.T
	url      string
	provider *provider.Provider
	store    *harness.Store
	replicas []*harness.Process
	flags    []string

	clientSecretFile, cookieSecretFile string
}

func newSite(t *testing.T, change setup) *site {
	t.Helper()
	addresses := []string{harness.ReserveAddr(t), harness.ReserveAddr(t)}
	var turn atomic.Int64
	balancer := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Scheme, r.Out.URL.Host, r.Out.URL.RawQuery = "http", addresses[turn.Add(1)%2], r.In.URL.RawQuery
			for _, name := range []string{"X-Forwarded-For", "X-Forwarded-Host"} {
				r.Out.Header[name] = r.In.Header[name]
			}
		},
		Transport:    &http.Transport{DisableKeepAlives: true}, // so that a replica can be restarted
		ErrorLog:     log.New(io.Discard, "", 0),               // it would report each stream that a gateway closes
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
	})
	t.Cleanup(balancer.Close)
	app := httptest.NewServer(application())
	t.Cleanup(app.Close)

	s := &site{t: t, url: balancer.URL, store: change.store}
	if s.store == nil {
		s.store = harness.NewStore(t, redistest.Shared(t, redistest.Standalone))
	}
	options := change.provider
	options.RedirectURIs, options.BackChannelURI = []string{s.url + "/oauth2/callback"}, s.url+"/oauth2/backchannel-logout"
	if !change.noPostLogout {
		options.PostLogoutURIs = options.RedirectURIs
	}
	s.provider = provider.Start(t, options)
	s.clientSecretFile, s.cookieSecretFile = harness.File(t, s.provider.ClientSecret+"\n"), harness.File(t, cookieSecret+"\n")
	if change.rule == nil {
		change.rule = []string{"--email-domain=example.com"}
	}
	s.flags = slices.Concat([]string{
		"gateway", "--oidc-issuer-url=" + s.provider.Issuer, "--client-id=" + s.provider.ClientID, "--client-secret-file=" + s.clientSecretFile,
		"--cookie-secret-file=" + s.cookieSecretFile, "--redirect-url=" + options.RedirectURIs[0], "--upstream=" + app.URL,
	}, change.rule, change.flags)
	for _, address := range addresses {
		s.replicas = append(s.replicas, s.store.Start(append(slices.Clone(s.flags), "--http-address="+address)...))
	}
	for _, replica := range s.replicas {
		replica.AwaitReady()
	}
	return s
}

// seen is what the application has received.
type seen struct {
	Method, Target, Host, Body string
	Header                     http.Header
}

// application answers with the request that it got. /socket echoes over a WebSocket, /events is an
// event stream that never ends, and /cookie sets the cookies of its query.
func application() http.Handler {
	socket := websocket.Server{Handler: func(conn *websocket.Conn) { _, _ = io.Copy(conn, conn) }}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/socket":
			socket.ServeHTTP(w, r)
			return
		case "/events":
			w.Header().Set("Content-Type", "text/event-stream")
			fmt.Fprint(w, "data: hello\n\n")
			_ = http.NewResponseController(w).Flush()
			<-r.Context().Done()
			return
		case "/cookie":
			w.Header()["Set-Cookie"] = r.URL.Query()["set"]
		}
		body, _ := io.ReadAll(r.Body)
		_ = json.NewEncoder(w).Encode(seen{Method: r.Method, Target: r.RequestURI, Host: r.Host, Body: string(body), Header: r.Header})
	})
}

// user is a browser on a site.
type user struct {
	*provider.Browser
	site *site
}

func (s *site) browser(name string) user { return user{provider.NewBrowser(name), s} }

// signIn returns a new browser that has reached the application.
func (s *site) signIn(name string) user {
	s.t.Helper()
	u := s.browser(name)
	require.Equal(s.t, name, u.reach("/").Header.Get("X-Forwarded-User"))
	return u
}

// open takes a path of the site, or a whole address.
func (u user) open(address string) provider.Page {
	u.site.t.Helper()
	if strings.HasPrefix(address, "/") {
		address = u.site.url + address
	}
	page, err := u.Open(address)
	require.NoError(u.site.t, err)
	return page
}

// reach requires that a navigation ends at the application.
func (u user) reach(address string) (request seen) {
	u.site.t.Helper()
	page := u.open(address)
	require.Equal(u.site.t, http.StatusOK, page.Status, "%s\n%s", page.Visited, mainOf(page))
	require.NoError(u.site.t, json.Unmarshal([]byte(page.Body), &request), mainOf(page))
	return request
}

// untilCallback signs in at the provider, and returns the callback's address without opening it.
func (u user) untilCallback(path string) string {
	u.site.t.Helper()
	page, err := u.OpenUntil(u.site.url+path, u.site.url+"/oauth2/callback")
	require.NoError(u.site.t, err)
	require.True(u.site.t, page.Stopped, mainOf(page))
	return page.URL
}

func (u user) cookies() []*http.Cookie {
	address, _ := url.Parse(u.site.url)
	return u.Jar.Cookies(address)
}

// token is the value of the session's cookie, or empty.
func (u user) token() string {
	for _, cookie := range u.cookies() {
		if cookie.Name == cookieName {
			return cookie.Value
		}
	}
	return ""
}

// answer is one response, which has not been followed.
type answer struct {
	status int
	header http.Header
	body   string
}

// send makes one request with a session's cookie. The headers are names and values in turn.
func (s *site) send(method, path, token, body string, headers ...string) answer {
	request, err := http.NewRequestWithContext(s.t.Context(), method, s.url+path, strings.NewReader(body))
	if err != nil {
		return answer{body: err.Error()}
	}
	if token != "" {
		request.Header.Set("Cookie", cookieName+"="+token)
	}
	if body != "" {
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	for pair := range slices.Chunk(headers, 2) {
		request.Header[pair[0]] = []string{pair[1]}
	}
	response, err := http.DefaultTransport.RoundTrip(request)
	if err != nil {
		return answer{body: err.Error()}
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return answer{response.StatusCode, response.Header, string(text)}
}

func (s *site) check(token, query string) answer {
	return s.send(http.MethodGet, "/oauth2/auth?"+query, token, "")
}

func (u user) status() int { return u.site.check(u.token(), "").status }

func (s *site) awaitStatus(token string, want int) {
	s.t.Helper()
	harness.Await(s.t, fmt.Sprint("a check to answer ", want), func() bool { return s.check(token, "").status == want })
}

// metric adds up both replicas.
func (s *site) metric(name string, labels ...string) (sum float64) {
	for _, replica := range s.replicas {
		sum += replica.Metrics().Sum(name, labels...)
	}
	return sum
}

func (s *site) logs() string { return s.replicas[0].Log() + s.replicas[1].Log() }

// mainOf leaves out a page's head, for the message of a failure.
func mainOf(page provider.Page) string {
	_, main, _ := strings.Cut(page.Body, "<main>")
	return cmp.Or(main, page.Body)
}

// linkIn returns where the link with a text leads.
func linkIn(t *testing.T, body, text string) string {
	t.Helper()
	match := regexp.MustCompile(`<a href="([^"]*)">` + regexp.QuoteMeta(text) + `</a>`).FindStringSubmatch(body)
	require.NotNil(t, match, "no link %q in %s", text, mainOf(provider.Page{Body: body}))
	return html.UnescapeString(match[1])
}
