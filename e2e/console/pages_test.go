//go:build signin

package console

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
	"github.com/sojourn-sessions/sojourn/e2e/harness/chromium"
)

func (s *suite) theOverviewIsLive(t *testing.T) {
	r := s.newRealm(t)
	b := s.enter(t, looker, r.url)
	assert.Contains(t, b.text("#health"), "are working")
	r.Subscribe("audit")
	assert.Equal(t, []string{"0", "0"}, b.Texts("#charts .total"))
	assert.Contains(t, b.text("#recent"), "No session has ended lately")
	chromium.Evaluate[bool](b.Tab, "window.isFirstLoad = true")

	for _, want := range []string{`"Paused"`, `"Live"`} {
		b.Do(chromedp.Click(chromedp.CSS("#pause")))
		assert.Equal(t, want, chromium.Evaluate[string](b.Tab, `getComputedStyle(document.querySelector(".live"), "::after").content`))
	}

	r.Login(object{}) // a visitor is no login
	r.login("carol")
	r.Logout(r.login("alice").Token)
	r.login("bob")
	r.lock("bob", "fraud")
	harness.Await(t, "the charts to count them", func() bool { return b.text("#charts .total") == "3 2" })
	assert.Equal(t, []string{"Signed out 1", "Locked 1"}, b.Texts("#charts .legend li"))
	assert.True(t, b.isVisible("#charts rect.series-login") && b.isVisible("#charts rect.series-locked"))
	assert.ElementsMatch(t, []string{"alice", "bob"}, b.Texts("#recent tbody th"))
	assert.Contains(t, b.text("#recent"), "alice Signed out. Firefox on Linux")
	assert.True(t, chromium.Evaluate[bool](b.Tab, "window.isFirstLoad === true"), "the page was not loaded again")
	b.Screenshot("console-overview")

	b.click("24 hours")
	assert.Equal(t, "3 2", b.text("#charts .total"))
	b.click("bob")
	assert.Contains(t, b.text("#timeline .sought"), "Session ended with a lock set by shop")
	b.click("Locks")
	assert.Regexp(t, "^bob fraud .* Someone unlocks$", b.text("#locks tbody tr"))
	b.click("Policies")
	assert.Contains(t, b.text("#policies"), "default 30 minutes 12 hours 1000, then the oldest ends")
	b.click("Subscriptions")
	assert.Contains(t, b.text("#subscriptions tbody tr"), "audit Pulled All 7 0")
	r.Drain("audit")
	b.click("Subscriptions")
	assert.Equal(t, "audit Pulled All 0 0 Keeping up", b.text("#subscriptions tbody tr"))
	assert.Empty(t, b.Texts("main form"), "they are only to read")
}

