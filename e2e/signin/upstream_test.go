//go:build signin

package signin

import (
	"bufio"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/websocket"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
	"github.com/sojourn-sessions/sojourn/e2e/provider"
	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
)

func TestAnUpstreamGetsTheRequestAndOnlyTheTrueIdentity(t *testing.T) {
	t.Parallel()
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, "other "+r.RequestURI) }))
	t.Cleanup(other.Close)
	s := newSite(t, setup{flags: []string{"--upstream=" + other.URL + "/api/", "--upstream=http://" + harness.ReserveAddr(t) + "/down"}})
	s.provider.SetClaims("alice", provider.Claims{"groups": nil})
	alice := s.signIn("alice")

	address, _ := url.Parse(s.url)
	alice.Jar.SetCookies(address, []*http.Cookie{{Name: "theme", Value: "dark"}})
	alice.Header = http.Header{
		"X-Forwarded-User": {"root"}, "X_Forwarded_User": {"root"}, "X-Auth-Request-Groups": {"root"}, "x-auth-request_email": {"root"},
		"X-Auth-Request-Access-Token": {"root"}, "X-Session-User": {"root"}, "X-Real-Ip": {"root"}, "X-Forwarded-For": {"root"},
	}
	const target = "/a%2Fb//c/../d?x=1;y=%zz"
	got := s.send(http.MethodGet, target, alice.token(), "")
	assert.Contains(t, got.body, `"Target":"`+target+`"`)
	request := alice.reach("/")
	for name, values := range request.Header {
		assert.NotContains(t, strings.Join(values, " "), "root", name)
	}
	assert.Equal(t, []string{""}, request.Header["X-Forwarded-Groups"])
	assert.Equal(t, "alice@example.com", request.Header.Get("X-Forwarded-Email"))
	assert.Contains(t, request.Header.Get("Cookie"), "theme=dark")
	assert.NotContains(t, request.Header.Get("Cookie"), cookieName)

	assert.Equal(t, "other /api/orders", alice.open("/api/orders").Body)
	assert.Equal(t, "/apiary", alice.reach("/apiary").Target)
	assert.Equal(t, "/oauth2/authorization/x", alice.reach("/oauth2/authorization/x").Target)
	assert.Equal(t, http.StatusBadGateway, alice.open("/down").Status)

	got = s.send(http.MethodGet, "/cookie?set=a%3Db&set="+cookieName+"%3Dmine", alice.token(), "")
	assert.Equal(t, []string{"a=b"}, got.header["Set-Cookie"])
}

func TestOnlyAPageIsSentToTheProvider(t *testing.T) {
	t.Parallel()
	s := newSite(t, setup{})
	assert.Equal(t, http.StatusFound, s.send(http.MethodGet, "/", "", "", "Accept", "text/html").status)
	for _, request := range [][]string{
		{http.MethodGet, "/", "Accept", "application/json"}, {http.MethodGet, "/", "Sec-Fetch-Dest", "empty"},
		{http.MethodGet, "/", "Sec-Fetch-Dest", "image"}, {http.MethodGet, "/", "Accept", "text/event-stream"},
		{http.MethodPost, "/", "Accept", "text/html"}, {http.MethodGet, "/oauth2/start", "Sec-Fetch-Dest", "script"},
		{http.MethodGet, "/oauth2/sign_in", "Accept", "application/json"},
	} {
		got := s.send(request[0], request[1], "", "", request[2:]...)
		assert.Equal(t, http.StatusUnauthorized, got.status, request)
		assert.Empty(t, got.header["Set-Cookie"], request)
	}
}

func (u user) openSocket() *websocket.Conn {
	t := u.site.t
	t.Helper()
	config, err := websocket.NewConfig("ws"+strings.TrimPrefix(u.site.url, "http")+"/socket", u.site.url)
	require.NoError(t, err)
	config.Header.Set("Cookie", cookieName+"="+u.token())
	socket, err := websocket.DialConfig(config)
	require.NoError(t, err)
	t.Cleanup(func() { _ = socket.Close() })
	require.NoError(t, socket.SetDeadline(time.Now().Add(harness.Patience)))
	return socket
}

func echoes(socket *websocket.Conn) bool {
	var echo string
	return websocket.Message.Send(socket, "hello") == nil && websocket.Message.Receive(socket, &echo) == nil && echo == "hello"
}

func (u user) openEvents() io.Reader {
	t := u.site.t
	t.Helper()
	response, err := (&http.Client{Jar: u.Jar, Timeout: harness.Patience}).Get(u.site.url + "/events")
	require.NoError(t, err)
	t.Cleanup(func() { response.Body.Close() })
	events := bufio.NewReader(response.Body)
	first, err := events.ReadString('\n')
	require.NoError(t, err)
	require.Equal(t, "data: hello\n", first)
	return events
}

