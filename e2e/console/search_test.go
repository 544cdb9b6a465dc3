//go:build signin

package console

import (
	"crypto/rand"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
)

func (s *suite) aPastedTokenGoesNowhere(t *testing.T) {
	r, other, m := s.newRealm(t), s.newRealm(t), s.main.signIn(t, actor)
	imported := func(r realm, user string) string {
		token := rand.Text() + "=="
		r.Import(object{"token": token, "userId": user}).Want(http.StatusCreated)
		return token
	}
	live, dead, foreign, deadForeign := r.login("alice").Token, r.login("bob").Token, imported(r, "carol"), imported(r, "dave")
	r.Logout(dead)
	r.Logout(deadForeign)
	unknown := "sjn_" + rand.Text()[:14] + rand.Text()[:22]

	for token, user := range map[string]string{
		live: "alice", live[:len(live)-3]: "alice", dead: "bob", foreign: "carol", deadForeign: "dave",
		unknown: "", rand.Text(): "", other.login("erin").Token: "", imported(other, "frank"): "", live[len("sjn_"):]: "",
	} {
		tail := strings.TrimRight(token, "=")
		tail = tail[len(tail)-12:]
		for _, pasted := range []string{
			token, " \"" + token + "\"\n", "Session-Token: " + token, "SID=" + token,
			"Cookie: theme=dark; who=a@example.com; SID=" + token + "; other=" + unknown,
		} {
			p := m.search(r, pasted).want(http.StatusOK)
			assert.NotContains(t, strings.Join(p.Visited, " ")+p.Body, tail, pasted)
			if user == "" {
				assert.Equal(t, "Nothing found", p.text("h1"), pasted)
			} else if assert.Equal(t, user, p.text("h1"), pasted) {
				assert.Contains(t, p.text("#outcome"), "You searched for a token")
			}
		}
		assert.NotContains(t, s.main.console.Log(), tail)
	}
	assert.NotContains(t, m.post(r.url+"/search", url.Values{"q": {live}, "open": {"1"}}).URL, live[20:])

	b := s.enter(t, actor, r.url+"/locks")
	b.search(live)
	assert.Contains(t, b.text("#devices .sought"), "Firefox on Linux")
	assert.NotContains(t, strings.Join(b.requested(), " ")+b.source(), live[20:])

	t.Log("an unknown id that looks like a token is not repeated either, so its page opens only if it is entered again")
	const uuid = "0b9f6c1e-5d0a-4c57-9a43-7f1d2e3c4b5a"
	b.search(uuid)
	assert.NotContains(t, b.source(), uuid)
	b.fill("#result [name=q]", uuid)
	b.Follow("#result button")
	assert.Equal(t, uuid, b.text("h1"))
}

func (s *suite) similarIDsAreOnlyHints(t *testing.T) {
	r, m := s.newRealm(t), s.main.signIn(t, actor)
	const user, long = "McCoy@example.com", "0B9F6C1E-5D0A-4C57-9A43-7F1D2E3C4B5B"
	for _, id := range []string{user, long, "Zoë"} {
		r.login(id)
	}
	harness.Await(t, "the console to read the log", func() bool { return m.open(r.url).text("#charts .total") == "3 0" })
	for typed, want := range map[string]string{
		" " + user + " ":            user + " without the spaces",
		"Mc\u200bCoy" + user[5:]:    user + " without the stray characters",
		strings.ToLower(user):       user + " with other capitals",
		" " + strings.ToUpper(user): user + " with other capitals",
		strings.ToLower(long):       long + " with other capitals",
		"Zoe\u0308":                 "Zoë without the stray characters",
	} {
		p := m.search(r, typed).want(http.StatusOK)
		assert.Equal(t, "Nothing found", p.text("h1"), "%q", typed)
		assert.Equal(t, []string{want}, p.texts(".hints li"), "%q", typed)
	}
	assert.Equal(t, long, m.search(r, long).text("h1"))
	assert.Equal(t, "nobody@example.com", m.search(r, "nobody@example.com").text("#result .typed"))
	assert.Equal(t, r.url, m.search(r, "  ").URL)

	t.Log("an address or an action takes the id exactly")
	m.open(r.userURL(user + " ")).want(http.StatusBadRequest)
	lower := strings.ToLower(user)
	opened := m.post(r.url+"/search", url.Values{"q": {lower}, "open": {"1"}})
	require.Equal(t, lower, opened.text("h1"))
	assert.Contains(t, opened.text("#devices"), "Not signed in anywhere")
	assert.Empty(t, opened.texts("#timeline li"))
	m.open(r.actionURL("lock", lower)).confirm("").want(http.StatusOK)
	assert.Len(t, r.Sessions(user), 1)
	assert.Equal(t, lower, m.search(r, lower).text("h1"))
	assert.Equal(t, user, m.search(r, user).text("h1"))
}

func (s *suite) sessionIDsAreFound(t *testing.T) {
	r, m := s.newRealm(t), s.main.signIn(t, looker)
	live, ended, visitor := r.login("alice"), r.login("alice"), r.Login(object{})
	r.Logout(ended.Token)

	assert.Contains(t, m.search(r, live.Session.ID).text("#devices .sought"), live.Session.ID)
	p := m.search(r, " "+ended.Session.ID)
	assert.Equal(t, "alice", p.text("h1"))
	assert.Equal(t, []string{"Signed out.", "Signed in with password and one-time code."}, p.texts("#timeline .sought .sentence"))
	assert.Equal(t, "A visit began, with nobody signed in.", m.search(r, visitor.Session.ID).text("#result .sentence"))
	assert.Equal(t, "Nothing found", m.search(r, "00000000000000").text("h1"))
}

func (s *suite) anIDThatLooksLikeATokenHidesNobody(t *testing.T) {
	r, m := s.newRealm(t), s.main.signIn(t, looker)
	const user = "sjn_AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA"
	r.login(user)
	harness.Await(t, "the user's page", func() bool { return m.search(r, user).text("#devices h3") == "Firefox on Linux" })
}
