package events

import (
	"crypto/rand"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store/format"
	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
)

// smallAllowance leaves each writer the least allowance there is, 2 MiB.
const smallAllowance = "--log-budget=20MiB"

func sized(bytes int) object { return object{"a": strings.Repeat("x", bytes)} }

// withDefaults returns a store with the default partition count, on a Redis of its own.
func withDefaults(t *testing.T, options redistest.Options) *harness.Store {
	t.Helper()
	store := harness.NewStore(t, redistest.Start(t, options))
	store.Partitions = 0
	return store
}

// neighbourOf returns another user of the same partition, of the default number of them.
func neighbourOf(name string) string {
	for i := 0; ; i++ {
		if session.UserPartition(user(i), format.DefaultPartitions) == session.UserPartition(name, format.DefaultPartitions) {
			return user(i)
		}
	}
}

// untilRefused repeats a write until it gets 429, and returns how many were taken.
func untilRefused(t *testing.T, write func() harness.Response) (taken int) {
	t.Helper()
	for ; taken < 3000; taken++ {
		if answer := write(); answer.Status >= 300 {
			answer.WantProblem(429, "rate_limited")
			assert.Equal(t, "10", answer.Header.Get("Retry-After"))
			return taken
		}
	}
	require.FailNow(t, "no write was refused")
	return taken
}

func TestOnlyTheUserWhoLogsInAgainAndAgainIsRefused(t *testing.T) {
	t.Parallel()
	store := withDefaults(t, redistest.Options{})
	api, second := store.API(), store.API()
	api.Subscribe("away")
	neighbour := object{"userId": neighbourOf("mallory"), "attributes": sized(60_000)}
	first := api.Login(neighbour)
	api.Put("/v1/policies/five", object{"maxSessionsPerUser": 5}).Want(200)
	flood := object{"userId": "mallory", "policy": "five", "client": object{"userAgent": strings.Repeat("x", 8000)}}

	began := time.Now()
	untilRefused(t, func() harness.Response { return api.Create(flood) })

	assert.Less(t, untilRefused(t, func() harness.Response { return second.Create(flood) }), 100, "replicas share the count")
	refilled := int64(time.Since(began).Seconds() * format.WriterRate)
	assert.Less(t, logMemory(t, store, store.Redis.Nodes()[0]), 29<<20+refilled)
	api.Patch(api.Login(neighbour).Token, sized(60_000)).Want(200)
	api.Login(object{"userId": "bob", "attributes": sized(60_000)})
	api.Logout(first.Token).Want(204)
	assert.Equal(t, 5, api.Put("/v1/users/mallory/lock", object{}).Revoked())
	api.Delete("/v1/users/mallory/lock").Want(204)
	assert.Zero(t, api.Subscription("away").Lost)
	for _, key := range store.Keys("w:*") {
		assert.NotEqual(t, time.Duration(-1), store.Redis.Client.PTTL(t.Context(), key).Val(), "%s has no expiry", key)
	}
}

func TestEveryWayToFloodTheLogIsRefused(t *testing.T) {
	t.Parallel()
	type write = func() harness.Response
	large := object{"attributes": sized(60_000)}
	largeUser := object{"userId": "alice", "attributes": sized(60_000)}
	for name, prepare := range map[string]func(api harness.API) write{
		"a user's patches": func(api harness.API) write {
			token := api.Login(alice).Token
			return func() harness.Response { return api.Patch(token, sized(60_000)) }
		},
		"a visitor's patches": func(api harness.API) write {
			token := api.Login(object{}).Token
			return func() harness.Response { return api.Patch(token, sized(60_000)) }
		},
		"logins and logouts": func(api harness.API) write {
			return func() harness.Response {
				answer := api.Create(largeUser)
				if answer.Status == http.StatusCreated {
					api.Logout(answer.Granted().Token).Want(204)
				}
				return answer
			}
		},
		"a visitor's changes of id": func(api harness.API) write {
			token := api.Login(large).Token
			return func() harness.Response {
				answer := api.Create(object{"replaces": token})
				if answer.Status == http.StatusCreated {
					token = answer.Granted().Token
				}
				return answer
			}
		},
		"imports": func(api harness.API) write {
			n := 0
			return func() harness.Response {
				n++
				return api.Import(object{"token": "another-systems-token-" + strconv.Itoa(n), "userId": "alice", "attributes": sized(60_000)})
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			store := harness.NewStore(t, redistest.Shared(t, redistest.Standalone))
			store.Partitions = 1
			api := store.API(smallAllowance)

			assert.Greater(t, untilRefused(t, prepare(api)), 10)

			api.Patch(api.Login(bob).Token, sized(60_000)).Want(200)
			api.Patch(api.Login(large).Token, sized(60_000)).Want(200)
		})
	}
}

func TestARefusedUserKeepsTheirSessionAndMayWriteAfterRetryAfter(t *testing.T) {
	t.Parallel()
	store := onCluster(t)
	api := store.API(smallAllowance)
	token, other := api.Login(alice).Token, api.Login(alice).Token

	taken := untilRefused(t, func() harness.Response { return api.Patch(token, sized(60_000)) })

	refusedAt := store.Now()
	assert.EqualValues(t, 1+taken, api.Validate(token).Session().Version, "a refusal changes nothing")
	assert.Len(t, api.History("alice"), 2+taken)
	api.Refresh(token).Want(200)
	api.SetIdleTimeout(token, 600).Want(200)
	token = api.Rotate(token, 0).Rotated().Token
	api.Logout(other).Want(204)
	store.AwaitTime(refusedAt.Add(10 * time.Second))
	api.Patch(token, sized(60_000)).Want(200)
}

func TestABrowsersRenewalsAreRefusedToo(t *testing.T) {
	t.Parallel()
	api := onCluster(t).API(smallAllowance)
	for _, body := range []object{{"attributes": sized(60_000)}, {"userId": "alice", "attributes": sized(60_000)}} {
		cookie, refusal := api.Login(body).Token, ""
		for renewals := 0; refusal == ""; renewals++ {
			require.Less(t, renewals, 1000)
			item := object{"intent": "renew", "nonce": rand.Text(), "cookies": []string{cookie}, "sharedLogin": true, "eventAttributes": "all"}
			done := harness.Decode[struct {
				Results []struct {
					Cookie struct{ Value string }
					Error  struct{ Code string }
				}
			}](api.Post("/v1/browser/commit", object{"items": []object{item}}), 200).Results[0]
			cookie, refusal = done.Cookie.Value, done.Error.Code
		}
		assert.Equal(t, "rate_limited", refusal)
	}
}
