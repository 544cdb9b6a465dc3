//go:build adapters

package adapters

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
)

// factNames lists what is compared after each step of a scenario. differences.md explains each.
var factNames = []string{
	"status", "body", "Location", "Vary", "Cache-Control", "cookie", "attributes", "lifetime", "remember", "user", "values",
}

// observation is what the browser and the application saw in one step.
type observation struct {
	step  string
	facts map[string]string
}

// recorder plays a scenario against one application. It asserts nothing about the outcome.
type recorder struct {
	t            *testing.T
	app          *runningApp
	observations []observation
	// tooSlow says that the machine delayed a request for so long that a session may have expired in between.
	tooSlow bool
}

func record(t *testing.T, app *runningApp, s scenario) []observation {
	t.Helper()
	for deadline := time.Now().Add(4 * harness.Patience); ; {
		r := &recorder{t: t, app: app}
		if s.play(r); !r.tooSlow {
			return r.observations
		}
		require.True(t, time.Now().Before(deadline), "the machine is too slow to keep a session of %d s alive", shortSeconds)
	}
}

func (r *recorder) newcomer() *browser {
	return &browser{t: r.t, url: r.app.url, agent: "Mozilla/5.0", reconnects: true}
}

func (r *recorder) visitor() *browser {
	b := r.newcomer()
	b.open(setPage("my_cart", `"lantern"`)).Want(204)
	return b
}

func (r *recorder) user(name string) *browser {
	b := r.visitor()
	b.open(loginPage(name)).Want(204)
	return b
}

// step opens a page, and records the outcome.
func (r *recorder) step(name string, b *browser, p page) { r.note(name, b, b.send(p)) }

// note lets the browser receive an answer. It records the answer, and what the application then shows of the session.
func (r *recorder) note(step string, b *browser, answer harness.Response) {
	require.NotEqual(r.t, http.StatusNotFound, answer.Status, "the application lacks the route of %q", step)
	b.receive(answer)
	facts := answerFacts(answer)
	facts["user"], facts["values"] = describeSession(b.send(getPage("/me")))
	r.observations = append(r.observations, observation{step, facts})
}

// noteFact records one fact that the scenario has found out by itself.
func (r *recorder) noteFact(step, fact, value string) {
	r.observations = append(r.observations, observation{step, map[string]string{fact: value}})
}

// ownAddress differs between the two instances.
var ownAddress = regexp.MustCompile(`^http://127\.0\.0\.1:\d+`)

func answerFacts(answer harness.Response) map[string]string {
	facts := map[string]string{
		"status":   strconv.Itoa(answer.Status),
		"cookie":   describeActions(cookiesSetBy(answer)),
		"remember": describeActions(cookiesNamed(rememberCookie, answer)),
	}
	for _, name := range []string{"Vary", "Cache-Control"} {
		facts[name] = cmp.Or(strings.Join(answer.Header.Values(name), ", "), "none")
	}
	facts["Location"], facts["body"] = cmp.Or(ownAddress.ReplaceAllString(answer.Header.Get("Location"), ""), "none"), "no text"
	if len(cookiesSetBy(answer)) > 0 && facts["Cache-Control"] == "no-store" {
		facts["Cache-Control"] = "no-store, with a cookie"
	}
	if answer.Status == http.StatusOK && !strings.Contains(answer.Header.Get("Content-Type"), "json") {
		facts["body"] = strconv.Quote(string(answer.Body))
	}
	for _, cookie := range cookiesSetBy(answer) {
		attributes := http.Cookie{
			Name: "a", Path: cookie.Path, Domain: cookie.Domain, Secure: cookie.Secure, HttpOnly: cookie.HttpOnly, SameSite: cookie.SameSite,
		}
		facts["attributes"] = strings.TrimPrefix(attributes.String(), "a=; ")
		if !clears(cookie) {
			facts["lifetime"] = describeLifetime(cookie)
		}
	}
	return facts
}

// describeActions says what the last of an answer's cookies does, since that is the one that the browser keeps.
func describeActions(cookies []*http.Cookie) string {
	switch {
	case len(cookies) == 0:
		return "kept"
	case clears(cookies[len(cookies)-1]):
		return "cleared"
	}
	return "set"
}

// describeLifetime rounds, so that the time that a request takes makes no difference.
func describeLifetime(cookie *http.Cookie) string {
	left := time.Duration(cookie.MaxAge) * time.Second
	if cookie.MaxAge == 0 {
		if cookie.Expires.IsZero() {
			return "until the browser closes"
		}
		left = time.Until(cookie.Expires)
	}
	if left > 48*time.Hour {
		return fmt.Sprintf("%.0f days", left.Hours()/24)
	}
	return fmt.Sprintf("%.0f min", 10*math.Round(left.Minutes()/10))
}

// describeSession puts an answer of /me into words.
func describeSession(answer harness.Response) (user, values string) {
	var me seen
	if json.Unmarshal(answer.Body, &me) != nil || answer.Status != http.StatusOK {
		failure := fmt.Sprintf("status %d", answer.Status)
		return failure, failure
	}
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(me.Attributes)) {
		text, _ := json.Marshal(me.Attributes[name]) //nolint:errchkjson // it came from JSON
		if len(text) > 100 {
			text = fmt.Appendf(nil, "(%d bytes)", len(text))
		}
		parts = append(parts, strings.TrimPrefix(name, "my_")+"="+string(text))
	}
	return cmp.Or(me.User, "nobody"), cmp.Or(strings.Join(parts, " "), "none")
}
