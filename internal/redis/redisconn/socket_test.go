package redisconn

import (
	"context"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
)

func TestNothingFailsOnConnectionsThatTheServerHasClosed(t *testing.T) {
	t.Parallel()
	for _, topology := range []redistest.Topology{redistest.Standalone, redistest.Sentinel, redistest.Cluster} {
		for _, encrypted := range []bool{true, false} {
			server := redistest.Start(t, redistest.Options{Topology: topology, TLS: encrypted})
			ctx, nodes := t.Context(), server.Nodes()
			again := useEveryWay(t, Options{URL: server.URL, SentinelMaster: server.SentinelMaster, CA: server.CA})
			if server.Sentinel != nil {
				nodes = append(nodes, server.Sentinel)
			}
			for _, node := range nodes {
				for _, kind := range []string{"normal", "pubsub"} {
					require.NoError(t, node.Client.ClientKillByFilter(ctx, "type", kind).Err())
				}
			}
			for name, ask := range again {
				require.NoError(t, ask(), "%s on %s, TLS %t", name, topology, encrypted)
			}
		}
	}
}

func TestAWriteThatWaitsForACheckSurvivesTheLossOfTheChecksConnection(t *testing.T) {
	t.Parallel()
	for _, encrypted := range []bool{true, false} {
		server := redistest.Start(t, redistest.Options{TLS: encrypted})
		ctx, node, conn := t.Context(), server.Nodes()[0], connect(t, Options{URL: server.URL, CA: server.CA})
		var blockOnce sync.Once
		conn.Inspect(func(ctx context.Context, primary Primary) (err error) {
			blockOnce.Do(func() { err = primary.Client.BLPop(ctx, 0, "never").Err() })
			return err
		})
		written := make(chan error, 1)
		go func() {
			_, err := conn.Write(ctx, Write{Key: "count", Args: []any{"incr", "count"}})
			written <- err
		}()
		require.Eventually(t, func() bool { return node.Info(t, "blocked_clients") == "1" }, time.Minute, 5*time.Millisecond)

		require.NoError(t, node.Client.ClientKillByFilter(ctx, "type", "normal").Err())

		require.NoError(t, <-written, "TLS %t", encrypted)
		require.Equal(t, "1", node.Client.Get(ctx, "count").Val())
	}
}

func TestNothingFailsAfterTheServersIdleTimeout(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t, redistest.Options{TLS: true})
	node, again := server.Nodes()[0], useEveryWay(t, Options{URL: server.URL, CA: server.CA})
	require.NoError(t, node.Client.ConfigSet(t.Context(), "timeout", "2").Err())
	require.Eventually(t, func() bool {
		clients, _ := strconv.Atoi(node.Client.InfoMap(t.Context(), "clients").Item("Clients", "connected_clients"))
		return clients == 1
	}, time.Minute, 50*time.Millisecond)
	for name, ask := range again {
		require.NoError(t, ask(), name)
	}
}
