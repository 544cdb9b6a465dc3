//go:build spring

// Package spring_test holds `sojourn spring audit` and `import` to real Spring applications. Run it with `make test-spring`.
package spring_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/cmd/sojourn/commands/spring"
	"github.com/sojourn-sessions/sojourn/e2e/harness"
	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
)

const (
	root   = "../.."
	binary = root + "/bin/sojourn"
)

// application is the running application of ./app, whose keyspace is "session".
type application struct {
	harness.Client
	t     *testing.T
	redis *redistest.Server
}

func TestAuditCleansUpAfterARunningSpringApplication(t *testing.T) {
	const users, expired = 8, 200
	redis := redistest.Start(t, redistest.Options{})
	appURL := startRepositoryApp(t, redis.URL)
	app := application{harness.NewClient(t, appURL, ""), t, redis}

	var live []string
	for user := range users {
		live = append(live, app.login(user, 1800))
	}
	zombies := app.raiseZombies()
	// As after a restart of Redis, which forgets the flags that Spring set.
	require.NoError(t, redis.Client.ConfigSet(t.Context(), "notify-keyspace-events", "").Err())
	dead := make([]string, expired)
	harness.Parallel(t, 8, expired, func(i int) { dead[i] = app.login(i%(2*users), 1) })
	harness.Await(t, "the sessions to expire", func() bool { return len(app.existing(dead)) == 0 })
	stopSaving := app.keepSaving(live)

	want := map[spring.Kind]int{
		spring.DeadID: expired, spring.DeadIndexMember: expired, spring.OrphanHelper: expired,
		spring.HalfEntity: len(zombies), spring.PossibleHalf: 0, spring.NoTTL: 0, spring.Unindexed: 0,
	}
	text := app.audit("session", 1)
	assert.Regexp(t, `Dead ids in index sets +200 +0 +[\d.]+ KiB`, text.Output())
	assert.Contains(t, text.Log(), "findings so far")
	fixed := app.audit("session", 0, "--fix", "--many-halves", "--json")
	var report spring.Report
	require.NoError(t, json.Unmarshal([]byte(fixed.Output()), &report))
	for kind, count := range want {
		assert.Equal(t, count, report.Finding(kind).Found, kind)
		assert.Equal(t, count, report.Finding(kind).Removed, kind)
	}
	assert.Zero(t, report.Unrecognised)
	assert.NotRegexp(t, `[0-9a-f]{8}-[0-9a-f]{4}-`, text.Output()+text.Log()+fixed.Output()+fixed.Log(), "an id was printed")
	assert.Greater(t, stopSaving(), int64(10*users))

	assert.ElementsMatch(t, live, redis.Client.SMembers(t.Context(), "session").Val())
	assert.Len(t, redis.Keys(t, "session:*:idx"), users)
	assert.Len(t, redis.Keys(t, "session:userId:*"), users)
	for user, id := range live {
		app.Validate(id).Want(http.StatusOK)
		assert.Equal(t, []string{id}, redis.Client.SMembers(t.Context(), fmt.Sprint("session:userId:user-", user)).Val())
	}
	for _, id := range zombies {
		app.Validate(id).Want(http.StatusNotFound)
	}
	app.audit("session", 0)
}

func (a application) login(user, seconds int) string {
	body := harness.Object{"userId": fmt.Sprint("user-", user), "idleTimeoutSeconds": seconds, "attributes": harness.Object{"a": "b"}}
	return harness.Decode[struct{ Token string }](a.Create(body), http.StatusCreated).Token
}

func (a application) existing(ids []string) (existing []string) {
	for _, id := range ids {
		n, err := a.redis.Client.Exists(a.t.Context(), "session:"+id).Result()
		require.NoError(a.t, err)
		if n == 1 {
			existing = append(existing, id)
		}
	}
	return existing
}

// raiseZombies races logouts against refreshes until some logged-out sessions validate again.
func (a application) raiseZombies() (zombies []string) {
	harness.Await(a.t, "a refresh to land after a logout", func() bool {
		ids := make([]string, 40)
		harness.Parallel(a.t, 8, len(ids), func(i int) { ids[i] = a.login(1000+i, 1800) })
		harness.Parallel(a.t, 16, 2*len(ids), func(i int) {
			if i%2 == 0 {
				a.Logout(ids[i/2]).Want(http.StatusNoContent)
			} else {
				a.Refresh(ids[i/2])
			}
		})
		zombies = a.existing(ids)
		return len(zombies) > 0
	})
	a.Validate(zombies[0]).Want(http.StatusOK)
	return zombies
}

// keepSaving saves each session over and over, until the returned function says how often.
func (a application) keepSaving(ids []string) (stop func() int64) {
	ctx, cancel := context.WithCancel(a.t.Context())
	var savers sync.WaitGroup
	var saves atomic.Int64
	for _, id := range ids {
		savers.Go(func() {
			for ctx.Err() == nil {
				a.Patch(id, harness.Object{"saves": fmt.Sprint(saves.Add(1))}).Want(http.StatusOK)
			}
		})
	}
	a.t.Cleanup(savers.Wait)
	return func() int64 {
		cancel()
		savers.Wait()
		return saves.Load()
	}
}

func (a application) audit(keyspace string, exitCode int, flags ...string) *harness.Process {
	args := append(strings.Fields("spring audit --keyspace "+keyspace+" --settle 1s --redis-url "+a.redis.URL), flags...)
	audit := harness.Start(a.t, binary, nil, args...)
	require.Equal(a.t, exitCode, audit.Wait(), "%s\n%s", audit.Output(), audit.Log())
	return audit
}