func (s *suite) aUsersPageAndEachAction(t *testing.T) {
	r := s.newRealm(t)
	laptop := r.login("alice")
	phone := r.Login(object{"userId": "alice", "client": object{"userAgent": iPhone}})
	b := s.enter(t, actor, r.url)
	b.search("alice")
	assert.Equal(t, []string{"Safari on iOS", "Firefox on Linux"}, b.Texts("#devices h3"))
	assert.Regexp(t, `Last used .* Address 203\.0\.113\.7 .* Method password and one-time code`, b.text("#devices li:last-child"))
	b.Screenshot("console-user")

	t.Log("values show only on request, and that is logged")
	b.Do(chromedp.Click(chromedp.CSS("#devices summary")))
	assert.Equal(t, "card", b.text("#devices .names"))
	assert.NotContains(t, b.source(), secret)
	b.click("Show values")
	assert.Equal(t, `"`+secret+`"`, b.text("#values pre"))
	harness.Await(t, "the log to say who looked", func() bool {
		return strings.Contains(s.main.console.Log(), `"operator":"ann@example.com","realm":"`+r.name+`","session":"`+laptop.Session.ID)
	})
	assert.NotContains(t, s.main.console.Log(), secret)
	b.click("Back to the user")

	b.click("End session")
	assert.Contains(t, b.text("#confirm"), "Safari on iOS")
	b.click("Cancel")
	require.True(t, r.isLive(phone))
	b.click("End session")
	assert.Equal(t, "The session was ended.", b.confirm("lost phone"))
	assert.Equal(t, r.userURL("alice"), b.address(), "a reload does not say it again")
	assert.True(t, r.isLive(laptop) && !r.isLive(phone))
	assert.Contains(t, b.text("#timeline li:first-child"), "Session ended by ann@example.com in the console. lost phone Safari on iOS")

	b.click("End all sessions")
	assert.Equal(t, "All sessions were ended.", b.confirm("new password"))
	assert.False(t, r.isLive(laptop))
	assert.Contains(t, b.text("#devices"), "Not signed in anywhere")

	r.login("alice")
	b.click("Lock")
	b.fill("#duration", "1h0m0s")
	assert.Contains(t, b.confirm("fraud"), "The user was locked")
	assert.Regexp(t, "^Locked until .* fraud", b.text("#lock"))
	lock := r.Locks()[0]
	assert.Equal(t, time.Hour, lock.ExpiresAt.Sub(lock.LockedAt))
	r.Create(object{"userId": "alice"}).WantProblem(http.StatusForbidden, "user_locked")

	b.click("Unlock")
	assert.Contains(t, b.confirm("cleared"), "The user was unlocked")
	last := r.login("alice")
	assert.Equal(t, []string{
		"session.revoked, ann@example.com: lost phone", "session.revoked, ann@example.com: new password",
		"session.revoked, ann@example.com: fraud", "user.locked, ann@example.com: fraud", "user.unlocked, ann@example.com: cleared",
	}, r.deeds("alice"))

	b.click("Erase")
	assert.Contains(t, b.text("#confirm"), "This cannot be undone.")
	assert.Contains(t, b.confirm("request 17"), "The user was erased")
	assert.False(t, r.isLive(last))
	assert.Contains(t, r.deeds("alice"), "user.erased, ann@example.com: request 17")
	assert.Contains(t, b.text("#timeline li:first-child"), "Personal data erased by ann@example.com in the console. request 17")
	assert.NotRegexp(t, `203\.0\.113|Firefox|Safari|lost phone|fraud`, b.source())
	assert.Contains(t, b.text("#timeline li:last-child"), "Signed in with password and one-time code. Details erased")
}

func (s *suite) aLockByKeyboardInTokyo(t *testing.T) {
	r := s.newRealm(t)
	grant := r.login("alice")
	b := s.enter(t, actor, r.url+"/locks")
	_, err := chromedp.Call(b.Context, emulation.SetTimezoneOverride, emulation.SetTimezoneOverrideParams{TimezoneID: "Asia/Tokyo"})
	require.NoError(t, err)
	_, err = chromedp.Call(b.Context, emulation.SetLocaleOverride, emulation.SetLocaleOverrideParams{Locale: "en_GB"})
	require.NoError(t, err)
	tabTo := func(text string) {
		for presses := 0; b.text(":focus") != text; presses++ {
			require.Less(t, presses, 30, "the tab key does not reach %s", text)
			b.Do(chromedp.KeyEvent(kb.Tab))
		}
		assert.NotEqual(t, "none", chromium.Evaluate[string](b.Tab, "getComputedStyle(document.activeElement).outlineStyle"), text)
	}

	// KeyEvent sends a key's character apart from the key, so a page could not hold it back.
	_, err = chromedp.Call(b.Context, input.DispatchKeyEvent, input.DispatchKeyEventParams{Type: "keyDown", Key: "/", Text: "/"})
	require.NoError(t, err)
	b.Do(chromedp.KeyEvent("alice"))
	b.Load(chromedp.KeyEvent(kb.Enter))
	assert.Contains(t, b.text("#time-zone"), "Asia/Tokyo")
	assert.Contains(t, b.text("#timeline li time"), grant.Session.CreatedAt.UTC().Add(9*time.Hour).Format("15:04:05"))
	assert.NotContains(t, b.text("main"), "UTC")

	tabTo("Lock")
	b.Load(chromedp.KeyEvent(kb.Enter))
	tabTo("Skip to the content")
	b.Do(chromedp.KeyEvent(kb.Enter), chromedp.KeyEvent(kb.Tab), chromedp.KeyEvent(kb.Tab)) // past the duration
	require.Len(t, b.Texts("#note:focus"), 1)
	b.Do(chromedp.KeyEvent("case 4/7"))
	tabTo("Lock this user")
	b.Load(chromedp.KeyEvent(kb.Enter))
	assert.Contains(t, r.deeds("alice"), "user.locked, ann@example.com: case 4/7")
}

