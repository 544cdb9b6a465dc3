package core

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
)

type policy struct {
	Name                                                           string
	IdleTimeoutSeconds, AbsoluteTimeoutSeconds, MaxSessionsPerUser int
	OnLimit                                                        string
	RevokeOnTokenReuse, LogActivity                                bool
}

func defaults(name string) policy {
	return policy{name, 1800, 43200, 1000, "evictOldest", false, false}
}

// awaitPolicy waits until a replica's creates know a policy.
func awaitPolicy(t *testing.T, api harness.API, name string) {
	t.Helper()
	harness.Await(t, "the policy to arrive", func() bool { return api.Create(object{"policy": name}).Status == 201 })
}

func TestPoliciesAreWrittenReadListedAndDeleted(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, _ *harness.Store, api harness.API) {
		list := func() []policy {
			return harness.Decode[struct{ Policies []policy }](api.Get("/v1/policies"), 200).Policies
		}
		assert.Equal(t, []policy{defaults("default")}, list())
		api.Get("/v1/policies/staff").WantProblem(404, "not_found")
		api.Create(object{"policy": "staff"}).WantProblem(422, "unknown_policy")

		staff := policy{"staff", 60, 120, 2, "reject", true, true}
		assert.Equal(t, staff, harness.Decode[policy](api.Put("/v1/policies/staff", object{
			"idleTimeoutSeconds": 60, "absoluteTimeoutSeconds": 120, "maxSessionsPerUser": 2,
			"onLimit": "reject", "revokeOnTokenReuse": true, "logActivity": true,
		}), 200))
		assert.ElementsMatch(t, []policy{defaults("default"), staff}, list())
		api.Put("/v1/policies/staff", string(api.Get("/v1/policies/staff").Body)).Want(200) // what is read can be written back

		api.Put("/v1/policies/staff", object{}).Want(200)
		assert.Equal(t, defaults("staff"), harness.Decode[policy](api.Get("/v1/policies/staff"), 200))

		api.Put("/v1/policies/default", object{"idleTimeoutSeconds": 60}).Want(200)
		api.Delete("/v1/policies/default").Want(204)
		api.Delete("/v1/policies/staff").Want(204)
		assert.Equal(t, []policy{defaults("default")}, list())
		api.Create(object{"policy": "staff"}).WantProblem(422, "unknown_policy")
	})
}

func TestAnIdleTimeoutBeyondTheAbsoluteOneIsAcceptedWithAWarning(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, store *harness.Store, api harness.API) {
		type warned struct{ Name, Warning string }
		for body, want := range map[string]string{
			`{"idleTimeoutSeconds": 1209600}`:                          `idle timeout \(1209600 s\) is longer than the absolute timeout \(43200 s\)`,
			`{"absoluteTimeoutSeconds": 600}`:                          `\(1800 s\) is longer .* \(600 s\)`,
			`{"idleTimeoutSeconds": 61, "absoluteTimeoutSeconds": 60}`: `\(61 s\) is longer .* \(60 s\)`,
			`{"idleTimeoutSeconds": 60, "absoluteTimeoutSeconds": 60}`: `^$`,
			`{"warning": "of an earlier answer"}`:                      `^$`,
		} {
			written := harness.Decode[warned](api.Put("/v1/policies/long", body), 200)
			assert.Regexp(t, want, written.Warning, body)
			read := api.Get("/v1/policies/long")
			assert.Equal(t, written, harness.Decode[warned](read, 200))
			assert.Contains(t, harness.Decode[struct{ Policies []warned }](api.Get("/v1/policies"), 200).Policies, written)
			assert.Equal(t, written, harness.Decode[warned](api.Put("/v1/policies/long", string(read.Body)), 200))

			var stored []string
			for _, key := range store.Redis.Keys(t, store.Prefix+"*") {
				stored = append(stored, store.Redis.Client.HVals(t.Context(), key).Val()...)
			}
			assert.Contains(t, strings.Join(stored, ""), `"name":"long"`)
			assert.NotContains(t, strings.Join(stored, ""), "warning")
		}
	})
}

