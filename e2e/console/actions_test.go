//go:build signin

package console

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
	"github.com/sojourn-sessions/sojourn/e2e/harness/chromium"
)

func (s *suite) aDoubleClickActsOnce(t *testing.T) {
	// The balancer sends the two clicks to two replicas. It withholds the first answer, so that the page stays for the second click.
	replicas := []string{s.replica, s.main.url}
	var posts atomic.Int64
	answered := make(chan bool, 8)
	balancer := httptest.NewServer(&httputil.ReverseProxy{
		ErrorLog: log.New(io.Discard, "", 0),
		Rewrite: func(r *httputil.ProxyRequest) {
			if r.In.Method == http.MethodPost {
				posts.Add(1)
			}
			target, _ := url.Parse(replicas[posts.Load()%2])
			r.SetURL(target)
		},
		ModifyResponse: func(answer *http.Response) error {
			if answer.Request.Method == http.MethodPost && posts.Load()%2 == 1 {
				answered <- true
				<-answer.Request.Context().Done()
			}
			return nil
		},
	})
	t.Cleanup(balancer.Close)
	r := s.newRealm(t)
	b := s.enter(t, actor, r.url+"/locks")

	for _, hasScript := range []bool{true, false} {
		user := fmt.Sprint("script-", hasScript)
		first := r.login(user)
		b.allowScripts(hasScript)
		b.Visit(r.at(balancer.URL).actionURL("end-all", user))
		b.fill("#note", "once")
		at := chromium.Evaluate[struct{ X, Y float64 }](b.Tab, `(({x, y}) => ({X: x + 9, Y: y + 9}))(document.querySelector("#confirm button").getBoundingClientRect())`)
		b.Do(chromedp.MouseClickXY(at.X, at.Y))
		harness.Await(t, "the first click to be answered", func() bool { return len(answered) > 0 })
		<-answered
		again := r.login(user)
		require.Equal(t, http.StatusOK, b.Load(chromedp.MouseClickXY(at.X, at.Y)))

		assert.Contains(t, b.text("#outcome"), "Nothing more was done", "the user is signed in again")
		assert.True(t, !r.isLive(first) && r.isLive(again), "the second click spares a login that came between")
		assert.Equal(t, []string{"session.revoked, ann@example.com: once"}, r.deeds(user))
		assert.Equal(t, !hasScript, strings.Contains(b.text("main"), " UTC"), "without the script, times say their zone")
	}
	assert.EqualValues(t, 4, posts.Load())
}

func (s *suite) parallelRepeatsActOnce(t *testing.T) {
	r, m := s.newRealm(t), s.main.signIn(t, actor)
	consoles := []string{s.main.url, s.replica}
	const ended = "session.revoked, ann@example.com: once"
	for action, want := range map[string][]string{
		"end": {ended}, "end-all": {ended}, "lock": {ended, "user.locked, ann@example.com: once"},
		"unlock": {"user.unlocked, ann@example.com: once"}, "erase": {"session.revoked, ann@example.com: ", "user.erased, ann@example.com: once"},
	} {
		grant := r.login(action)
		if action == "unlock" {
			r.lock(action, "")
		}
		fields := m.open(r.sessionURL(action, grant)).filled("once")
		harness.Parallel(t, 4, 4, func(i int) {
			outcome := m.post(r.at(consoles[i%2]).sessionURL(action, grant), fields).want(http.StatusOK).text("#outcome")
			assert.Regexp(t, "^(The|All) ", outcome, "each click is told that %s was done", action)
		})
		assert.Equal(t, want, r.deeds(action), action)
	}
}

// requireRefused requires that a form changes nothing, and comes back with a warning and its note.
func (r realm) requireRefused(form page, user, warning string) page {
	r.t.Helper()
	const note = "a note that took a while"
	before := r.History(user)
	again := form.confirm(note).want(http.StatusConflict)
	assert.Contains(r.t, again.text("#confirm .notice"), warning)
	assert.Equal(r.t, note, again.text("#note"))
	require.Equal(r.t, before, r.History(user))
	return again
}