func (s *suite) hostileTextStaysTextAndFitsAPhone(t *testing.T) {
	var reached atomic.Int64
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { reached.Add(1) }))
	t.Cleanup(elsewhere.Close)
	hostile := func(label string) string {
		return label + `"'></textarea></title><img id=injected src=` + elsewhere.URL + ` onerror=console.log(1)>{{.}}&amp;#?../` + strings.Repeat("W", 90)
	}
	r, user := s.newRealm(t), hostile("id")
	login := object{
		"userId": user, "attributes": object{hostile("name"): hostile("value")},
		"client": object{"ip": "2001:db8:1234:5678:9abc:def0:1234:5678", "userAgent": "<img id=injected>" + strings.Repeat("W", 200)},
	}
	r.Subscribe(strings.Repeat("w", 63))
	r.Put(harness.UserPath(user)+"/lock?operator="+url.QueryEscape(hostile("operator")), object{"reason": hostile("reason")}).Want(http.StatusOK)
	r.unlock(user)
	r.Logout(r.Login(login).Token)
	grant := r.Login(login)

	b := s.enter(t, actor, r.url)
	b.Do(chromedp.EmulateViewport(360, 740))
	check := func(name string, shown ...string) {
		t.Helper()
		for _, text := range shown {
			assert.Contains(t, b.text("main"), text, name)
		}
		assert.Empty(t, b.Texts("#injected"), name)
		assert.Zero(t, chromium.Evaluate[int](b.Tab, "document.documentElement.scrollWidth - document.documentElement.clientWidth"), "%s is too wide", name)
		b.Screenshot("console-phone-" + name)
	}
	b.await("#recent", user)
	check("overview", "<img id=injected>")
	b.search(`"><img id=injected>`)
	check("search", `"><img id=injected>`)
	b.search(" " + user)
	check("hint", user)
	b.Follow(".hints a")
	b.Do(chromedp.Click(chromedp.CSS("#devices summary")))
	check("user", user, hostile("name"), hostile("operator"), hostile("reason"), "<img id=injected>")
	b.click("Show values")
	check("values", hostile("name"), "<img id=injected src=")
	b.Visit(r.sessionURL("end", grant))
	check("end", user)
	for _, action := range []string{"end-all", "erase", "lock"} {
		b.Visit(r.actionURL(action, user))
		check(action, user)
	}

	r.Delete(harness.UserPath(user) + "/sessions").Want(http.StatusOK)
	b.fill("#note", hostile("note"))
	assert.Equal(t, http.StatusConflict, b.Follow("#confirm button"))
	check("stale", "Nothing was done")
	b.Follow("#confirm button")
	check("locked", hostile("note"))
	b.click("Unlock")
	check("unlock", hostile("note"))
	b.click("Locks")
	check("locks", user, hostile("note"))
	b.click("Policies")
	check("policies", "default")
	b.click("Subscriptions")
	check("subscriptions", strings.Repeat("w", 63))
	assert.Equal(t, http.StatusBadRequest, b.Visit(r.url+"/locks?cursor="+url.QueryEscape(hostile("cursor"))))
	check("problem", "not valid")
	require.Empty(t, b.takeComplaints())

	t.Log("had markup come through, the policy would have stopped it, and this test would have noticed")
	chromium.Evaluate[any](b.Tab, fmt.Sprintf("document.body.innerHTML = %q", hostile("markup")))
	var complaints string
	harness.Await(t, "the policy to refuse the image and the script", func() bool {
		complaints += strings.Join(b.takeComplaints(), "\n")
		return strings.Contains(complaints, "img-src") && strings.Contains(complaints, "script-src")
	})
	assert.Zero(t, reached.Load())
	b.Visit(r.url + "/policies")
	b.takeComplaints()
}

