package core

import (
	"crypto/rand"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
)

func remark(operator, note string) string {
	return url.Values{"operator": {operator}, "note": {note}}.Encode()
}

// remarkable logs a user in, and returns each request that takes a remark. Its path ends where the remark goes.
func remarkable(api harness.API) map[string]func(user string) request {
	login := func(user string, count int) (id string) {
		for range count {
			id = api.Login(object{"userId": user, "upstream": object{"issuer": provider, "subject": user}}).Session.ID
		}
		return id
	}
	ending := func(count int, path func(user, id string) string) func(string) request {
		return func(user string) request { return request{Method: "DELETE", Path: path(user, login(user, count))} }
	}
	all := func(user, _ string) string { return harness.UserPath(user) + "/sessions?" }
	return map[string]func(string) request{
		"by id":         ending(1, func(_, id string) string { return "/v1/sessions/" + id + "?" }),
		"displaced":     ending(1, func(_, id string) string { return "/v1/sessions/" + id + "?displaced=true&" }),
		"one device":    ending(1, func(user, id string) string { return harness.UserPath(user) + "/sessions/" + id + "?" }),
		"all":           ending(2, all),
		"all, deferred": ending(17, all),
		"upstream":      ending(17, func(user, _ string) string { return upstreamPath(user, "") + "&" }),
		"erasure":       ending(0, func(user, _ string) string { return harness.UserPath(user) + "?" }),
		"lock, deferred": func(user string) request {
			login(user, 17)
			return request{Method: "PUT", Path: lockPath(user) + "?"}
		},
		"unlock": func(user string) request {
			api.Put(lockPath(user), nil).Want(200)
			return request{Method: "DELETE", Path: lockPath(user) + "?"}
		},
		"cancelled import": func(user string) request {
			token := rand.Text()
			api.Import(object{"token": token, "userId": user}).Granted()
			return request{Method: "POST", Path: "/v1/sessions/import/cancel?", Body: object{"token": token}}
		},
	}
}

func TestEventsRepeatTheOperatorAndTheNote(t *testing.T) {
	t.Parallel()
	const operator, note = "Zoë <zoe+1@example.com>", "<b>ticket</b> #47 & 11;\n\x00\x1f100%"
	harness.Each(t, func(t *testing.T, _ *harness.Store, api harness.API) {
		for name, prepare := range remarkable(api) {
			r := prepare(name)
			before := api.History(name)
			for _, bad := range []string{
				remark("two\nlines", ""), remark("a\x1fb", ""), remark("\xff", ""), remark("", "caf\xe9"), "note=a&note=b", "note=%zz",
				remark(strings.Repeat("é", 256), ""), remark("", strings.Repeat("é", 1025)),
			} {
				api.Do(request{Method: r.Method, Path: r.Path + bad, Body: r.Body}).WantInvalid()
			}
			require.Equal(t, before, api.History(name), "a refused call changes nothing")

			r.Path += remark(operator, note)
			require.Less(t, api.Do(r).Status, 300, name)

			caused := api.History(name)[len(before):]
			require.NotEmpty(t, caused, name)
			for _, event := range caused {
				assert.Equal(t, []string{"default", operator, note}, []string{event.Data.Actor, event.Data.Operator, event.Data.Note}, name)
			}
		}
		api.Do(request{Method: "DELETE", Path: "/v1/session?note=a", Token: api.Login(alice).Token}).WantInvalid()
	})
}

func TestARemarkIsTakenAsAFormSendsIt(t *testing.T) {
	t.Parallel()
	store := standalone(t)
	api := store.API()
	longest := []string{strings.Repeat("😀", 255), strings.Repeat("😀", 1024)}
	for query, want := range map[string][]string{
		"": {"", ""}, remark("", ""): {"", ""}, remark(" ", " \r\n"): {"", ""}, "operator=ann": {"ann", ""}, "note=why": {"", "why"},
		remark(" ann\n", " one\r\ntwo\r\n"): {"ann", "one\ntwo"}, remark(longest[0], longest[1]): longest,
	} {
		api.Delete("/v1/sessions/" + api.Login(alice).Session.ID + "?" + query).Want(204)
		history := api.History("alice")
		end := history[len(history)-1].Data
		assert.Equal(t, want, []string{end.Operator, end.Note})
	}

	store.AwaitTime(api.Login(object{"userId": "bob", "idleTimeoutSeconds": 1}).Session.ExpiresAt)
	api.Delete("/v1/users/bob/sessions?" + remark("ann", "why")).Want(200)
	expired := api.History("bob")[1].Data
	assert.Equal(t, []string{"idle", "", ""}, []string{expired.Reason, expired.Operator, expired.Note}, "nobody asked for an expiry")
}

func TestNotesCountTowardsAPagesSize(t *testing.T) {
	t.Parallel()
	api := standalone(t).API()
	const sessions, noteBytes = 400, 4096
	harness.Parallel(t, 8, sessions, func(int) { api.Login(alice) })
	api.Delete("/v1/users/alice/sessions?" + remark("", strings.Repeat("😀", noteBytes/4))).Want(200)
	for _, order := range []string{"oldest", "newest"} {
		total := 0
		for _, page := range api.Pages("/v1/users/alice/events?limit=1000&order=" + order) {
			bytes := 0
			for _, event := range page.Events {
				bytes += len(event.Data.Note)
			}
			assert.LessOrEqual(t, bytes, 1<<20+noteBytes, order)
			total += bytes
		}
		assert.Equal(t, sessions*noteBytes, total, order)
	}
}

func TestARemarkIsInNoLogOrSpan(t *testing.T) {
	t.Parallel()
	spans := &collector{}
	endpoint := httptest.NewServer(spans)
	t.Cleanup(endpoint.Close)
	store := standalone(t)
	store.Env = []string{"OTEL_EXPORTER_OTLP_ENDPOINT=" + endpoint.URL, "OTEL_BSP_SCHEDULE_DELAY=20"}
	api := store.API("--access-log", "--log-level=debug")
	traces := 0
	for name, prepare := range remarkable(api) {
		r := prepare(name)
		for _, query := range []string{remark("hush\nhush", "hush\xff"), remark("hush", "hush")} {
			answer := api.Do(request{Method: r.Method, Path: r.Path + query, Body: r.Body, Header: traced(traces)})
			assert.NotContains(t, string(answer.Body), "hush")
			traces++
		}
	}
	for n := range traces {
		spans.await(t, traceID(n), callerSpan, "")
	}
	api.Stop()

	assert.Contains(t, api.Log(), "eraseUser")
	assert.NotContains(t, api.Log(), "hush")
	spans.mu.Lock()
	defer spans.mu.Unlock()
	assert.NotContains(t, string(spans.raw), "hush")
}
