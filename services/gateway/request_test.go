package gateway

import (
	"net/http"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func behindProxies() *Gateway {
	return &Gateway{Config: Config{TrustedProxies: []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8")}}}
}

func TestClientAddresses(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ peer, realIP, forwarded, want string }{
		{"203.0.113.7:1", "192.0.2.1", "192.0.2.2", "203.0.113.7"},
		{"10.0.0.1:1", "192.0.2.1", "192.0.2.2", "192.0.2.1"},
		{"10.0.0.1:1", "", "192.0.2.1, 192.0.2.2:4711, 10.0.0.2", "192.0.2.2"},
		{"[::ffff:10.0.0.1]:1", "", "[2001:db8::1]:4711", "2001:db8::1"},
		{"10.0.0.1:1", "", "192.0.2.1, unknown", "10.0.0.1"},
	} {
		r := &http.Request{RemoteAddr: c.peer, Header: http.Header{"X-Real-Ip": {c.realIP}, "X-Forwarded-For": {c.forwarded}}}
		assert.Equal(t, c.want, behindProxies().clientAddress(r), c)
	}
}

func FuzzClientAddress(f *testing.F) {
	f.Add("192.0.2.1, fe80::1%eth0, 10.0.0.2")
	f.Fuzz(func(t *testing.T, sent string) {
		r := &http.Request{RemoteAddr: "10.0.0.1:1", Header: http.Header{"X-Forwarded-For": {sent}}}
		require.Regexp(t, `^[0-9a-f.:]+$`, behindProxies().clientAddress(r))
		r.Header.Add("X-Forwarded-For", "203.0.113.7") // what the proxy saw
		require.Equal(t, "203.0.113.7", behindProxies().clientAddress(r))
	})
}

// FuzzCookieRemoval checks that an upstream never gets a cookie that the gateway would read as its own.
func FuzzCookieRemoval(f *testing.F) {
	f.Add(`a={"b": 1}; __Host-session=token;__Host-session-in-ABCDE=x; __Host-session-out=1; __Host-session =x`)
	cookies := Cookies{name: "__Host-session"}
	f.Fuzz(func(t *testing.T, sent string) {
		r := &http.Request{Header: http.Header{"Cookie": {sent, "last=kept"}}}
		cookies.removeFrom(r.Header)
		for _, cookie := range r.Cookies() {
			require.False(t, cookies.isOwn(cookie.Name), cookie.Name)
		}
		require.Regexp(t, `(^|; )last=kept$`, r.Header.Get("Cookie"))
	})
}
