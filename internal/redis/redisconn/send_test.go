package redisconn

import (
	"context"
	"io"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
)

// key is in a slot of a Cluster's first node.
const key = "{b}count"

func connect(t *testing.T, options Options) *Conn {
	t.Helper()
	conn, err := New(options)
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	require.NoError(t, conn.Connect(t.Context()))
	return conn
}

func connectTo(t *testing.T, server *redistest.Server) *Conn {
	t.Helper()
	return connect(t, Options{URL: server.URL, SentinelMaster: server.SentinelMaster})
}

func add(ctx context.Context, conn *Conn, n int) (any, error) {
	return conn.Write(ctx, Write{Key: key, Args: []any{"incrby", key, n}})
}

func get(ctx context.Context, conn *Conn) (string, error) {
	cmd := redis.NewStringCmd(ctx, "get", key)
	if _, err := conn.Read(ctx, key, cmd); err != nil {
		return "", err
	}
	return cmd.Val(), nil
}

// replyDropper passes replies on, but cuts the connection in place of the next that holds its text.
type replyDropper struct {
	io.Writer
	text *atomic.Pointer[string]
}

func (d replyDropper) Write(reply []byte) (int, error) {
	if text := d.text.Load(); text != nil && strings.Contains(string(reply), *text) && d.text.CompareAndSwap(text, nil) {
		return 0, io.ErrClosedPipe
	}
	return d.Writer.Write(reply)
}

// behindProxy returns a connection that reaches the server's first node through a replyDropper.
func behindProxy(t *testing.T, server *redistest.Server, drop *atomic.Pointer[string]) *Conn {
	t.Helper()
	node := server.Nodes()[0]
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for front, err := listener.Accept(); err == nil; front, err = listener.Accept() {
			back, err := net.Dial("tcp", node.Addr)
			if err != nil {
				return
			}
			go func() { _, _ = io.Copy(back, front); _ = back.Close() }()
			go func() { _, _ = io.Copy(replyDropper{front, drop}, back); _ = front.Close() }()
		}
	}()

	addr := listener.Addr().String()
	if server.Topology == redistest.Cluster {
		_, port, _ := net.SplitHostPort(addr)
		require.NoError(t, node.Client.ConfigSet(t.Context(), "cluster-announce-port", port).Err())
		for _, other := range server.Nodes() {
			require.Eventually(t, func() bool {
				return strings.Contains(other.Client.ClusterNodes(t.Context()).Val(), addr+"@")
			}, time.Minute, 20*time.Millisecond)
		}
	}
	return connect(t, Options{URL: "redis://" + addr})
}

func TestALostReplyRepeatsAReadButNeverAWrite(t *testing.T) {
	t.Parallel()
	for _, topology := range []redistest.Topology{redistest.Standalone, redistest.Cluster} {
		t.Run(string(topology), func(t *testing.T) {
			t.Parallel()
			var drop atomic.Pointer[string]
			ctx, conn := t.Context(), behindProxy(t, redistest.Start(t, redistest.Options{Topology: topology}), &drop)

			drop.Store(new(":1234567\r\n"))
			_, err := add(ctx, conn, 1234567)
			require.Error(t, err)

			drop.Store(new("\n1234567\r\n"))
			count, err := get(ctx, conn)
			require.NoError(t, err)
			assert.Equal(t, "1234567", count)
			assert.Nil(t, drop.Load(), "the read's first reply was dropped")
		})
	}
}

func TestDeadlinesHoldOnAFrozenNode(t *testing.T) {
	t.Parallel()
	redistest.EachTopology(t, func(t *testing.T, topology redistest.Topology) {
		server := redistest.Start(t, redistest.Options{Topology: topology})
		ctx, conn, node := t.Context(), connectTo(t, server), server.Nodes()[0]
		_, err := add(ctx, conn, 0)
		require.NoError(t, err)

		node.Freeze()
		// The first caller carries its own batch, and the others queue behind it.
		within := func(ctx context.Context, limit time.Duration) {
			var callers sync.WaitGroup
			began := time.Now()
			for range 4 {
				callers.Go(func() { _, err := get(ctx, conn); assert.Error(t, err) })
				callers.Go(func() { _, err := add(ctx, conn, 0); assert.Error(t, err) })
			}
			callers.Wait()
			assert.Less(t, time.Since(began), limit)
		}
		brief, cancel := context.WithTimeout(ctx, 50*time.Millisecond)
		defer cancel()
		within(brief, Timeout)
		within(ctx, 2*Timeout) // without a deadline of their own

		node.Thaw()
		require.Eventually(t, func() bool { _, err := get(ctx, conn); return err == nil }, time.Minute, 20*time.Millisecond)
	})
}

func TestTheClockIsReadBeforeEveryCommandOfItsBatch(t *testing.T) {
	t.Parallel()
	redistest.Each(t, func(t *testing.T, server *redistest.Server) {
		const readers, each = 32, 20
		ctx, conn := t.Context(), connectTo(t, server)
		var wg sync.WaitGroup
		var mu sync.Mutex
		clocks := map[int64]bool{}
		for range readers {
			wg.Go(func() {
				for range each {
					asked, ran := time.Now().Truncate(time.Millisecond), redis.NewTimeCmd(ctx, "time")
					now, err := conn.Read(ctx, key, ran)
					assert.NoError(t, err)
					assert.WithinRange(t, now, asked, ran.Val())
					mu.Lock()
					clocks[now.UnixMicro()] = true
					mu.Unlock()
				}
			})
		}
		wg.Wait()
		assert.Less(t, len(clocks), readers*each, "concurrent reads share batches")
	})
}

func TestCommandsFollowAMovingSlot(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t, redistest.Options{Topology: redistest.Cluster})
	ctx, conn := t.Context(), connectTo(t, server)
	_, err := add(ctx, conn, 1)
	require.NoError(t, err)

	move := server.HoldSlot(t, server.Slot(t, key), nil)
	count, err := get(ctx, conn)
	require.NoError(t, err)
	assert.Equal(t, "1", count)

	fenced := Write{Key: key, Args: []any{"eval", "return redis.call('INCR', KEYS[1])", 2, key, key + ":fence"}, NoRetry: true}
	_, err = conn.Write(ctx, fenced)
	require.True(t, redis.IsTryAgainError(err), "got %v", err)

	move.Finish(t)
	fenced.NoRetry = false
	sum, err := conn.Write(ctx, fenced)
	require.NoError(t, err)
	assert.Equal(t, int64(2), sum)
}

func TestAWriteReportsTooFewReplicas(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t, redistest.Options{Replicas: 1})
	ctx, conn := t.Context(), connectTo(t, server)
	write := Write{Key: key, Args: []any{"incr", key}, Replicas: 1}
	// A new replica confirms nothing until its first acknowledgement, up to a second later.
	require.Eventually(t, func() bool { _, err := conn.Write(ctx, write); return err == nil }, time.Minute, time.Millisecond)

	server.Nodes()[1].Freeze()
	_, err := conn.Write(ctx, write)
	require.ErrorIs(t, err, ErrTooFewReplicas)
}
