//go:build adapters

package adapters

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/websocket"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
)

var stopImpersonating = postPage("/stop-impersonating")

func impersonatePage(user string) page { return postPage("/impersonate").with("username", user) }

// revocations are the ways in which an operator ends all that a user has. After each, the user may log in again.
var revocations = map[string]func(s scene, user string){
	"revoke-all": func(s scene, user string) { s.sojourn.Delete(harness.UserPath(user) + "/sessions").Want(200) },
	"a lock that has been lifted": func(s scene, user string) {
		s.sojourn.Put(harness.UserPath(user)+"/lock", harness.Object{}).Want(200)
		s.sojourn.Delete(harness.UserPath(user) + "/lock").Want(204)
	},
}

func revokingEitherUserEndsAnImpersonation(_ *testing.T, s scene) {
	impersonating := func(s scene) (b *browser, target string) {
		b, target = s.loggedIn(), "target-"+s.user
		b.open(impersonatePage(target)).Want(204)
		b.open(notePage).Want(204)
		require.Equal(s.t, target, b.me().User)
		return b, target
	}
	s.run("no revocation", func(t *testing.T, s scene) {
		b, target := impersonating(s)
		b.open(stopImpersonating).Want(204)
		assert.Empty(t, s.sojourn.Sessions(target))
		revocations["revoke-all"](s, target)
		assert.Equal(t, s.user, b.me().User)
	})
	for name, revoke := range revocations {
		for who, prefix := range map[string]string{"impersonator": "", "target": "target-"} {
			s.run(name+" of the "+who, func(t *testing.T, s scene) {
				b, target := impersonating(s)
				revoke(s, prefix+s.user)
				assert.Equal(t, 401, s.forwardAuth(b, "/"))
				b.requireNoUser()
				b.open(stopImpersonating).Want(401)
				assert.Empty(t, s.sojourn.Sessions(target))
				assert.Empty(t, s.sojourn.Sessions(s.user))
			})
		}
		s.run(name+" during the start", func(t *testing.T, s scene) {
			b := s.loggedIn()
			finish := s.holds.hold(b, impersonatePage("target-"+s.user))
			revoke(s, s.user)
			b.receive(finish())
			b.requireNoUser()
			assert.Empty(t, s.sojourn.Sessions("target-"+s.user))
		})
		s.run(name+" during the way back", func(t *testing.T, s scene) {
			b, _ := impersonating(s)
			finish := s.holds.hold(b, stopImpersonating)
			revoke(s, s.user)
			b.receive(finish())
			b.requireNoUser()
			assert.Empty(t, s.sojourn.Sessions(s.user))
		})
	}
}

func aRevocationEndsRememberMe(_ *testing.T, s scene) {
	// remembered returns a browser that has been restarted, so that it holds only the remember-me cookie.
	remembered := func(s scene) *browser {
		b := s.newBrowser()
		b.open(loginPage(s.user).with("remember", "true")).Want(204)
		require.NotEmpty(s.t, b.remember)
		return b.withCookies()
	}
	for name, revoke := range revocations {
		s.run(name, func(t *testing.T, s scene) {
			restarted := remembered(s)
			inUse := *restarted
			assert.Equal(t, s.user, string(inUse.open(privatePage).Want(200).Body))
			revoke(s, s.user)
			for _, b := range []*browser{restarted, &inUse, restarted.withCookies(s.visitor().token)} {
				b.send(privatePage).Want(401)
				assert.Empty(t, b.me().User)
			}
			assert.Empty(t, s.sojourn.Sessions(s.user))

			time.Sleep(time.Second) // a cookie may know the time of its issue only to the second
			assert.Equal(t, s.user, remembered(s).me().User, "a cookie from a later login works")
		})
	}
	s.run("log out other devices", func(t *testing.T, s scene) {
		lost, b := remembered(s), s.loggedIn()
		b.open(postPage("/logout-others")).Want(204)
		lost.send(privatePage).Want(401)
		assert.Equal(t, s.user, b.me().User)
	})
}

// socket is a browser's WebSocket.
type socket struct {
	t    *testing.T
	conn *websocket.Conn
}

func (s scene) openSocket(b *browser, instance *runningApp) socket {
	s.t.Helper()
	config, err := websocket.NewConfig(strings.Replace(instance.url, "http", "ws", 1)+"/socket", instance.url)
	require.NoError(s.t, err)
	config.Header = http.Header{"Cookie": {b.request(mePage).Header["Cookie"]}}
	conn, err := websocket.DialConfig(config)
	require.NoError(s.t, err)
	s.t.Cleanup(func() { _ = conn.Close() })
	opened := socket{s.t, conn}
	require.Equal(s.t, s.user, opened.user())
	return opened
}

func (s socket) receive() (text string, err error) {
	require.NoError(s.t, s.conn.SetReadDeadline(time.Now().Add(harness.Patience)))
	err = websocket.Message.Receive(s.conn, &text)
	return text, err
}

func (s socket) user() string {
	s.t.Helper()
	require.NoError(s.t, websocket.Message.Send(s.conn, "who"))
	name, err := s.receive()
	require.NoError(s.t, err)
	return name
}

func (s socket) awaitClose() {
	s.t.Helper()
	_, err := s.receive()
	require.ErrorIs(s.t, err, io.EOF)
}

// The sockets are on the second instance, and each ending goes through the first or through none.
func aSocketClosesWhenItsSessionEnds(t *testing.T, s scene) {
	onFirst := func(pages ...page) func(scene, *browser) {
		return func(s scene, b *browser) {
			b.balancer, b.url = nil, s.instances[0].url
			for _, p := range pages {
				b.open(p).Want(204)
			}
		}
	}
	endings := map[string]func(scene, *browser){
		"a logout":                    onFirst(logoutPage),
		"a change of id and a logout": onFirst(changeID, logoutPage),
		"another user's login":        onFirst(loginPage("other-" + s.user)),
		"revoke-all":                  func(s scene, _ *browser) { revocations["revoke-all"](s, s.user) },
	}
	renewed := s.loggedIn()
	bystander := s.openSocket(renewed, s.instances[1])
	onFirst(changeID)(s, renewed)

	sockets := map[string]socket{}
	for name, end := range endings {
		other := newScene(t, s.instances)
		b := other.loggedIn()
		sockets[name] = other.openSocket(b, s.instances[1])
		end(other, b)
	}
	for name, opened := range sockets {
		t.Log("after", name)
		opened.awaitClose()
	}
	assert.Equal(t, s.user, bystander.user(), "a change of id closes nothing")
	onFirst(logoutPage)(s, renewed)
	bystander.awaitClose()
}
