//go:build signin

package console

import (
	"fmt"
	"html"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
	"github.com/sojourn-sessions/sojourn/e2e/provider"
)

var actions = []string{"end", "end-all", "lock", "unlock", "erase"}

func (s *suite) rolesInABrowser(t *testing.T) {
	r := s.newRealm(t)
	r.login("alice")
	r.lock("bob", "fraud")

	b := s.enter(t, looker, r.userURL("alice"))
	assert.Equal(t, "lou@example.com Read only", b.text(".staff summary"))
	assert.Equal(t, "Firefox on Linux", b.text("#devices h3"))
	assert.Empty(t, b.Texts("main :is(form, button, .button)"))
	assert.NotContains(t, b.source(), secret)
	b.search("bob")
	assert.Contains(t, b.text("#lock"), "fraud")
	assert.Empty(t, b.Texts("main :is(form, button, .button)"))
	assert.Equal(t, http.StatusForbidden, b.Visit(r.actionURL("unlock", "bob")))
	assert.Equal(t, "You may only look", b.text("h1"))

	b, status := s.newTab(t, outsider, r.userURL("alice"))
	assert.Equal(t, http.StatusForbidden, status)
	assert.NotContains(t, b.source(), "Firefox")
}

func (s *suite) handMadeRequestsAreRefused(t *testing.T) {
	r, ann, lou := s.newRealm(t), s.main.signIn(t, actor), s.main.signIn(t, looker)
	grant, other := r.login("alice"), r.login("carol")
	r.lock("bob", "")
	nobody, nat := member{provider.NewBrowser(""), t}, member{provider.NewBrowser(outsider), t}
	nat.open(r.url).want(http.StatusForbidden)
	assert.Contains(t, nobody.open(r.userURL("alice")).URL, s.provider.Issuer)

	// A form's sign-in is the id of the member's session, which their own token shows.
	address, _ := url.Parse(s.main.url)
	lousSignIn := ""
	for _, cookie := range lou.Jar.Cookies(address) {
		if match := harness.TokenPattern.FindString(cookie.Value); match != "" {
			lousSignIn = match[len("sjn_"):][:14]
		}
	}
	require.NotEmpty(t, lousSignIn)
	for _, action := range append(actions, "values") {
		target, form := r.sessionURL(action, grant), r.actionURL("lock", "alice")
		if action == "unlock" {
			target, form = r.actionURL(action, "bob"), r.actionURL(action, "bob")
		}
		fields := ann.open(form).filled("by hand")
		assert.NotContains(t, nobody.post(target, fields).want(http.StatusUnauthorized).Body, secret)
		nat.post(target, fields).want(http.StatusUnauthorized) // someone in neither group gets no session
		fields.Set("sign-in", lousSignIn)
		refusal := lou.post(target, fields).want(http.StatusForbidden)
		assert.Equal(t, "You may only look", refusal.text("h1"), action)
		assert.NotContains(t, refusal.Body, secret)
	}

	t.Log("no link shows values or acts, and a session must be the user's")
	fields := ann.open(r.sessionURL("end", grant)).filled("by hand")
	ann.open(r.sessionURL("values", grant) + "&" + fields.Encode()).want(http.StatusNotFound)
	ann.open(r.sessionURL("end", grant) + "&" + fields.Encode()).want(http.StatusOK)
	ann.post(r.sessionURL("values", grant), nil).want(http.StatusForbidden)
	ann.post(r.sessionURL("nothing", grant), fields).want(http.StatusNotFound)
	ann.post(r.actionURL("values", "alice")+"&session="+other.Session.ID, fields).want(http.StatusNotFound)
	assert.Contains(t, ann.post(r.actionURL("end", "alice")+"&session="+other.Session.ID, fields).text("#outcome"), "Nothing was done")
	assert.True(t, r.isLive(grant) && r.isLive(other) && r.isLocked("bob"))
	assert.Empty(t, append(r.deeds("alice"), r.deeds("bob")...))

	shown := ann.post(r.sessionURL("values", grant), fields).want(http.StatusOK)
	assert.Contains(t, shown.Body, secret)
	assert.Equal(t, "no-store", shown.Header.Get("Cache-Control"))
	assert.Regexp(t, "^default-src 'none';.* frame-ancestors 'none'", shown.Header.Get("Content-Security-Policy"))
	assert.NotContains(t, shown.Header.Get("Content-Security-Policy"), "unsafe")
}

func (s *suite) anotherSiteChangesNothing(t *testing.T) {
	r := s.newRealm(t)
	grant := r.login("alice")
	target := r.actionURL("end-all", "alice")
	b := s.enter(t, actor, target)

	// The other site even knows the form's hidden fields. On 127.0.0.1 it is the same site, so its form carries the cookie.
	source := b.source()
	fields := source[strings.Index(source, `<input type="hidden" name="sign-in"`):strings.LastIndex(source, "</form>")]
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `<!doctype html><link rel="icon" href="data:,"><form method="post" action="%s">%s</form>`, html.EscapeString(target), fields)
	}))
	t.Cleanup(other.Close)
	b.Visit(other.URL)
	assert.Equal(t, http.StatusForbidden, b.Follow("button"))
	assert.Contains(t, b.text("main"), "came from another site")
	b.Visit(strings.Replace(other.URL, "127.0.0.1", "elsewhere.test", 1))
	assert.Equal(t, http.StatusUnauthorized, b.Follow("button"))

	t.Log("a browser that sends only Origin")
	m := s.main.signIn(t, actor)
	form := m.open(target)
	m.Header = http.Header{"Sec-Fetch-Site": nil, "Origin": {other.URL}}
	form.confirm("").want(http.StatusForbidden)
	m.search(r, "alice").want(http.StatusForbidden)
	assert.True(t, r.isLive(grant))
	m.Header = http.Header{"Sec-Fetch-Site": nil}
	form.confirm("").want(http.StatusOK)
	assert.False(t, r.isLive(grant))
}

