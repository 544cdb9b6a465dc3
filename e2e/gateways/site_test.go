//go:build gateways

package gateways

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
	"github.com/sojourn-sessions/sojourn/e2e/manual"
	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
)

// seen is what the application received. It holds only a digest of the body, because Traefik
// now and then cuts off a long answer to an upload, with or without forward auth.
type seen struct {
	URI, Host string
	Header    http.Header
	Body      [sha256.Size]byte
	Session   map[string][]string // the X-Session-* headers, with "_" read as "-"
}

// site is an application behind a gateway that asks Sojourn, which has a policy "admin".
type site struct {
	addr    string // of the gateway
	api     harness.API
	app     *http.ServeMux // for a test's own routes; any other path answers with what it has seen
	browser harness.Client
	reached *atomic.Int32 // requests that the application got
}

// setup says how a site differs from the documented one.
type setup struct {
	redis  *redistest.Server
	recipe string
	flags  []string
}

func open(t *testing.T, proxy proxy, with setup) site {
	t.Helper()
	if with.redis == nil {
		with.redis = redistest.Shared(t, redistest.Standalone)
	}
	s := site{addr: harness.ReserveAddr(t), app: http.NewServeMux(), reached: new(atomic.Int32)}
	s.api = harness.NewStore(t, with.redis).API(append(with.flags, "--forward-auth-listen="+harness.ReserveAddr(t))...)
	s.api.Put("/v1/policies/admin", harness.Object{}).Want(200)
	app := httptest.NewServer(http.HandlerFunc(s.serveApplication))
	t.Cleanup(app.Close)

	process := proxy.start(t, s.addr, strings.NewReplacer(
		"sojourn-forward-auth:8081", strings.TrimPrefix(s.api.URL("forward-auth"), "http://"),
		"app:3000", app.Listener.Addr().String(),
	).Replace(cmp.Or(with.recipe, manual.Example(t, "gateways/"+proxy.recipe))))
	s.browser = harness.NewClient(t, "http://"+s.addr, "")
	harness.Await(t, proxy.name+" to serve its recipe", func() bool {
		require.False(t, process.Ended(), "%s ended", proxy.name)
		response, err := s.browser.Try(t.Context(), harness.Request{Method: "GET", Path: "/login"})
		return err == nil && response.Status == 200
	})
	return s
}

func (s site) serveApplication(w http.ResponseWriter, r *http.Request) {
	s.reached.Add(1)
	if handler, pattern := s.app.Handler(r); pattern != "" {
		handler.ServeHTTP(w, r)
		return
	}
	body, _ := io.ReadAll(r.Body)
	got := seen{URI: r.RequestURI, Host: r.Host, Header: r.Header, Body: sha256.Sum256(body), Session: map[string][]string{}}
	for name, values := range r.Header {
		if field, ok := strings.CutPrefix(strings.ReplaceAll(strings.ToLower(name), "_", "-"), "x-session-"); ok {
			got.Session[field] = append(got.Session[field], values...)
		}
	}
	_ = json.NewEncoder(w).Encode(got) // the test sees a broken answer
}

func (s site) get(path, token string, header map[string]string) harness.Response {
	all := map[string]string{"Cookie": "theme=dark; __Host-session=" + token}
	maps.Copy(all, header)
	return s.browser.Do(harness.Request{Method: "GET", Path: path, Header: all})
}

// refuses requires a status for a page request, and that the application heard nothing.
func (s site) refuses(t *testing.T, status int, path, token string) harness.Response {
	t.Helper()
	before := s.reached.Load()
	response := s.get(path, token, map[string]string{"Accept": "text/html", "X-Session-User": "root", "X-Session-Policy": "admin"}).Want(status)
	assert.Equal(t, before, s.reached.Load(), "%s reached the application", path)
	assert.Empty(t, response.Header.Values("Set-Cookie"))
	return response
}

// sendRaw sends a request byte for byte, where net/http would mend or refuse it. Each line of
// header ends in CRLF. It returns the status and, with a 200, what the application saw.
func (s site) sendRaw(t *testing.T, methodAndTarget, header, body string) (int, seen) {
	t.Helper()
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", s.addr)
	require.NoError(t, err)
	answer := harness.SendRaw(t, conn, fmt.Sprintf("%s HTTP/1.1\r\nHost: %s\r\n%s\r\n%s", methodAndTarget, s.addr, header, body))
	if answer.Status != http.StatusOK {
		return answer.Status, seen{}
	}
	return answer.Status, harness.Decode[seen](answer, http.StatusOK)
}
