//go:build signin

package console

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
)

func (s *suite) theStoreIsDown(t *testing.T) {
	redis := redistest.Start(t, redistest.Options{Config: []string{"appendonly yes", "appendfsync always"}})
	store := harness.NewStore(t, redis)
	site := s.newSite(t, store, store.API())
	r, m := site.defaultRealm(t), site.signIn(t, actor)
	// A staff session needs the store too, so there the sign-in reports the outage. Only this console has to do so itself.
	dev := r.at(startDev(t, store).URL("console"))
	r.Logout(r.login("bob").Token)
	grant := r.login("alice")
	form := m.open(r.actionURL("lock", "alice"))
	b := s.enter(t, looker, r.url+"?period=1h")
	b.await("#recent", "bob")

	redis.Nodes()[0].Kill()
	b.await("#not-current", "The session store or the console is unavailable")
	assert.False(t, b.isVisible("#charts") || b.isVisible("#recent") || b.isVisible("#health"))
	var requests []func() page
	for _, r := range []realm{r, dev} {
		for _, address := range []string{r.url, r.url + "/locks", r.url + "/policies", r.url + "/subscriptions", r.userURL("alice"), r.sessionURL("end", grant)} {
			requests = append(requests, func() page { return m.open(address) })
		}
		requests = append(requests, func() page { return m.search(r, "alice") }, func() page { return m.search(r, grant.Token) })
	}
	requests = append(requests, func() page { return form.confirm("during the outage") })
	harness.Parallel(t, len(requests), len(requests), func(i int) {
		p := requests[i]().want(http.StatusServiceUnavailable)
		assert.Regexp(t, "session store (is unavailable|cannot be reached)", p.text("main"), p.URL)
		assert.NotRegexp(t, "bob|Firefox", p.Body, p.URL)
	})

	redis.Nodes()[0].Restart(t)
	harness.Await(t, "the figures to come back", func() bool { return b.isVisible("#charts") })
	assert.False(t, b.isVisible("#not-current"))
	harness.Await(t, "the form to work when it is sent again", func() bool { return form.confirm("after it").Status == http.StatusOK })
	b.await("#recent", "alice")
	assert.Equal(t, "2 2", b.text("#charts .total"), "nothing is counted twice")
}

func (s *suite) aShardIsDown(t *testing.T) {
	cluster := redistest.Start(t, redistest.Options{Topology: redistest.Cluster, Config: []string{"cluster-require-full-coverage no"}})
	store := harness.NewStore(t, cluster)
	site := s.newSite(t, store, store.API())
	r, m := site.defaultRealm(t), site.signIn(t, actor)
	nodeOf := func(pattern string) *redistest.Node {
		keys := store.Keys(pattern)
		require.NotEmpty(t, keys, pattern)
		return cluster.Owner(t, cluster.Slot(t, keys[0]))
	}
	needed := []*redistest.Node{nodeOf("meta"), nodeOf("u:*" + actor)}
	victim := slices.DeleteFunc(cluster.Primaries(t), func(node *redistest.Node) bool { return slices.Contains(needed, node) })[0]
	var cutOff, served []string
	for i := 0; len(cutOff) == 0 || len(served) < 12; i++ {
		user := fmt.Sprint("a-customer-with-a-long-id-", i)
		r.login(user)
		if nodeOf("u:"+user) == victim {
			cutOff = append(cutOff, user)
		} else {
			served = append(served, user)
		}
	}

	victim.Kill()
	requests := []func(){
		func() {
			assert.Regexp(t, `Part of the store is not answering ?\d+ of 16 partitions`, m.open(r.url).want(http.StatusOK).text("#health"))
		},
		func() { m.open(r.userURL(cutOff[0])).want(http.StatusServiceUnavailable) },
		func() { m.search(r, cutOff[0]).want(http.StatusServiceUnavailable) },
		func() { m.open(r.url + "/locks").want(http.StatusServiceUnavailable) },
	}
	for _, user := range served {
		requests = append(requests, func() {
			assert.Equal(t, "Firefox on Linux", m.search(r, user).want(http.StatusOK).text("#devices h3"))
			assert.Contains(t, m.open(r.actionURL("lock", user)).confirm("").want(http.StatusOK).text("#outcome"), "was locked")
		})
	}
	harness.Parallel(t, len(requests), len(requests), func(i int) { requests[i]() })
}

func (s *suite) troublesAreNamed(t *testing.T) {
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) }))
	t.Cleanup(receiver.Close)
	store := harness.NewStore(t, s.main.store.Redis)
	site := s.newSite(t, store, store.API())
	r, m := site.defaultRealm(t), site.signIn(t, looker)
	assert.Equal(t, []string{"No janitor is running"}, m.open(r.url).texts("#health .bad h2"))

	key := harness.File(t, "whsec_"+base64.StdEncoding.EncodeToString([]byte(strings.Repeat("k", 32))))
	store.Janitor("--webhooks-file=" + harness.File(t, fmt.Sprintf("- {name: stock, url: %q, secretFile: %q}", receiver.URL+"/private-path", key)))
	m.await(r.url+"/subscriptions", "#subscriptions", "stock")
	m.await(r.url, "#health", "are working")
	r.Subscribe("audit")
	r.login("alice")
	overview := m.await(r.url, "#health", "Its address is failing")
	assert.Equal(t, []string{"The subscriber stock is in trouble"}, overview.texts("#health .bad h2"))
	assert.NotContains(t, m.await(r.url+"/subscriptions", "#subscriptions", "Its address is failing").Body, "private-path")

	store.API("--log-retention=1s")
	m.await(r.url, "#health", "The subscriber audit is in trouble")
	assert.Equal(t, "audit Pulled All 0 1 The log dropped 1 event before it read them.", m.open(r.url + "/subscriptions").texts("#subscriptions tbody tr")[0])
	assert.Contains(t, m.post(r.url+"/search", url.Values{"q": {"alice"}}).text("#timeline"), "No events")
}
