//go:build adapters

package adapters

import (
	"crypto/rand"
	"encoding/json"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
)

// scene is an application as one case sees it, with a user whom no other case knows.
type scene struct {
	*runningApp // the first instance

	t         *testing.T
	instances []*runningApp
	requests  *atomic.Int64
	sojourn   harness.Client // with every scope, and not through the proxy
	user      string
}

func newScene(t *testing.T, instances []*runningApp) scene {
	t.Helper()
	return scene{
		runningApp: instances[0], t: t, instances: instances, requests: &atomic.Int64{}, sojourn: instances[0].api.For(t),
		// The name needs escaping in a path, and must reach Sojourn as it is.
		user: "zoë+" + strings.ToLower(rand.Text()[:8]) + "@example.com",
	}
}

// run runs a part of a case, with a new user.
func (s scene) run(name string, part func(*testing.T, scene)) {
	s.t.Run(strings.TrimPrefix(name, "/"), func(t *testing.T) { part(t, newScene(t, s.instances)) })
}

// newBrowser returns a browser without a cookie. Successive requests of a scene's browsers go to different instances.
func (s scene) newBrowser() *browser {
	next := func() string { return s.instances[int(s.requests.Add(1))%len(s.instances)].url }
	return &browser{t: s.t, agent: "Mozilla/5.0", balancer: next, reconnects: true}
}

// lacks says whether the application has no route for a page.
func (s scene) lacks(p page) bool {
	return p.path == "/timeout" && !features.sessionLifetime.isIn(s.framework)
}

func (s scene) logs() (text string) {
	for _, instance := range s.instances {
		text += instance.log()
	}
	return text
}

// theCart is what the application shows of a visitor's attributes.
var theCart = map[string]any{"my_cart": "lantern"}

// visitor returns a browser whose anonymous session holds theCart.
func (s scene) visitor() *browser {
	s.t.Helper()
	b := s.newBrowser()
	b.open(setPage("my_cart", `"lantern"`)).Want(204)
	require.NotEmpty(s.t, b.token, "a write sets the cookie")
	return b
}

// loggedIn returns a visitor who has then logged in as the scene's user.
func (s scene) loggedIn() *browser {
	s.t.Helper()
	b := s.visitor()
	b.open(loginPage(s.user)).Want(204)
	return b
}

// loggedInWithKey is loggedIn at a deployment of the same application that has another key.
// The session holds exactly what this application would store for that user.
func (s scene) loggedInWithKey(key string) (b *browser) {
	s.t.Helper()
	s.proxy.spoiling(everyCall, withKey(key), func() {
		b = s.loggedIn()
		require.Equal(s.t, s.user, b.me().User)
	})
	return b
}

// fillLimit gives the user as many sessions as leave this number of places free.
func (s scene) fillLimit(free int) {
	s.t.Helper()
	for range policyMaxSessions - free {
		s.sojourn.Login(harness.Object{"userId": s.user})
	}
}

// deadToken returns the token of a session that has been logged out.
func (s scene) deadToken() string {
	s.t.Helper()
	token := s.sojourn.Login(harness.Object{"userId": s.user}).Token
	s.sojourn.Logout(token).Want(204)
	return token
}

// stored returns the session that a browser's cookie opens.
func (s scene) stored(b *browser) harness.Session {
	s.t.Helper()
	return s.sojourn.Peek(b.token).Session()
}

// storedLogin returns the attributes in which the framework keeps its user: all but the suite's own.
func (s scene) storedLogin(b *browser) harness.Object {
	s.t.Helper()
	attributes := harness.Object{}
	for name, value := range s.stored(b).Attributes {
		if !strings.HasPrefix(name, s.attribute("my_")) {
			attributes[name] = json.RawMessage(value)
		}
	}
	return attributes
}

// forwardAuth returns the status that a gateway gets for the browser's cookie.
func (s scene) forwardAuth(b *browser, path string) int {
	s.t.Helper()
	return harness.NewClient(s.t, s.api.URL("forward-auth"), "").Do(b.request(getPage(path))).Status
}

func (s scene) requireDead(token string) {
	s.t.Helper()
	s.sojourn.Peek(token).WantProblem(404, "session_not_found")
}

// attribute returns the name under which Sojourn holds one of the application's attributes.
func (s scene) attribute(name string) string { return s.namespace + ":" + name }