func TestAPolicyChangeReachesEveryReplicaAndOnlyNewSessions(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, store *harness.Store, api harness.API) {
		other := store.API()
		idle := func(s harness.Session) time.Duration { return s.ExpiresAt.Sub(s.LastSeenAt) }
		api.Put("/v1/policies/staff", object{"idleTimeoutSeconds": 600}).Want(200)
		awaitPolicy(t, other, "staff")
		old := other.Login(object{"policy": "staff"})

		api.Put("/v1/policies/staff", object{"idleTimeoutSeconds": 300}).Want(200)
		harness.Await(t, "the change", func() bool { return idle(other.Login(object{"policy": "staff"}).Session) == 5*time.Minute })
		api.Delete("/v1/policies/staff").Want(204)
		harness.Await(t, "the deletion", func() bool { return other.Create(object{"policy": "staff"}).Code == "unknown_policy" })

		session := other.Refresh(old.Token).Session()
		assert.Equal(t, "staff", session.Policy)
		assert.Equal(t, 10*time.Minute, idle(session))
	})
}

func TestTheOperatorsPoliciesAreReadOnly(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, store *harness.Store, api harness.API) {
		putAsOperator(t, store, "staff")

		api.Put("/v1/policies/staff", object{"idleTimeoutSeconds": 5}).WantProblem(409, "managed_by_operator")
		api.Delete("/v1/policies/staff").WantProblem(409, "managed_by_operator")

		assert.Equal(t, defaults("staff"), harness.Decode[policy](api.Get("/v1/policies/staff"), 200))
	})
}

func TestTheLimitCountsLiveSessionsOfOnePolicy(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, store *harness.Store, api harness.API) {
		api.Put("/v1/policies/reject", object{"maxSessionsPerUser": 1, "onLimit": "reject"}).Want(200)
		api.Put("/v1/policies/evict", object{"maxSessionsPerUser": 2}).Want(200)
		reject, evict := object{"userId": "alice", "policy": "reject"}, object{"userId": "alice", "policy": "evict"}
		plain := api.Login(alice)
		store.AwaitTime(api.Login(object{"userId": "alice", "policy": "reject", "idleTimeoutSeconds": 1}).Session.ExpiresAt)

		only := api.Login(reject)
		api.Create(reject).WantProblem(409, "session_limit")
		api.Login(object{"userId": "bob", "policy": "reject"})
		api.Login(object{"policy": "reject"})
		api.Login(object{"policy": "reject"})

		oldest, second := api.Login(evict), api.Login(evict)
		api.Refresh(oldest.Token).Want(200)
		third := api.Login(evict)
		assert.Equal(t, []string{third.Session.ID, second.Session.ID, only.Session.ID, plain.Session.ID}, ids(api.Sessions("alice")))
		assert.Equal(t, "limit", api.Replay().Ended[oldest.Session.ID].Data.Reason)

		api.Put("/v1/policies/evict", object{"maxSessionsPerUser": 1}).Want(200)
		last := api.Login(evict)
		assert.Equal(t, []string{last.Session.ID, only.Session.ID, plain.Session.ID}, ids(api.Sessions("alice")))
	})
}

func TestAnEmptyBodyLoosensNoPolicySubscriptionOrLock(t *testing.T) {
	t.Parallel()
	api := standalone(t).API()
	const policyPath, subscriptionPath, lockPath = "/v1/policies/staff", "/v1/subscriptions/audit", "/v1/users/alice/lock"
	staff := harness.Decode[policy](api.Put(policyPath, object{"idleTimeoutSeconds": 60, "maxSessionsPerUser": 1}), 200)
	api.Put(subscriptionPath, object{"types": []string{"user.locked"}}).Want(200)
	api.Put(lockPath, object{"reason": "fraud"}).Want(200)
	lock := string(api.Get(lockPath).Want(200).Body)

	for _, body := range []any{nil, " \r\n", "\ufeff", "null\n", "[]"} {
		assert.Contains(t, api.Put(policyPath, body).WantProblem(422, "invalid_request").Detail, "empty")
		api.Put("/v1/policies/new", body).WantInvalid()
		api.Put(subscriptionPath, body).WantInvalid()
		api.Put("/v1/subscriptions/all", body).Want(200)
		api.Put(lockPath, body).Want(200)
	}
	assert.Equal(t, staff, harness.Decode[policy](api.Get(policyPath), 200))
	api.Get("/v1/policies/new").WantProblem(404, "not_found")
	assert.Equal(t, []string{"user.locked"}, harness.Decode[struct{ Types []string }](api.Get(subscriptionPath), 200).Types)
	assert.JSONEq(t, lock, string(api.Get(lockPath).Body))
	assert.Empty(t, harness.Decode[struct{ Types []string }](api.Put(subscriptionPath, object{}), 200).Types)
}
