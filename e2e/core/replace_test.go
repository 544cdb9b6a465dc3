package core

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
)

// loginAs is a create for a user, or for nobody if id is empty.
func loginAs(id string, body object) object {
	if id != "" {
		body["userId"] = id
	}
	return body
}

func TestReplacesCarriesOnlyAnonymousOrOwnAttributes(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, _ *harness.Store, api harness.API) {
		for _, c := range []struct {
			from, to string
			carried  bool
		}{
			{"", "alice", true}, {"", "", true}, {"alice", "alice", true}, {"alice", "bob", false}, {"alice", "", false},
		} {
			t.Run(fmt.Sprintf("%q to %q", c.from, c.to), func(t *testing.T) {
				api := harness.API{Client: api.For(t)}
				successors := map[string]string{}
				for i := range 20 { // An anonymous session may or may not share its successor's partition.
					old := api.Login(loginAs(c.from, object{"attributes": object{"cart": 1, "role": "old"}}))

					next := api.Login(loginAs(c.to, object{"replaces": old.Token, "requireReplaced": i%2 == 0, "attributes": object{"role": "new"}}))

					want := attributes{"role": `"new"`}
					if c.carried {
						want["cart"] = "1"
					}
					assert.Equal(t, c.carried, next.Carried)
					assert.Equal(t, want, next.Session.Attributes)
					assert.Equal(t, c.to, next.Session.UserID)
					assert.NotEqual(t, old.Session.ID, next.Session.ID)
					assert.Equal(t, next.Session, api.Peek(next.Token).Session())
					requireEnded(t, api, old.Token)
					successors[old.Session.ID] = next.Session.ID
				}
				ended := api.Replay().Ended
				for old, next := range successors {
					assert.Equal(t, "replaced", ended[old].Data.Reason)
					assert.Equal(t, next, ended[old].Data.ReplacedBy)
				}
			})
		}
	})
}

func TestReauthenticationIsOneStepWithNewDeadlines(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, store *harness.Store, api harness.API) {
		old := api.Login(object{"userId": "alice", "attributes": object{"cart": 1}, "absoluteTimeoutSeconds": 600})
		api.Rotate(old.Token, 300).Want(200)
		store.AwaitTime(old.Session.CreatedAt)

		next := api.Login(object{"userId": "alice", "replaces": old.Token}) // the previous token, within its grace

		assert.True(t, next.Carried)
		assert.Equal(t, 1, next.Session.Version)
		assert.True(t, next.Session.CreatedAt.After(old.Session.CreatedAt))
		assert.Equal(t, next.Session.CreatedAt.Add(12*time.Hour), next.Session.AbsoluteExpiresAt)
		assert.Equal(t, []harness.Session{next.Session}, api.Sessions("alice"))
	})
}

func TestReplacingADeadTokenCreatesAndCarriesNothing(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, store *harness.Store, api harness.API) {
		for _, owner := range []string{"alice", ""} {
			body := loginAs(owner, object{"attributes": object{"cart": 1}})
			live, revoked := api.Login(body), api.Login(body)
			body["idleTimeoutSeconds"] = 1
			expired := api.Login(body)
			api.Logout(revoked.Token).Want(204)
			store.AwaitTime(expired.Session.ExpiresAt)

			for _, token := range []string{revoked.Token, expired.Token, withWrongSecret(live.Token), "not a token"} {
				next := api.Login(object{"userId": "alice", "replaces": token})
				assert.False(t, next.Carried)
				assert.Empty(t, next.Session.Attributes)
			}
			api.Validate(live.Token).Want(200)
		}
	})
}

func TestAttributesGoToOneSuccessorAtMost(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, _ *harness.Store, api harness.API) {
		for _, owner := range []string{"alice", "", "", ""} {
			old := api.Login(loginAs(owner, object{"attributes": object{"voucher": 1}}))

			heirs := make(chan string, 10)
			harness.Parallel(t, 10, 10, func(int) {
				next := api.Login(object{"userId": "alice", "replaces": old.Token})
				assert.Equal(t, next.Carried, len(api.Peek(next.Token).Session().Attributes) == 1)
				if next.Carried {
					heirs <- next.Session.ID
				}
			})

			require.Len(t, heirs, 1)
			assert.Equal(t, <-heirs, api.Replay().Ended[old.Session.ID].Data.ReplacedBy)
		}
	})
}

func TestARefusedCreateLeavesTheOldSessionAlive(t *testing.T) {
	t.Parallel()
	harness.Each(t, func(t *testing.T, _ *harness.Store, api harness.API) {
		api.Put("/v1/policies/single", object{"maxSessionsPerUser": 1, "onLimit": "reject"}).Want(200)
		api.Put("/v1/users/locked/lock", object{}).Want(200)
		first := api.Login(object{"userId": "alice", "policy": "single"})
		half := strings.Repeat("x", 40<<10)

		for _, owner := range []string{"alice", "", "", ""} {
			old := api.Login(loginAs(owner, object{"attributes": object{"a": half}}))
			api.Create(object{"replaces": old.Token, "userId": "locked"}).WantProblem(403, "user_locked")
			api.Create(object{"replaces": old.Token, "userId": "alice", "policy": "single"}).WantProblem(409, "session_limit")
			api.Create(object{"replaces": old.Token, "userId": "alice", "policy": "none"}).WantProblem(422, "unknown_policy")
			api.Create(object{"replaces": old.Token, "userId": "alice", "attributes": object{"b": half}}).WantProblem(413, "too_large")
			assert.Equal(t, old.Session, api.Peek(old.Token).Session())
		}
		assert.Len(t, api.Sessions("alice"), 2)

		api.Login(object{"replaces": first.Token, "userId": "alice", "policy": "single"}) // the old one does not count
	})
}
