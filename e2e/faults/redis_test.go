//go:build faults

package faults

import (
	"net/http"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/checker"
	"github.com/sojourn-sessions/sojourn/e2e/harness"
	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
)

func infoNumber(t *testing.T, node *redistest.Node, field string) int {
	t.Helper()
	n, err := strconv.Atoi(node.Info(t, field))
	require.NoError(t, err, field)
	return n
}

func TestScriptsFlushed(t *testing.T) {
	t.Parallel()
	r := newRun(t, cluster).start()
	r.repeat(func() { r.everyNode("script", "flush") })
	assert.Zero(t, r.verify(checker.Model{}).Unknown, "no client notices")
}

func TestRedisRestarted(t *testing.T) {
	t.Parallel()
	// Only the process dies, so what it wrote to the file is safe without an fsync.
	r := newRun(t, redistest.Options{Config: []string{"appendonly yes", "appendfsync no"}}).start()
	r.repeat(func() {
		node := r.redis.Nodes()[0]
		node.Kill()
		r.awaitUnanswered()
		node.Restart(t)
		r.advance(*operations / 10)
	})
	r.verify(checker.Model{})
}

// sourcegraph 37016.
func TestRedisFrozenAndThawed(t *testing.T) {
	t.Parallel()
	r := newRun(t, standalone).start()
	api, node := r.apis[0], r.redis.Nodes()[0]
	r.once(func() {
		live, ended := api.Login(harness.Object{"userId": "alice"}), api.Login(harness.Object{"userId": "alice"}).Token
		api.Logout(ended).Want(http.StatusNoContent)
		requests := []func() harness.Response{
			func() harness.Response { return api.Validate(live.Token) },
			func() harness.Response { return api.Validate(ended) },
			func() harness.Response { return api.Logout(ended) },
			func() harness.Response { return api.Create(harness.Object{"idleTimeoutSeconds": 1}) },
			func() harness.Response { return api.Get("/v1/users/alice/sessions") },
			func() harness.Response { return api.Get("/v1/users/alice/lock") },
			func() harness.Response { return api.Get("/v1/users/alice/events") },
			func() harness.Response { return api.Get("/v1/subscriptions/" + checker.Subscription) },
			func() harness.Response { return api.Put("/v1/policies/staff", harness.Object{}) },
		}

		node.Freeze()
		harness.Parallel(t, len(requests), len(requests), func(i int) {
			// The best of a few tries, since a busy machine can stretch any one.
			for try := 1; ; try++ {
				began := time.Now()
				requests[i]().WantProblem(http.StatusServiceUnavailable, "store_unavailable")
				if time.Since(began) < 3*time.Second {
					return
				}
				require.Less(t, try, 5, "request %d is never refused within 3 s", i)
			}
		})
		node.Thaw()

		harness.Await(t, "service to resume", func() bool { return api.Peek(live.Token).Status != http.StatusServiceUnavailable })
		assert.Equal(t, live.Session, api.Peek(live.Token).Session())
		api.Logout(live.Token).Want(http.StatusNoContent)
	})
	r.verify(checker.Model{})
}

func TestMemoryFull(t *testing.T) {
	t.Parallel()
	r := newRun(t, redistest.Options{Config: []string{"maxmemory-policy noeviction"}}).start()
	r.repeat(func() {
		r.everyNode("config", "set", "maxmemory", 1)
		r.awaitUnanswered()
		r.advance(100)
		r.everyNode("config", "set", "maxmemory", 0)
		r.advance(300)
	})
	r.verify(checker.Model{})
	assert.Empty(t, r.unanswered(checker.Validate, checker.Refresh, checker.Logout, checker.RevokeAll, checker.Lock, checker.Erase, checker.Read, checker.BrowserLogout),
		"validation, refresh and every revocation work while memory is full")
}

func TestKeysEvicted(t *testing.T) {
	t.Parallel()
	for policy, model := range map[string]checker.Model{
		"volatile-random": {Evicting: true},
		"allkeys-random":  {Evicting: true, EvictingAll: true, Trimmed: true},
	} {
		t.Run(policy, func(t *testing.T) {
			t.Parallel()
			testEviction(t, policy, model)
		})
	}
}

func testEviction(t *testing.T, policy string, model checker.Model) {
	t.Helper()
	r := newRun(t, redistest.Options{Config: []string{"maxmemory-policy " + policy}})
	// A session that lost both its record and its index entry leaves the schedule at its deadline.
	r.config.IdleTimeoutSeconds = 5
	r.setenv("SOJOURN_ALLOW_EVICTION=true")
	r.config.NoRepeats, r.config.Browsers = true, false // both rest on markers, which Redis may evict
	node := r.start().redis.Nodes()[0]
	r.repeat(func() {
		before := infoNumber(t, node, "evicted_keys")
		harness.Await(t, "Redis to evict", func() bool {
			r.everyNode("config", "set", "maxmemory", infoNumber(t, node, "used_memory")-8<<10)
			r.everyNode("config", "set", "maxmemory", 0)
			return infoNumber(t, node, "evicted_keys") > before+20
		})
	})
	r.verify(model)
	require.ErrorAs(t, r.load.Linearizable(checker.Model{}), new(*checker.Violation), "eviction breaks the whole promise")
	note(t, "Redis evicted %d keys", infoNumber(t, node, "evicted_keys"))
}

func TestLogTrimmed(t *testing.T) {
	t.Parallel()
	r := newRun(t, standalone).start()
	trimmed := 0
	r.once(func() {
		r.janitor.Kill() // so that it never reads what is trimmed
		r.advance(500)
		for partition := range r.store.Partitions {
			n, err := r.redis.Client.XTrimMaxLen(t.Context(), r.logKey(partition), int64(partition%3)).Result()
			require.NoError(t, err)
			trimmed += int(n)
		}
		r.janitor.Restart()
		r.janitor.AwaitMetric(1, "sojourn_janitor_log_gaps_total")
	})
	assert.Equal(t, trimmed, r.verify(checker.Model{Trimmed: true}).Lost, "the subscription counts what it lost")
}

func TestRedisWiped(t *testing.T) {
	t.Parallel()
	r := newRun(t, standalone).start()
	r.once(func() {
		before := time.Now()
		r.everyNode("flushall")
		r.load.Wiped(before, time.Now())
		harness.Await(t, "the services to write their settings again", func() bool { return len(r.store.Keys("meta")) == 1 })
	})
	r.verify(checker.Model{})
	r.store.API().Get("/v1/policies/reject").Want(http.StatusOK)
}
