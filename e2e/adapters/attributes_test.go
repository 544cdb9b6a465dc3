//go:build adapters

package adapters

import (
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
)

func readingMakesNoSession(t *testing.T, s scene) {
	b := s.newBrowser()
	calls := s.proxy.during(func() {
		b.wantCookieKept(b.send(getPage("/plain")), 200)
		b.wantCookieKept(b.send(getPage("/me")), 200)
		b.wantCookieKept(b.send(removePage("my_cart")), 204)
	})
	assert.Empty(t, routesOf(calls))
	assert.Equal(t, seen{}, b.me())
	b.requireNoUser()
}

func aPageCostsOneRead(t *testing.T, s scene) {
	b := s.loggedIn()
	for _, path := range []string{"/me", "/private"} {
		calls := s.proxy.during(func() { b.wantCookieKept(b.send(getPage(path)), 200) })
		require.Equal(t, []string{readCall}, routesOf(calls), path)
		touch := calls[0].items()[0].Touch
		assert.True(t, touch == nil || *touch, "a read slides the session")
	}
}

func aWriteSendsOnlyWhatChanged(t *testing.T, s scene) {
	b := s.loggedIn()
	saveOf := func(p page) callItem {
		calls := s.proxy.during(func() { b.wantSameCookie(b.send(p), 204) })
		require.Equal(t, []string{readCall, commitCall}, routesOf(calls), p.path)
		require.Equal(t, "save", calls[1].items()[0].Intent)
		item := calls[1].items()[0]
		delete(item.Set, "express:cookie.expires") // a write renews Express's cookie
		return item
	}
	set, remove := saveOf(setPage("my_count", "7")), saveOf(removePage("my_cart"))
	assert.Equal(t, harness.Attributes{s.attribute("my_count"): "7"}, set.Set)
	assert.Empty(t, set.Remove)
	assert.Equal(t, []string{s.attribute("my_cart")}, remove.Remove)
	assert.Empty(t, remove.Set)
	assert.Equal(t, seen{s.user, map[string]any{"my_count": 7.0}}, b.me())
}

func valuesComeBackAsStored(t *testing.T, s scene) {
	plain := map[string]string{
		"my_text": `"zoë <b>\"😀\"\n"`, "my_empty": `""`, "my_like_json": `"{\"a\":1}"`, "my_like_null": `"null"`,
		"my_zero": "0", "my_large": "4102444800000", "my_fraction": "-1.5", "my_false": "false", "my_a:b.c é": "true",
	}
	others := map[string]string{"my_list": `[1,"a",null]`, "my_object": `{"a":{"b":[]},"c":null}`, "my_nothing": "{}"}
	if s.framework != "spring" && s.framework != "go" { // in Spring and Go, storing a null is how one removes
		others["my_null"] = "null"
	}
	b, want := s.newBrowser(), map[string]any{}
	for _, values := range []map[string]string{plain, others} {
		for name, value := range values {
			b.open(setPage(name, value)).Want(204)
			want[name] = parseJSON(t, value)
		}
	}
	assert.Equal(t, seen{Attributes: want}, b.me())
	stored := s.stored(b).Attributes
	for name, value := range plain {
		assert.JSONEq(t, value, stored[s.attribute(name)], "other programs can read %s", name)
	}
	b.open(loginPage(s.user)).Want(204)
	assert.Equal(t, seen{s.user, want}, b.me())
}

func parallelWritesKeepEachOther(t *testing.T, s scene) {
	b := s.loggedIn()
	finish := s.holds.hold(b, setPage("my_slow", "1"))
	b.open(setPage("my_quick", "2")).Want(204)
	b.open(setPage("my_cart", `"map"`)).Want(204)
	b.receive(finish()).Want(204)
	assert.Equal(t, seen{s.user, map[string]any{"my_slow": 1.0, "my_quick": 2.0, "my_cart": "map"}}, b.me())
}

func aStreamedAnswerSetsItsCookie(t *testing.T, s scene) {
	b := s.newBrowser()
	assert.Equal(t, "first\nlast\n", string(b.open(streamPage("my_cart", `"lantern"`)).Want(200).Body))
	assert.Equal(t, seen{Attributes: theCart}, b.me())
}

func aTimeoutKeepsTheSession(t *testing.T, s scene) {
	b := s.loggedIn()
	token, before := b.token, s.stored(b)
	assert.Equal(t, policyIdleSeconds*time.Second, before.ExpiresAt.Sub(before.LastSeenAt), "the framework's lifetime is cut")
	for _, step := range []struct{ asked, want int }{{600, 600}, {900, 900}, {86400, policyIdleSeconds}} {
		b.open(timeoutPage(strconv.Itoa(step.asked))).Want(204)
		b.open(setPage("my_asked", strconv.Itoa(step.asked))).Want(204) // a later write keeps the timeout
		require.Equal(t, token, b.token)
		after := s.stored(b)
		assert.Equal(t, time.Duration(step.want)*time.Second, after.ExpiresAt.Sub(after.LastSeenAt))
		assert.Equal(t, []any{before.ID, before.CreatedAt}, []any{after.ID, after.CreatedAt})
		if features.lifetimeFromWrite.isIn(s.framework) && step.asked == step.want {
			assert.WithinDuration(t, after.ExpiresAt, after.AbsoluteExpiresAt, time.Second, "an absolute timeout is whole seconds")
		} else {
			assert.Equal(t, before.AbsoluteExpiresAt, after.AbsoluteExpiresAt)
		}
	}
}

func aShortTimeoutEndsTheSession(t *testing.T, s scene) {
	b := s.loggedIn()
	b.send(timeoutPage("1")).Want(204)
	harness.Await(t, "the session to expire", func() bool { return s.sojourn.Peek(b.token).Status == 404 })
	b.send(getPage("/private")).Want(401)
}

func aBadValueFailsWithItsName(_ *testing.T, s scene) {
	for name, p := range map[string]page{
		"my_huge": setPage("my_huge", `"`+strings.Repeat("x", 100_000)+`"`),
		"my_odd":  {"/set-unserializable", url.Values{"name": {"my_odd"}}},
	} {
		s.run(name, func(t *testing.T, s scene) {
			b := s.loggedIn()
			before := s.stored(b)
			status := 500
			if s.framework == "express" && name == "my_huge" {
				status = 413
			}
			b.wantCookieKept(b.send(p), status)
			harness.Await(t, "the name in the log", func() bool { return strings.Contains(s.logs(), name) })
			assert.Equal(t, before.WithoutSliding(), s.stored(b).WithoutSliding())
			assert.Equal(t, seen{s.user, theCart}, b.me())
		})
	}
}

// fill stores values until not even a tiny one fits.
func (b *browser) fill() {
	b.t.Helper()
	for size := 1 << 15; size > 0; size /= 2 {
		for i := 0; b.open(setPage(fmt.Sprintf("my_%d_%d", size, i), textOfSize(size))).Status == 204; i++ {
			require.Less(b.t, i, 100, "the session has no limit")
		}
	}
}

func aFullSessionCanLogInAndOut(t *testing.T, s scene) {
	b := s.visitor()
	for _, p := range []page{loginPage(s.user), loginPage(s.user), changeID} {
		b.fill()
		require.Greater(t, len(b.send(mePage).Want(200).Body), 55_000)
		b.open(p).Want(204)
		me := b.me()
		assert.Equal(t, s.user, me.User)
		assert.Subset(t, me.Attributes, theCart, "only the largest values may be left behind")
	}
	b.fill()
	b.open(logoutPage).Want(204)
	assert.Empty(t, b.token)
	assert.Empty(t, s.sojourn.Sessions(s.user))
}
