//go:build adapters

package adapters

import (
	"crypto/rand"
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
)

func nothingCrossesARealm(t *testing.T, s scene) {
	stranger, elsewhere := s.loggedInWithKey(otherRealmKey), s.sojourn.WithKey(otherRealmKey)
	before := elsewhere.Peek(stranger.token).Session()
	assert.Equal(t, seen{}, stranger.me())
	stranger.requireNoUser()
	assert.Equal(t, 401, s.forwardAuth(stranger, "/"))
	stranger.wantCookieKept(stranger.send(postPage("/logout")), 204)

	writer := *stranger
	writer.open(setPage("my_count", "1")).Want(204)
	assert.Equal(t, seen{Attributes: map[string]any{"my_count": 1.0}}, writer.me())

	namesake := *stranger
	namesake.open(loginPage(s.user)).Want(204)
	assert.Equal(t, seen{User: s.user}, namesake.me())
	assert.Len(t, harness.Decode[[]any](namesake.send(getPage("/devices")), 200), 1)
	namesake.open(postPage("/logout-others")).Want(204)
	namesake.open(postPage("/logout-everywhere")).Want(204)

	assert.Equal(t, before.WithoutSliding(), elsewhere.Peek(stranger.token).Session().WithoutSliding())
}

// otherLogins are the ways in which another application of the realm can log the scene's user in.
// Each session also holds this application's own stored login, so only its origin tells it apart.
var otherLogins = map[string]func(scene) *browser{
	"an adapter with another key": func(s scene) *browser { return s.loggedInWithKey(neighbourKey) },
	"a program with another key": func(s scene) *browser {
		login := harness.Object{"userId": s.user, "attributes": s.storedLogin(s.loggedIn())}
		return s.newBrowser().withCookies(s.sojourn.WithKey(neighbourKey).Login(login).Token)
	},
	"the same key with another namespace": func(s scene) *browser {
		item := harness.Object{
			"intent": "login", "nonce": rand.Text(), "namespace": "other", "userId": s.user, "set": s.storedLogin(s.loggedIn()),
		}
		answer := harness.Decode[struct {
			Results []struct{ Cookie struct{ Value string } }
		}](s.sojourn.WithKey(firstKey).Post("/v1/browser/commit", harness.Object{"items": []any{item}}), 200)
		return s.newBrowser().withCookies(answer.Results[0].Cookie.Value)
	},
}

func anotherApplicationsLoginIsNoLogin(_ *testing.T, s scene) {
	for name, logIn := range otherLogins {
		s.run(name, func(t *testing.T, s scene) {
			b := logIn(s)
			before := s.stored(b)
			require.Equal(t, s.user, before.UserID)
			assert.Equal(t, seen{}, b.me())
			b.requireNoUser()

			writer := *b
			writer.open(setPage("my_count", "1")).Want(204)
			assert.Equal(t, seen{Attributes: map[string]any{"my_count": 1.0}}, writer.me())
			assert.Equal(t, before.WithoutSliding(), s.stored(b).WithoutSliding())

			token := b.token
			b.open(postPage("/logout")).Want(204)
			assert.Empty(t, b.token, "a logout leaves no login in the browser")
			s.requireDead(token)
		})
	}
}

func anotherApplicationsLoginCounts(t *testing.T, s scene) {
	for name, logIn := range otherLogins {
		s.run(name, func(t *testing.T, s scene) { assert.Equal(t, s.user, logIn(s).me().User) })
	}

	neighbour := s.sojourn.WithKey(neighbourKey)
	b := s.newBrowser().withCookies(neighbour.Login(harness.Object{"userId": s.user}).Token)
	assert.Equal(t, s.user, string(b.open(getPage("/private")).Want(200).Body))
	assert.Len(t, harness.Decode[[]any](b.send(getPage("/devices")), 200), 1)
	b.open(secondFactorPage()).Want(204)
	assert.Equal(t, seen{s.user, map[string]any{"my_verified": true}}, b.me())
	assert.Equal(t, "neighbour", s.stored(b).Application)
	assert.Equal(t, 200, s.forwardAuth(b, "/method/otp/"))

	other := neighbour.Login(harness.Object{"userId": "other-" + s.user, "attributes": s.storedLogin(s.loggedIn())})
	assert.Equal(t, "other-"+s.user, b.withCookies(other.Token).me().User, "the session's user counts, not a stored one")
}

func aStoredLoginLogsNoVisitorIn(t *testing.T, s scene) {
	visitor := s.visitor()
	s.sojourn.Patch(visitor.token, s.storedLogin(s.loggedIn())).Want(200)
	s.whileLive(visitor).requireNoUser()
	visitor.open(setPage("my_count", "1")).Want(204)
	s.whileLive(visitor).requireNoUser()
	assert.Len(t, s.sojourn.Sessions(s.user), 1)
}

// unreadableValues holds a value that each adapter cannot decode. The Go middleware stores no login that could break.
var unreadableValues = map[string]any{
	"spring":    harness.Object{"@type": "serialized", "value": "AAAA"},
	"express":   harness.Object{"$json": "{"},
	"django":    harness.Object{"$django": "not signed"},
	"starlette": harness.Object{"$json": "{"},
	"flask":     harness.Object{"$json": "{"},
}

func aBrokenStoredLoginIsNoLogin(_ *testing.T, s scene) {
	overwrite := func(s scene, b *browser, value any) *browser {
		login := s.storedLogin(b)
		require.NotEmpty(s.t, login)
		for name := range login {
			login[name] = value
		}
		s.sojourn.Patch(b.token, login).Want(200)
		return b
	}
	for name, broken := range map[string]func(scene) *browser{
		"missing":    func(s scene) *browser { return overwrite(s, s.loggedIn(), nil) },
		"unreadable": func(s scene) *browser { return overwrite(s, s.loggedIn(), unreadableValues[s.framework]) },
		"unreadable in another application's session": func(s scene) *browser {
			return overwrite(s, s.loggedInWithKey(neighbourKey), unreadableValues[s.framework])
		},
		"another user's": func(s scene) *browser {
			b, other := s.loggedIn(), s.newBrowser()
			other.open(loginPage("other-" + s.user)).Want(204)
			s.sojourn.Patch(b.token, s.storedLogin(other)).Want(200)
			return b
		},
	} {
		s.run(name, func(t *testing.T, s scene) {
			b := broken(s)
			s.whileLive(b).requireNoUser()
			b.open(loginPage(s.user)).Want(204)
			assert.Equal(t, s.user, b.me().User, "the user can log in again")
		})
	}
}

func otherApplicationsAttributesAreLeftAlone(t *testing.T, s scene) {
	// The number would change in a program that decoded it and wrote it back.
	foreign := harness.Attributes{"other:my_order": "9007199254740993", "my_bare": `{"a":null}`}
	b := s.visitor()
	for name, value := range foreign {
		s.sojourn.Patch(b.token, harness.Object{name: json.RawMessage(value)}).Want(200)
	}
	assert.Equal(t, seen{Attributes: theCart}, b.me())
	for _, p := range []page{
		setPage("my_bare", "1"), loginPage(s.user), postPage("/change-id"), timeoutPage("600"), loginPage(s.user),
		secondFactorPage(), removePage("my_bare"),
	} {
		if !s.lacks(p) {
			b.open(p).Want(204)
			assert.Subset(t, s.stored(b).Attributes, foreign, "after %s", p.path)
		}
	}
}
