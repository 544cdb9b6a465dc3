//go:build adapters

package adapters

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
	"github.com/sojourn-sessions/sojourn/e2e/manual"
)

// in returns a page of one application behind the gateway.
func (p page) in(framework string) page { return page{"/" + framework + p.path, p.form} }

// startSharedSite runs the nginx block of docs/several-applications.md, and returns its URL.
func startSharedSite(t *testing.T, api harness.API, apps map[string]func() *runningApp) string {
	t.Helper()
	reports := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	t.Cleanup(reports.Close)
	addr := harness.ReserveAddr(t)
	addresses := []string{
		"listen 8000", "listen " + addr, "http://reports:8080", reports.URL, "http://sojourn-forward-auth:8081", api.URL("forward-auth"),
	}
	for framework, app := range apps {
		addresses = append(addresses, "http://"+framework+":8080", app().url)
	}
	for _, app := range apps {
		app().awaitReady(t)
	}
	block := manual.Example(t, "gateways/nginx-several-applications.conf")
	nginx := harness.StartNginx(t, strings.NewReplacer(addresses...).Replace(block))
	harness.Await(t, "nginx to serve the block", func() bool {
		require.False(t, nginx.Ended(), "nginx ended")
		_, err := harness.NewClient(t, "http://"+addr, "").Try(t.Context(), harness.Request{Path: "/go/plain"})
		return err == nil
	})
	return "http://" + addr
}

func oneLoginForSeveralApplications(t *testing.T, api harness.API, apps map[string]func() *runningApp) {
	site := startSharedSite(t, api, apps)
	for i, entry := range frameworks {
		exit := frameworks[(i+1)%len(frameworks)]
		t.Run("in through "+entry+", out through "+exit, func(t *testing.T) {
			b, user := &browser{t: t, url: site}, entry+"-user@example.com"
			requireEverywhere := func(user string, hasCart bool, status int) {
				t.Helper()
				for _, framework := range frameworks {
					want := seen{user, map[string]any{}}
					if hasCart {
						want.Attributes["my_cart"] = framework
					}
					require.Equal(t, want, harness.Decode[seen](b.open(getPage("/me").in(framework)), 200), framework)
				}
				b.send(getPage("/reports/")).Want(status)
			}

			for _, framework := range frameworks { // each uses the same name for a value of its own
				b.open(setPage("my_cart", `"`+framework+`"`).in(framework)).Want(204)
			}
			requireEverywhere("", true, 401)

			b.open(loginPage(user).in(entry)).Want(204)
			requireEverywhere(user, true, 200)
			for _, framework := range frameworks {
				b.open(postPage("/change-id").in(framework)).Want(204)
				requireEverywhere(user, true, 200)
			}
			assert.Len(t, api.For(t).Sessions(user), 1)

			token := b.token
			b.open(postPage("/logout").in(exit)).Want(204)
			b = b.withCookies(token)
			requireEverywhere("", false, 401)
			assert.Empty(t, api.For(t).Sessions(user))
		})
	}
}
