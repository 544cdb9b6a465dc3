package events

import (
	"context"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
	"github.com/sojourn-sessions/sojourn/internal/pause"
	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
)

// logMemory is what Redis says that the store's logs take on one node.
func logMemory(t *testing.T, store *harness.Store, node *redistest.Node) (bytes int64) {
	t.Helper()
	keys, err := node.Client.Keys(t.Context(), store.Prefix+":{*}:log").Result()
	assert.NoError(t, err)
	pipe := node.Client.Pipeline()
	for _, key := range keys {
		pipe.MemoryUsage(t.Context(), key, 0)
	}
	usages, err := pipe.Exec(t.Context())
	assert.NoError(t, err)
	for _, usage := range usages {
		bytes += usage.(*redis.IntCmd).Val()
	}
	return bytes
}

// peakLogMemory watches a node's logs while work runs.
func peakLogMemory(t *testing.T, store *harness.Store, node *redistest.Node, work func()) (peak int64) {
	t.Helper()
	ctx, stop := context.WithCancel(t.Context())
	var watching sync.WaitGroup
	watching.Go(func() {
		for running := true; running; {
			running = pause.For(ctx, 50*time.Millisecond)
			peak = max(peak, logMemory(t, store, node))
		}
	})
	defer watching.Wait()
	defer stop()
	work()
	return
}

// visits logs n users in and out, on the APIs by turns.
func visits(t *testing.T, n, bytes int, apis ...harness.API) {
	t.Helper()
	harness.Parallel(t, 8, n, func(i int) {
		api := apis[i%len(apis)]
		api.Logout(api.Login(object{"userId": user(i), "attributes": sized(bytes)}).Token).Want(204)
	})
}

func setMaxMemory(t *testing.T, node *redistest.Node, bytes int) {
	t.Helper()
	require.NoError(t, node.Client.ConfigSet(t.Context(), "maxmemory", strconv.Itoa(bytes)).Err())
}

func TestTheLogStaysBelowAQuarterOfMaxMemory(t *testing.T) {
	t.Parallel()
	store := withDefaults(t, redistest.Options{Config: []string{"maxmemory 100mb"}})
	api, node := store.API(), store.Redis.Nodes()[0]

	peak := peakLogMemory(t, store, node, func() { visits(t, 13_000, 3500, api) })

	assert.Less(t, peak, int64(25<<20))
	assert.Greater(t, logMemory(t, store, node), int64(15<<20), "it drops no more than it must")
}

func TestEachNodeOfAClusterHasItsOwnLimit(t *testing.T) {
	t.Parallel()
	store := withDefaults(t, redistest.Options{Topology: redistest.Cluster})
	nodes := store.Redis.Primaries(t)
	setMaxMemory(t, nodes[0], 48<<20)
	first, second := store.API(), store.API()

	peak := peakLogMemory(t, store, nodes[0], func() { visits(t, 1200, 30_000, first, second) })

	assert.Less(t, peak, int64(12<<20))
	for _, node := range nodes[1:] {
		assert.Greater(t, logMemory(t, store, node), int64(20<<20), "a node without a limit drops nothing")
	}
}

func TestTheLogGivesWayWhenMaxMemoryIsLowered(t *testing.T) {
	t.Parallel()
	for _, service := range []string{"api", "janitor"} {
		t.Run(service, func(t *testing.T) {
			t.Parallel()
			store := withDefaults(t, redistest.Options{})
			api, node := store.API(), store.Redis.Nodes()[0]
			visits(t, 400, 60_000, api)
			if service == "janitor" {
				api.Stop()
				store.Janitor()
			}

			setMaxMemory(t, node, 40<<20) // less than the log takes

			harness.Await(t, "the log to give way", func() bool { return logMemory(t, store, node) < 10<<20 })
			store.API().Login(alice)
		})
	}
}

func TestAStreamOfFreshVisitorsDoesNotFillRedis(t *testing.T) {
	t.Parallel()
	store := withDefaults(t, redistest.Options{Config: []string{"maxmemory 100mb"}})
	api := store.API()
	api.Login(alice)

	peak := peakLogMemory(t, store, store.Redis.Nodes()[0], func() {
		harness.Parallel(t, 8, 1000, func(int) { api.Logout(api.Login(object{"attributes": sized(60_000)}).Token).Want(204) })
	})

	assert.Less(t, peak, int64(25<<20))
	api.Login(alice)
}