func (s *suite) theTimelineExplainsEachEnding(t *testing.T) {
	r, m := s.newRealm(t), s.main.signIn(t, looker)
	for name, policy := range map[string]object{
		"one": {"maxSessionsPerUser": 1}, "idle": {"idleTimeoutSeconds": 1},
		"brief": {"idleTimeoutSeconds": 1, "absoluteTimeoutSeconds": 1}, "strict": {"revokeOnTokenReuse": true},
	} {
		s.main.api.For(t).Put("/v1/policies/"+name, policy).Want(http.StatusOK)
	}
	r.Login(object{"userId": "idle", "policy": "idle"})
	r.Login(object{"userId": "absolute", "policy": "brief"})
	r.Logout(r.login("logout").Token)
	r.Delete("/v1/sessions/" + r.login("admin").Session.ID + "?operator=zoe&note=ticket+7").Want(http.StatusNoContent)
	r.login("locked")
	r.lock("locked", "fraud")
	r.Login(object{"userId": "limit", "policy": "one"})
	r.Login(object{"userId": "limit", "policy": "one"})
	r.Login(object{"userId": "replaced", "replaces": r.login("replaced").Token})
	stolen := r.Login(object{"userId": "reuse", "policy": "strict"}).Token
	r.Rotate(stolen, 0).Rotated()
	r.Validate(stolen).Want(http.StatusNotFound)
	r.Login(object{"userId": "upstream", "upstream": object{"issuer": "https://id.example.test", "subject": "7"}})
	r.Delete("/v1/upstream/sessions?issuer=https://id.example.test&subject=7").Want(http.StatusOK)

	for user, want := range map[string]string{
		"idle": "Timed out after 1 second without use.", "absolute": "Timed out, because this session could last 1 second at most.",
		"logout": "Signed out.", "admin": "Session ended by zoe through shop", "locked": "Session ended with a lock set by shop",
		"limit": "because the user had too many", "replaced": "Session replaced in the same browser",
		"reuse": "an old token was used again", "upstream": "Session ended by the identity provider.",
	} {
		m.await(r.userURL(user), "#timeline .sentence", want)
	}
	assert.Equal(t, "ticket 7", m.open(r.userURL("admin")).text("#timeline blockquote"))

	busy := r.login("busy")
	for i := range 70 {
		r.Patch(busy.Token, object{"step": i}).Want(http.StatusOK)
	}
	r.Logout(busy.Token)
	assert.Equal(t, []string{"Signed out.", "In use, with 70 changes up to this time.", "Signed in with password and one-time code."},
		m.open(r.userURL("busy")).texts("#timeline .sentence"))
}

func (s *suite) longListsHavePages(t *testing.T) {
	r := s.newRealm(t)
	var ids, locked []string
	for i := range 110 {
		ids = append([]string{r.login("alice").Session.ID}, ids...)
		r.lock(fmt.Sprint("user-", i), "")
	}
	for _, lock := range r.Locks() {
		locked = append(locked, lock.UserID)
	}
	require.Len(t, locked, 110)
	m := s.main.signIn(t, looker)
	collect := func(address, selector, older string) (all []string) {
		p, more := m.open(address), true
		require.Less(t, len(p.texts(selector)), 110, "the first page of %s", selector)
		for ; more; p, more = p.follow(older) {
			all = append(all, p.texts(selector)...)
		}
		return all
	}
	assert.Equal(t, ids, collect(r.userURL("alice"), "#timeline code", "Older events"))
	assert.Equal(t, ids, collect(r.userURL("alice"), "#devices dd code", "Older devices"))
	assert.Equal(t, locked, collect(r.url+"/locks", "#locks tbody th", "Older locks"))

	b := s.enter(t, looker, r.url+"/locks")
	b.click("Older locks")
	assert.Equal(t, locked[50:100], b.Texts("#locks tbody th"))
	b.click("Back to the newest")
	assert.Equal(t, locked[:50], b.Texts("#locks tbody th"))
}

func (s *suite) anErasedUsersDevicesLeaveTheOverview(t *testing.T) {
	r, m := s.newRealm(t), s.main.signIn(t, actor)
	r.Logout(r.login("alice").Token)
	for range 20 { // more than one script ends
		r.login("alice")
	}
	m.await(r.url, "#recent", "alice")
	m.open(r.actionURL("erase", "alice")).confirm("").want(http.StatusOK)
	r.Logout(r.login("bob").Token)

	for _, console := range []string{s.main.url, s.main.startReplica(t)} {
		m.await(r.at(console).url, "#charts .total", "22 22")
		harness.Await(t, "only bob's device to be left", func() bool {
			return strings.Count(m.open(r.at(console).url).text("#recent tbody"), "Firefox") == 1
		})
		assert.Len(t, m.open(r.at(console).url).texts("#recent tbody th"), 12, "the endings themselves stay")
	}
}
