package janitor

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/internal/redis/redisconn"
	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store"
	"github.com/sojourn-sessions/sojourn/internal/store/format"
	"github.com/sojourn-sessions/sojourn/internal/store/upkeep"
	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
)

var quiet = newRetryLog(slog.New(slog.DiscardHandler))

func openStore(t *testing.T, server *redistest.Server, partitions int) *store.Store {
	t.Helper()
	conn, err := redisconn.New(redisconn.Options{URL: server.URL})
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	s, err := store.New(conn, store.Config{KeyPrefix: redistest.Prefix(), Partitions: partitions, Linger: time.Hour, LogRetention: time.Hour, LogBudget: 1 << 20})
	require.NoError(t, err)
	require.NoError(t, s.Open(t.Context()))
	return s
}

func joined(t *testing.T, s *store.Store) *membership {
	t.Helper()
	m := &membership{upkeep: s.Upkeep, log: quiet.Logger, partitions: s.Partitions()}
	m.join(t.Context())
	return m
}

// login makes a session of ann's that ends after idle.
func login(t *testing.T, s *store.Store, idle time.Duration) {
	t.Helper()
	policy := session.DefaultPolicy("default")
	policy.IdleTimeoutSeconds = int(idle.Seconds())
	_, err := s.Create(t.Context(), session.Caller{Name: "shop", Realm: session.DefaultRealm}, store.Login{UserID: "ann", Policy: policy})
	require.NoError(t, err)
}

func eventually(t *testing.T, condition func() bool) {
	t.Helper()
	require.Eventually(t, condition, time.Minute, 50*time.Millisecond)
}

func TestReplicasDivideThePartitionsAndTakeOverFromOneThatLeaves(t *testing.T) {
	t.Parallel()
	s := openStore(t, redistest.Shared(t, redistest.Standalone), 4)
	first, second := joined(t, s), joined(t, s)
	first.heartbeat(t.Context())
	assert.ElementsMatch(t, [][]int{{0, 2}, {1, 3}}, [][]int{first.owned(), second.owned()})
	assert.NotEqual(t, first.isOldest(), second.isOldest())

	stopped, stop := context.WithCancel(t.Context())
	stop()
	first.run(stopped)
	second.heartbeat(t.Context())
	assert.Equal(t, []int{0, 1, 2, 3}, second.owned())
}

func TestTheSweeperAloneSchedulesAndReapsASession(t *testing.T) {
	t.Parallel()
	s := openStore(t, redistest.Shared(t, redistest.Standalone), 4)
	job := &sweeper{store: s, members: joined(t, s), limiter: newLimiter(), log: quiet, metrics: newMetrics(prometheus.NewRegistry())}
	login(t, s, time.Second)

	require.True(t, job.runOnce(t.Context(), false, time.Now().Add(time.Minute)))
	assert.EqualValues(t, 1, s.Log.ReadStates(t.Context(), s.UserPartition("ann"))[0].Armed())
	eventually(t, func() bool {
		job.runOnce(t.Context(), true, time.Now().Add(time.Minute))
		return testutil.ToFloat64(job.metrics.reaped.WithLabelValues(bySweep)) == 1
	})
}

func TestTheListenerAloneReapsASession(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t, redistest.Options{Topology: redistest.Standalone})
	s := openStore(t, server, 4)
	nodes, err := s.Upkeep.Primaries(t.Context())
	require.NoError(t, err)
	require.NoError(t, nodes[0].Client.ConfigSet(t.Context(), "notify-keyspace-events", "Exe").Err())
	job := &listener{
		upkeep: s.Upkeep, members: joined(t, s), limiter: newLimiter(), log: quiet, metrics: newMetrics(prometheus.NewRegistry()),
	}
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() { job.run(t.Context()) })
	eventually(t, func() bool { return testutil.ToFloat64(job.metrics.listening) == 1 })

	login(t, s, time.Second)
	eventually(t, func() bool { return testutil.ToFloat64(job.metrics.reaped.WithLabelValues(byNotification)) == 1 })
}

func TestTheScannerAloneEndsASessionThatItsIndexLacks(t *testing.T) {
	t.Parallel()
	s := openStore(t, redistest.Shared(t, redistest.Standalone), 4)
	job := &scanner{upkeep: s.Upkeep, log: quiet, metrics: newMetrics(prometheus.NewRegistry())}
	login(t, s, time.Hour)
	nodes, err := s.Upkeep.Primaries(t.Context())
	require.NoError(t, err)
	require.EqualValues(t, 1, nodes[0].Client.Del(t.Context(), s.In(s.UserPartition("ann"), format.IndexKey+"ann")).Val())

	require.True(t, job.scan(t.Context(), upkeep.Scan{}))
	assert.EqualValues(t, 1, testutil.ToFloat64(job.metrics.repairs.WithLabelValues(upkeep.FaultUnindexed)))
}

func TestTheBacklogWatcherAloneCoversEveryPartitionAtABoundedRate(t *testing.T) {
	t.Parallel()
	const partitions = 2000 // three seconds' worth
	server := redistest.Start(t, redistest.Options{Topology: redistest.Standalone})
	s := openStore(t, server, partitions)
	sub, err := s.Log.Subscribe(t.Context(), session.DefaultRealm, "stock", nil, "now")
	require.NoError(t, err)
	job := &backlogWatcher{store: s, members: joined(t, s), log: quiet, metrics: newMetrics(prometheus.NewRegistry())}
	wantBacklog := func(events int) {
		t.Helper()
		const name = "sojourn_subscription_backlog_events"
		want := fmt.Sprintf("# HELP %s Events not yet acknowledged.\n# TYPE %[1]s gauge\n%[1]s{subscription=\"stock\"} %d\n", name, events)
		require.NoError(t, testutil.CollectAndCompare(job.metrics.backlog, strings.NewReader(want), name))
	}
	for range 50 {
		_, err := s.Create(t.Context(), session.Caller{Name: "shop", Realm: session.DefaultRealm}, store.Login{Policy: session.DefaultPolicy("default")}) // in a random partition
		require.NoError(t, err)
	}
	job.runOnce(t.Context())
	wantBacklog(50)

	delivery, err := s.Log.Pull(t.Context(), sub, s.Log.ReadProgress(t.Context(), sub), 100)
	require.NoError(t, err)
	require.NoError(t, s.Log.Ack(t.Context(), sub, delivery.AckToken()))
	nodes, err := s.Upkeep.Primaries(t.Context())
	require.NoError(t, err)
	redis, orphan := nodes[0].Client, format.PlacePrefix+"1:ABCDEF"
	require.NoError(t, redis.HSet(t.Context(), s.In(7, format.StateKey), orphan, "0-0").Err())
	require.NoError(t, redis.ConfigResetStat(t.Context()).Err())
	assert.Greater(t, job.runOnce(t.Context()), 2*time.Second)
	wantBacklog(0)
	assert.False(t, redis.HExists(t.Context(), s.In(7, format.StateKey), orphan).Val())
	var reads int
	_, err = fmt.Sscanf(redis.InfoMap(t.Context(), "commandstats").Item("Commandstats", "cmdstat_hgetall"), "calls=%d", &reads)
	require.NoError(t, err)
	assert.Less(t, reads, 2*partitions)

	require.NoError(t, s.Log.Unsubscribe(t.Context(), session.DefaultRealm, "stock"))
	job.runOnce(t.Context())
	assert.Zero(t, testutil.CollectAndCount(job.metrics.backlog)+testutil.CollectAndCount(job.metrics.lost))
}
