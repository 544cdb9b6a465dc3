//go:build signin

package recipes

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
	"github.com/sojourn-sessions/sojourn/e2e/provider"
)

func TestAnNginxConfigurationForOAuth2ProxyWorksUnchanged(t *testing.T) {
	t.Parallel()
	s := newSite(t, proxy{"nginx", "testdata/written-for-oauth2-proxy.conf", startNginx})
	s.provider.SetClaims("busy", provider.Claims{"groups": manyGroups()})
	admin, other := s.signIn(t, "busy", "test"), s.signIn(t, "alice", "test")
	b := newBrowser(t)

	for _, location := range []string{"/in-place", "/as-403", "/named"} {
		t.Log(location)
		b.enter("busy", s.url+location+awkward)
		b.signOut()

		got := harness.Decode[seen](s.send(t, "POST "+location+"/", admin), 200)
		assert.Equal(t, "a=b", got.Body)
		assert.Contains(t, strings.Split(got.valueOf("X-Auth-Request-Groups"), ","), "admins")
		s.send(t, "GET "+location+"/", other, acceptPage).Want(403)
	}
	s.send(t, "POST /", other).Want(200)
}