func (s *suite) staleTabsChangeNothing(t *testing.T) {
	r, ann, abe := s.newRealm(t), s.main.signIn(t, actor), s.main.signIn(t, otherActor)

	t.Log("a lock after another's unlock")
	stale := ann.open(r.actionURL("lock", "alice"))
	abe.open(r.actionURL("lock", "alice")).confirm("")
	abe.open(r.actionURL("unlock", "alice")).confirm("")
	again := r.requireRefused(stale, "alice", "since you opened this page")
	assert.False(t, r.isLocked("alice"))
	again.confirm("first").want(http.StatusOK)
	assert.True(t, r.isLocked("alice"))

	t.Log("an unlock after a newer lock")
	stale = ann.open(r.actionURL("unlock", "alice"))
	r.unlock("alice")
	assert.Contains(t, stale.confirm("").text("#outcome"), "no longer locked")
	r.lock("alice", "fraud")
	assert.Contains(t, r.requireRefused(stale, "alice", "since you opened this page").text("#confirm blockquote"), "fraud")
	assert.True(t, r.isLocked("alice"))

	t.Log("a new login holds up an end-all or an erasure once, and a lock never")
	for _, action := range []string{"end-all", "erase"} {
		r.login(action)
		stale = ann.open(r.actionURL(action, action))
		r.login(action)
		again = r.requireRefused(stale, action, "signed in again")
		r.login(action)
		again.confirm("").want(http.StatusOK)
		assert.Empty(t, r.Sessions(action))
	}
	stale = ann.open(r.actionURL("lock", "intruder"))
	r.login("intruder")
	stale.confirm("").want(http.StatusOK)
	assert.True(t, r.isLocked("intruder"))

	t.Log("a session that has ended")
	gone, kept := r.login("bob"), r.login("bob")
	stale = ann.open(r.sessionURL("end", gone))
	r.Logout(gone.Token)
	assert.Contains(t, stale.confirm("").text("#outcome"), "had already ended")

	t.Log("a page that has been open for long")
	old := ann.open(r.actionURL("end-all", "bob"))
	fields := old.filled("")
	fields.Set("shown-at", fmt.Sprint(time.Now().Add(-time.Hour).UnixMilli()))
	assert.Contains(t, ann.post(old.URL, fields).want(http.StatusConflict).text("#confirm .notice"), "open for a long time")

	t.Log("another member of staff has signed in since")
	for _, action := range []string{"end-all", "end"} {
		stale = ann.open(r.sessionURL(action, kept))
		stale.by = abe
		again = r.requireRefused(stale, "bob", "earlier sign-in")
	}
	again.confirm("mine now").want(http.StatusOK)
	assert.Equal(t, []string{"session.revoked, abe@example.com: mine now"}, r.deeds("bob"))
}

func (s *suite) aRefusedFormKeepsItsNote(t *testing.T) {
	r, m := s.newRealm(t), s.main.signIn(t, actor)
	tooLong := strings.Repeat("é", 1025)
	r.login("alice")
	again := m.open(r.actionURL("end-all", "alice")).confirm(tooLong).want(http.StatusUnprocessableEntity)
	assert.Contains(t, again.text("#confirm .notice"), "longer than 1024")
	assert.Equal(t, tooLong, again.text("#note"))

	t.Log("a warning about the note stands for no other warning")
	r.login("alice")
	r.requireRefused(again, "alice", "signed in again")
	stale := m.open(r.actionURL("lock", "alice"))
	r.lock("alice", "")
	r.unlock("alice")
	again = stale.confirm(tooLong).want(http.StatusConflict)
	assert.Contains(t, again.text("#confirm .notice"), "since you opened this page")

	fields := again.filled("")
	fields.Set("duration", "1ns")
	m.post(again.URL, fields).want(http.StatusUnprocessableEntity)
	again.confirm(strings.Repeat("x", 70_000)).want(http.StatusBadRequest)
	assert.Empty(t, r.deeds("alice"))

	longest := strings.Repeat("😀", 1024)
	again.confirm(longest).want(http.StatusOK)
	assert.Equal(t, []string{"user.locked, ann@example.com: " + longest}, r.deeds("alice"))
}

func (s *suite) aLinkCannotClaimAnOutcome(t *testing.T) {
	r, m := s.newRealm(t), s.main.signIn(t, actor)
	r.login("alice")
	erased := m.open(r.actionURL("erase", "alice")).confirm("").want(http.StatusOK)
	assert.Contains(t, erased.text("#outcome"), "was erased")
	address, err := url.Parse(erased.URL)
	require.NoError(t, err)
	for _, done := range []string{"erase", address.Query().Get("done")} {
		assert.Empty(t, m.open(r.userURL("bob")+"&done="+done).want(http.StatusOK).text("#outcome"))
	}
}
