//go:build signin

package signin

import (
	"net/http"
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
	"github.com/sojourn-sessions/sojourn/e2e/provider"
)

func (u user) sessionID() string { return u.site.check(u.token(), "").header.Get("X-Session-Id") }

// endDevices presses a button of the devices page.
func (u user) endDevices(which string) provider.Page {
	u.site.t.Helper()
	page, err := u.Post(u.site.url+"/oauth2/devices", url.Values{"session": {u.sessionID()}, "end": {which}})
	require.NoError(u.site.t, err)
	require.Equal(u.site.t, http.StatusOK, page.Status)
	return page
}

func TestUsersSeeAndEndTheirDevices(t *testing.T) {
	t.Parallel()
	s := newSite(t, setup{flags: []string{"--trusted-proxy-ip=127.0.0.1"}})
	device := func(userAgent, address string) user {
		u := s.browser("alice")
		u.Header = http.Header{"User-Agent": {userAgent}, "X-Forwarded-For": {"198.51.100.1, " + address}}
		u.reach("/")
		return u
	}
	laptop := device("Mozilla/5.0 (Windows NT 10.0; Win64; x64; rv:140.0) Gecko/20100101 Firefox/140.0", "203.0.113.7")
	phone := device("Mozilla/5.0 (iPhone; CPU iPhone OS 18_5 like Mac OS X) AppleWebKit/605.1.15 (KHTML, like Gecko) Version/18.5 Mobile/15E148 Safari/604.1", "2001:db8::1")
	hostile, bob := device("<script>alert(1)</script>/1 \xff", "<b>"), s.signIn("bob")

	page := laptop.open("/oauth2/devices").Body
	for _, text := range []string{"alice@example.com", "Firefox on Windows", "203.0.113.7", "Safari on iOS", "2001:db8::1", "This device", "Last used"} {
		assert.Contains(t, page, text)
	}
	for _, text := range []string{"<script>", "<b>", "198.51.100.1", bob.sessionID()} {
		assert.NotContains(t, page, text)
	}

	form := url.Values{"session": {laptop.sessionID()}, "end": {"others"}}.Encode()
	assert.Equal(t, http.StatusForbidden, s.send(http.MethodPost, "/oauth2/devices", laptop.token(), form, "Sec-Fetch-Site", "same-site").status)
	assert.Equal(t, http.StatusForbidden, s.send(http.MethodPost, "/oauth2/devices", phone.token(), form).status, "a stale tab")
	s.send(http.MethodGet, "/oauth2/devices?"+form, laptop.token(), "")
	laptop.endDevices(bob.sessionID())
	assert.Equal(t, []int{202, 202, 202, 202}, []int{laptop.status(), phone.status(), hostile.status(), bob.status()})

	id := phone.sessionID()
	for range 2 {
		assert.NotContains(t, laptop.endDevices(id).Body, "Safari")
	}
	assert.Equal(t, []int{401, 202}, []int{phone.status(), hostile.status()})
	phone.assertNeedsPassword("/oauth2/start?prompt=")

	laptop.endDevices("others")
	assert.Equal(t, []int{202, 401, 401, 202}, []int{laptop.status(), phone.status(), hostile.status(), bob.status()})
	hostile.assertNeedsPassword("/oauth2/start?prompt=")

	assert.Contains(t, s.browser("carol").open("/oauth2/devices").Body, "Your devices", "it signs a visitor in first")
}

func TestSigningOutAllOthersReachesADeviceThatIsNoLongerListed(t *testing.T) {
	t.Parallel()
	s := newSite(t, setup{})
	api := s.store.API()
	laptop, lost := s.signIn("alice"), s.signIn("alice")
	api.Logout(lost.token()).Want(http.StatusNoContent) // like a timeout, this leaves the provider's session
	namesake := api.Login(harness.Object{"userId": "alice"})

	page := laptop.open("/oauth2/devices")
	assert.Contains(t, page.Body, "Sign out all other devices")
	assert.NotContains(t, page.Body, namesake.Session.ID, "an application's own alice may be someone else")
	laptop.endDevices(namesake.Session.ID)
	laptop.endDevices("others")
	lost.assertNeedsPassword("/")
	api.Peek(namesake.Token).Want(http.StatusOK)
}