// requireClosed reads until the other side closes. A timeout does not count.
func requireClosed(t *testing.T, stream io.Reader) {
	t.Helper()
	_, err := io.ReadAll(stream)
	timeout, ok := err.(interface{ Timeout() bool })
	require.False(t, ok && timeout.Timeout(), "the stream stayed open")
}

func TestStreamsCloseWhenTheirSessionEnds(t *testing.T) {
	t.Parallel()
	s := newSite(t, setup{rule: []string{"--allowed-group=staff"}, flags: oftenRefreshed})
	api := s.store.API()
	bystander := s.signIn("bystander").openSocket()
	for name, end := range map[string]func(u user){
		"revoked":    func(u user) { api.Delete(harness.UserPath(u.User) + "/sessions").Revoked() },
		"signed-out": func(u user) { u.signOut("", "") },
		"logged-out": func(u user) { s.provider.LogOut(u.User) },
		"disabled":   func(u user) { s.provider.Disable(u.User) }, // only the streams can cause this refresh
		"demoted":    func(u user) { s.provider.SetClaims(u.User, provider.Claims{"groups": []string{"guests"}}) },
	} {
		u := s.signIn(name)
		socket, events := u.openSocket(), u.openEvents()
		require.True(t, echoes(socket), name)
		end(u)
		requireClosed(t, socket)
		requireClosed(t, events)
	}
	assert.True(t, echoes(bystander))
	harness.Await(t, "the closed streams to be gone", func() bool { return s.metric("sojourn_gateway_streams_open") == 1 })
}

func TestOnlyWhatABrowserSendsKeepsASessionAlive(t *testing.T) {
	t.Parallel()
	redis := redistest.Start(t, redistest.Options{})
	store := harness.NewStore(t, redis)
	api := store.API()
	api.Put("/v1/policies/short", harness.Object{"idleTimeoutSeconds": 11}).Want(http.StatusOK)
	s := newSite(t, setup{store: store, flags: []string{"--policy=short"}})
	typist := s.signIn("typing")
	typing := typist.openSocket()
	watching := s.signIn("watching").openEvents()

	// The wait also outlasts the listener's own timeout for reading a request.
	harness.Await(t, "the idle session to end", func() bool {
		require.True(t, echoes(typing))
		return len(api.Sessions("watching")) == 0
	})
	requireClosed(t, watching)
	assert.Len(t, api.Sessions("typing"), 1)

	redis.Nodes()[0].Freeze()
	require.Equal(t, http.StatusServiceUnavailable, typist.status())
	assert.True(t, echoes(typing), "an outage is no verdict")
}

func TestAStaticUpstreamAnswersTraefik(t *testing.T) {
	t.Parallel()
	s := newSite(t, setup{flags: []string{"--upstream=static://202/check"}})
	alice := s.browser("alice")
	alice.Header.Set("X-Forwarded-Uri", "/report?a=b")
	assert.Equal(t, "/report?a=b", alice.reach("/check").Target)
	got := s.send(http.MethodGet, "/check", alice.token(), "")
	assert.Equal(t, http.StatusAccepted, got.status)
	assert.Equal(t, "alice", got.header.Get("X-Auth-Request-User"))
}

func TestTooManyStreamsShutNoPageOut(t *testing.T) {
	t.Parallel()
	s := newSite(t, setup{flags: []string{"--max-streams=1"}})
	alice := s.signIn("alice")
	sockets := []*websocket.Conn{alice.openSocket(), alice.openSocket()} // one on each replica
	assert.Equal(t, http.StatusServiceUnavailable, s.send(http.MethodGet, "/", alice.token(), "", "Accept", "text/event-stream").status)
	alice.reach("/")

	large := strings.Repeat("0123456789", 10_000)
	var echo string
	require.NoError(t, websocket.Message.Send(sockets[0], large))
	for len(echo) < len(large) {
		var part string
		require.NoError(t, websocket.Message.Receive(sockets[0], &part))
		echo += part
	}
	assert.Equal(t, large, echo)

	require.NoError(t, sockets[0].Close())
	harness.Await(t, "room for a stream", func() bool {
		return s.send(http.MethodGet, "/", alice.token(), "", "Accept", "text/event-stream").status == http.StatusOK
	})
}

func TestTheDefaultCookieIsNoOtherPartsDefault(t *testing.T) {
	t.Parallel()
	s := newSite(t, setup{})
	alice := s.signIn("alice")
	alice.reach("/cookie?set=" + url.QueryEscape("__Host-session=own; Path=/; Secure")) // as the Go middleware does
	assert.Contains(t, alice.reach("/").Header.Get("Cookie"), "__Host-session=own")

	forwardAuth := harness.NewClient(t, s.store.API("--forward-auth-listen=127.0.0.1:0").URL("forward-auth"), "")
	forwardAuth.Do(harness.Request{Method: http.MethodGet, Path: "/", Header: map[string]string{"Cookie": cookieName + "=" + alice.token()}}).Want(http.StatusUnauthorized)
}
