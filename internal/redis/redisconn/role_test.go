package redisconn

import (
	"context"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
)

// ways holds every way to ask Redis about data.
var ways = map[string]func(context.Context, *Conn, Node) error{
	"read":  func(ctx context.Context, c *Conn, _ Node) error { _, err := get(ctx, c); return err },
	"write": func(ctx context.Context, c *Conn, _ Node) error { _, err := add(ctx, c, 0); return err },
	"script that only reads": func(ctx context.Context, c *Conn, _ Node) error {
		_, err := c.Write(ctx, Write{Key: key, Args: []any{"eval", "#!lua flags=no-writes\nreturn 1", 1, key}})
		return err
	},
	"hashes": func(ctx context.Context, c *Conn, _ Node) error {
		return c.ReadHashes(ctx, []string{"{b}hash"}, nil, Timeout)[0].Err
	},
	"scan":   func(ctx context.Context, _ *Conn, n Node) error { return n.Client.Scan(ctx, 0, "*", 10).Err() },
	"client": func(ctx context.Context, c *Conn, _ Node) error { return c.Client().Exists(ctx, key).Err() },
	"pipeline": func(ctx context.Context, c *Conn, _ Node) error {
		cmds, _ := c.Client().Pipelined(ctx, func(p redis.Pipeliner) error { return p.Exists(ctx, key).Err() })
		return cmds[0].Err()
	},
	"transaction": func(ctx context.Context, c *Conn, _ Node) error {
		cmds, _ := c.Client().TxPipelined(ctx, func(p redis.Pipeliner) error { return p.Exists(ctx, key).Err() })
		return cmds[0].Err()
	},
	"nodes":     func(ctx context.Context, c *Conn, _ Node) error { _, err := c.Nodes(ctx); return err },
	"primaries": func(ctx context.Context, c *Conn, _ Node) error { _, err := c.Primaries(ctx); return err },
}

// useEveryWay gives each way a Conn that has served it, and returns the functions that ask again.
func useEveryWay(t *testing.T, options Options) map[string]func() error {
	t.Helper()
	again := map[string]func() error{}
	for name, ask := range ways {
		conn := connect(t, options)
		nodes, err := conn.Primaries(t.Context())
		require.NoError(t, err)
		again[name] = func() error { return ask(t.Context(), conn, nodes[0]) }
		require.NoError(t, again[name](), name)
	}
	return again
}

func requireNotPrimary(t *testing.T, options Options, again map[string]func() error) {
	t.Helper()
	errs := map[string]chan error{}
	for name, ask := range again {
		result := make(chan error, 1)
		errs[name] = result
		go func() { result <- ask() }()
	}
	for name, result := range errs {
		require.ErrorIs(t, <-result, ErrNotPrimary, name)
	}
	conn, err := New(options)
	require.NoError(t, err)
	err = conn.Connect(t.Context())
	require.ErrorIs(t, err, ErrNotPrimary)
	require.NotErrorIs(t, err, ErrMisconfigured, "a failover may be under way")
}

func TestADemotedNodeGivesNoAnswerAndItsAddressIsFollowed(t *testing.T) {
	t.Parallel()
	for _, config := range []string{"replica-read-only yes", "replica-read-only no", "replica-serve-stale-data no"} {
		t.Run(config, func(t *testing.T) {
			t.Parallel()
			nodes := redistest.Start(t, redistest.Options{Replicas: 1, Config: []string{config}}).Nodes()
			address := redistest.NewAddress(t, nodes[0])
			options := Options{URL: address.URL()}
			again, idle := useEveryWay(t, options), connect(t, options)
			_, err := get(t.Context(), idle)
			require.NoError(t, err)

			nodes[0].Demote(t, nodes[1])
			requireNotPrimary(t, options, again)

			address.PointAt(nodes[1])
			for name, ask := range again {
				require.Eventually(t, func() bool { return ask() == nil }, 30*time.Second, 20*time.Millisecond, name)
			}
			require.NoError(t, nodes[1].Client.Set(t.Context(), key, 7, 0).Err())
			count, err := get(t.Context(), idle)
			require.NoError(t, err)
			assert.Equal(t, "7", count, "the first read on an old connection is repeated on the new primary")
		})
	}
}

func TestAReplicaThatTheSentinelStillNamesGivesNoAnswer(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t, redistest.Options{Topology: redistest.Sentinel})
	options := Options{URL: server.URL, SentinelMaster: server.SentinelMaster}
	again := useEveryWay(t, options)
	server.Nodes()[0].Strand(t)
	requireNotPrimary(t, options, again)
}

func TestAClustersReplicaServesAsASeedButIsNotScanned(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t, redistest.Options{Topology: redistest.Cluster, Replicas: 1})
	ctx, conn := t.Context(), connect(t, Options{URL: "redis://" + server.Nodes()[3].Addr})
	_, err := add(ctx, conn, 1)
	require.NoError(t, err)
	nodes, err := conn.Nodes(ctx)
	require.NoError(t, err)
	require.Len(t, nodes, 6)
	for _, node := range nodes {
		require.NoError(t, node.Client.Info(ctx).Err())
		if err := node.Client.Scan(ctx, 0, "*", 10).Err(); node.Primary {
			require.NoError(t, err)
		} else {
			require.ErrorIs(t, err, ErrNotPrimary)
		}
	}
}

func TestAWriteThatAReplicaRanIsNotSentAgain(t *testing.T) {
	t.Parallel()
	nodes := redistest.Start(t, redistest.Options{Replicas: 1, Config: []string{"replica-read-only no"}}).Nodes()
	address := redistest.NewAddress(t, nodes[0])
	ctx, conn := t.Context(), connect(t, Options{URL: address.URL()})
	_, err := add(ctx, conn, 1)
	require.NoError(t, err)
	nodes[0].Demote(t, nodes[1])
	address.PointAt(nodes[1])
	e := conn.endpointOf(conn.link.Load().single)
	e.approval.Load().began = time.Now() // otherwise a check would find the replica before the write does

	_, err = add(ctx, conn, 10)
	require.ErrorIs(t, err, ErrNotPrimary)
	sum, err := add(ctx, conn, 100)
	require.NoError(t, err)
	assert.Equal(t, int64(101), sum)
}
