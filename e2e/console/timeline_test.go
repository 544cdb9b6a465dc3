//go:build signin

package console

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
)

func (s *suite) onlyAUsersOwnSignInIsALogin(t *testing.T) {
	r, m := s.newRealm(t), s.main.signIn(t, looker)
	send := func(operation string, item object) (visit string) {
		item["namespace"] = "shop"
		answer := r.Post("/v1/browser/"+operation, object{"items": []object{item}})
		visit = harness.Decode[struct{ Results []struct{ Visit string } }](answer, http.StatusOK).Results[0].Visit
		require.NotEmpty(t, visit, "%s", answer.Body)
		return visit
	}
	for i := range 10 { // whether an import's two steps share a millisecond must not matter
		r.Import(object{"userId": "moved", "token": fmt.Sprint("a-token-of-the-earlier-store-", i)}).Granted()
	}
	r.Login(object{"userId": "promoted", "replaces": r.Login(object{"userId": "promoted"}).Token, "requireReplaced": true})
	r.Login(object{"userId": "remembered", "authenticatedAt": time.Now().Add(-time.Hour)})
	visit := send("read", object{"cookies": []string{}})
	for _, item := range []object{{"intent": "login", "userId": "boss"}, {"intent": "renew"}, {"intent": "renew", "userId": "customer"}} {
		item["visit"], item["nonce"] = visit, rand.Text()
		visit = send("commit", item)
	}
	r.Put("/v1/users/boss/lock?note=about+the+boss", object{}).Want(http.StatusOK)
	r.Logout(r.login("last").Token)

	sentences := func(user string) []string {
		return slices.Compact(m.open(r.userURL(user)).texts("#timeline .sentence"))
	}
	assert.Equal(t, []string{"A session was carried over from the application's earlier store."}, sentences("moved"))
	assert.Equal(t, "Stayed signed in, under a new session id.", sentences("promoted")[0])
	assert.Equal(t, []string{"Signed in automatically, because an earlier sign-in was remembered."}, sentences("remembered"))
	assert.Equal(t, []string{"boss stopped acting as this user (locked).", "boss is acting as this user."}, sentences("customer"))
	assert.NotContains(t, m.open(r.userURL("customer")).Body, "about the boss")
	// A console that starts now counts only once it has read the whole log.
	overview := r.at(s.main.startReplica(t)).url
	harness.Await(t, "the console to catch up", func() bool { return len(m.open(overview).texts("#health .notice")) == 0 })
	assert.Equal(t, "4 1", m.open(overview).text("#charts .total"))
}

func (s *suite) everyActionLeavesARecordOrSaysWhyNot(t *testing.T) {
	r, m := s.newRealm(t), s.main.signIn(t, actor)
	r.Logout(r.login("alice").Token)
	form := m.open(r.actionURL("end-all", "alice"))
	assert.Empty(t, form.find("#stranger"))
	assert.Contains(t, form.confirm("stolen laptop").text("#timeline"), "remember-me cookies were revoked by ann@example.com")
	assert.Equal(t, []string{"user.revoked, ann@example.com: stolen laptop"}, r.deeds("alice"))

	r.lock("alice", "for good")
	form = m.open(r.actionURL("lock", "alice"))
	fields := form.filled("a shorter one")
	fields.Set("duration", "15m0s")
	refused := m.post(form.URL, fields).want(http.StatusUnprocessableEntity)
	assert.Contains(t, refused.text("#confirm .bad"), "already locked for longer")
	assert.Contains(t, refused.Body, "a shorter one")

	for _, action := range []string{"lock", "erase"} { // the first must not make the id look right
		form = m.open(r.actionURL(action, "alice@example.com"))
		assert.Contains(t, form.text("#stranger"), "Is this the right id?")
		assert.Contains(t, form.confirm("").text("#outcome"), "this id had no session")
	}
}

func (s *suite) aBuriedSessionIsShown(t *testing.T) {
	r, m := s.newRealm(t), s.main.signIn(t, looker)
	sought := r.login("alice")
	r.Logout(sought.Token)
	for range 60 {
		r.login("alice")
	}
	found := m.search(r, sought.Session.ID+".").want(http.StatusOK)
	assert.Equal(t, "Signed out.", found.texts("#timeline .sentence")[0])
	assert.NotContains(t, m.open(r.userURL("bob")+"&session="+sought.Session.ID).Body, "Signed out.")
}

func (s *suite) aLateTimeoutKeepsItsTime(t *testing.T) {
	store := harness.NewStore(t, s.main.store.Redis)
	site := s.newSite(t, store, store.API())
	r, m := site.defaultRealm(t), site.signIn(t, looker)
	grant := r.Login(object{"userId": "alice", "idleTimeoutSeconds": 1})
	m.await(r.userURL("alice"), "#timeline .notice", "The janitor is behind or not running")

	store.Janitor()
	shown := m.await(r.userURL("alice"), "#timeline .sentence", "Timed out")
	assert.Equal(t, grant.Session.ExpiresAt.UTC().Format(time.RFC3339), attribute(shown.find("#timeline time")[0], "datetime"))
}

func (s *suite) lostDataIsReported(t *testing.T) {
	redis := redistest.Start(t, redistest.Options{})
	store := harness.NewStore(t, redis)
	site := s.newSite(t, store, store.API())
	r, m := site.defaultRealm(t), site.signIn(t, looker)
	r.Logout(r.login("alice").Token)
	m.await(r.url, "#recent", "alice")

	redis.Client.FlushAll(t.Context())
	harness.Await(t, "the store to be back", func() bool { return r.Create(object{"userId": "bob"}).Status == http.StatusCreated })
	shown := site.signIn(t, looker).await(r.url, "#health", "Redis lost data")
	assert.NotContains(t, shown.text("main"), "alice")
}