func (s *suite) realmsInABrowser(t *testing.T) {
	first, second := s.newRealm(t), s.newRealm(t)
	kept := first.login("alice")
	ended := second.Login(object{"userId": "alice", "client": object{"userAgent": iPhone}})
	s.main.signIn(t, looker).await(first.url, ".realms ul", second.name)
	b := s.enter(t, actor, first.userURL("alice"))
	assert.Equal(t, []string{"Firefox on Linux"}, b.Texts("#devices h3"))

	b.Do(chromedp.Click(chromedp.CSS(".realms summary")))
	assert.NotContains(t, b.Texts(".realms a"), staffRealm)
	b.click(second.name)
	b.search("alice")
	assert.Equal(t, []string{"Safari on iOS"}, b.Texts("#devices h3"))
	b.click("Lock")
	assert.Contains(t, b.text("#confirm"), "Realm "+second.name)
	b.confirm("only here")
	assert.True(t, second.isLocked("alice") && !second.isLive(ended))
	assert.True(t, !first.isLocked("alice") && first.isLive(kept))
}

func (s *suite) nothingCrossesARealm(t *testing.T) {
	first, second, m := s.newRealm(t), s.newRealm(t), s.main.signIn(t, actor)
	kept := first.login("twin")
	first.Subscribe("of-the-first")
	first.login("only-first")
	first.lock("only-first", "")
	for _, action := range []string{"end-all", "lock", "unlock", "erase"} {
		m.open(second.actionURL(action, "twin")).confirm("").want(http.StatusOK)
	}
	fields := m.open(first.sessionURL("end", kept)).filled("")
	assert.Contains(t, m.post(second.sessionURL("end", kept), fields).text("#outcome"), "Nothing was done")
	m.post(second.sessionURL("values", kept), fields).want(http.StatusNotFound)
	assert.True(t, first.isLive(kept))
	assert.Equal(t, []string{"Signed in with password and one-time code."}, m.open(first.userURL("twin")).texts("#timeline .sentence"))

	m.await(first.url, "#recent", "only-first")
	for _, address := range []string{second.url, second.url + "/locks", second.url + "/subscriptions", second.userURL("twin")} {
		assert.NotRegexp(t, "only-first|of-the-first|Firefox|"+kept.Session.ID, m.open(address).want(http.StatusOK).Body, address)
	}
	assert.Equal(t, "0 0", m.open(second.url).text("#charts .total"))
	assert.Equal(t, "Nothing found", m.search(second, kept.Session.ID).text("h1"))

	t.Log("the staff's realm is hidden")
	staff := realm{url: s.main.url + "/realms/" + staffRealm}
	m.open(staff.userURL(actor)).want(http.StatusNotFound)
	m.post(staff.actionURL("lock", otherActor), fields).want(http.StatusNotFound)
	assert.Empty(t, m.search(first, actor).texts(".hints li"))
	assert.Empty(t, m.search(first, fields.Get("sign-in")).texts(".hints li"))

	t.Log("--realm hides the others")
	narrow := s.main.startReplica(t, "--realm="+second.name)
	home := m.open(narrow).want(http.StatusOK)
	assert.Equal(t, second.at(narrow).url, home.URL)
	assert.Equal(t, []string{second.name}, home.texts(".realms a"))
	m.open(first.at(narrow).userURL("twin")).want(http.StatusNotFound)
	m.open(narrow + "/realms/default").want(http.StatusNotFound)
	m.post(first.at(narrow).sessionURL("end", kept), fields).want(http.StatusNotFound)
	assert.Empty(t, m.search(second.at(narrow), "only-first").texts(".hints li"))
	assert.True(t, first.isLive(kept))

	both := s.main.startReplica(t, "--realm="+second.name, "--realm="+first.name)
	assert.Equal(t, []string{"only-first in the realm " + first.name}, m.search(second.at(both), "only-first").texts(".hints li"))
}

func (s *suite) pollingKeepsNoSessionAlive(t *testing.T) {
	store := harness.NewStore(t, s.main.store.Redis)
	api := store.API()
	const idle = 10 * time.Second // long enough for several polls
	api.Put("/v1/policies/staff", object{"idleTimeoutSeconds": idle.Seconds()}).Want(http.StatusOK)
	r := s.newSite(t, store, api, "--policy=staff", "--cookie-refresh=1s").defaultRealm(t)

	b := s.enter(t, looker, r.url)
	b.await("#not-current", "You are no longer signed in")
	assert.False(t, b.isVisible("#charts"))
	assert.Equal(t, r.url, b.address())
}

func (s *suite) aDemotionTakesEffect(t *testing.T) {
	const name = "demoted"
	s.provider.SetClaims(name, provider.Claims{"groups": []string{"leads"}})
	store := harness.NewStore(t, s.main.store.Redis)
	site := s.newSite(t, store, store.API(), "--cookie-refresh=200ms")
	r, m := site.defaultRealm(t), site.signIn(t, name)
	grant := r.login("alice")
	form := m.open(r.actionURL("lock", "alice")).want(http.StatusOK)

	s.provider.SetClaims(name, provider.Claims{"groups": []string{"support"}})
	m.await(r.url+"/locks", ".staff", "Read only")
	form.confirm("").want(http.StatusForbidden)
	assert.True(t, r.isLive(grant))
}
