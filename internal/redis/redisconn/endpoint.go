package redisconn

import (
	"bytes"
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/redis/go-redis/v9"
)

var (
	// errNotChecked means that a command was not sent, because the address now leads to another history than the one that was checked.
	errNotChecked = errors.New("the node has restarted or failed over, and has not been checked yet")
	// errOtherHistory means that this was found out while a command was under way, so it may have run.
	errOtherHistory = errors.New("the node has restarted or failed over meanwhile")
)

// endpoint is one address that may lead to a primary, or one master of the Sentinels.
type endpoint struct {
	conn   *Conn
	client *redis.Client
	// Each kind of traffic has its own queue, so that a validation never waits behind a write that waits
	// for replicas, or behind a poll of every partition.
	reads, polls, writes, durable batcher

	history  atomic.Pointer[string]   // the one that a connection has shown last
	approval atomic.Pointer[approval] // nil until a check has passed, and after a sign that it is out of date
	down     atomic.Bool              // see Conn.IsUp
	replicas replicaCount

	mu       sync.Mutex
	checking *check // the one that is running
}

// newEndpoint makes an endpoint whose client connect builds. Unless anyRole is set, it refuses replicas.
func (c *Conn) newEndpoint(anyRole bool, connect func(onConnect func(context.Context, *redis.Conn) error) *redis.Client) *redis.Client {
	e := &endpoint{conn: c}
	e.history.Store(new(""))
	e.reads = batcher{endpoint: e, readsClock: true}
	e.polls = batcher{endpoint: e, readsClock: true}
	e.writes.endpoint, e.durable.endpoint = e, e
	e.client = connect(func(ctx context.Context, conn *redis.Conn) error { return e.onConnect(ctx, conn, anyRole) })
	c.endpoints.Store(e.client, e)
	return e.client
}

// newClient returns the client of a new endpoint.
func (c *Conn) newClient(o *redis.Options, anyRole bool) *redis.Client {
	return c.newEndpoint(anyRole, func(onConnect func(context.Context, *redis.Conn) error) *redis.Client {
		o.OnConnect = onConnect
		return redis.NewClient(o)
	})
}

// endpointOf returns nil once the client has been closed.
func (c *Conn) endpointOf(client *redis.Client) *endpoint {
	found, _ := c.endpoints.Load(client)
	e, _ := found.(*endpoint)
	return e
}

func (c *Conn) closeClient(client *redis.Client) error {
	c.endpoints.Delete(client)
	return client.Close()
}

// batchHistory is the key under which a batch's context holds the history that it is meant for.
type batchHistory struct{}

// onConnect runs before a new connection carries a command. It fails one that leads to a replica, so that
// no write is sent there. A Cluster's replica is let through: it lists the nodes, and redirects every
// command with a key. It also notes the node's history, and fails a batch that was meant for another.
func (e *endpoint) onConnect(ctx context.Context, conn *redis.Conn, anyRole bool) error {
	hello := newHello(ctx)
	_ = conn.Process(ctx, hello) // the command holds the error
	switch {
	case hello.Err() != nil:
		return hello.Err()
	case errors.Is(roleError(hello), ErrNotPrimary) && !anyRole && !bytes.Contains(hello.Val(), modeCluster):
		return errNotSent
	case bytes.Contains(hello.Val(), modeSentinel), *e.history.Load() == "": // before the first check there is nothing to compare with
		return nil
	}
	info, err := ReadInfo(ctx, conn)
	if err != nil {
		return err
	}
	history := info.History()
	e.noteHistory(history)
	if expected, _ := ctx.Value(batchHistory{}).(string); expected != "" && expected != history {
		return errNotChecked
	}
	return nil
}

// noteHistory withdraws the approval if the node's history has changed. If a different server answered, it also
// retires the open connections, because they may still lead to the old server.
func (e *endpoint) noteHistory(history string) {
	earlier := *e.history.Swap(&history)
	if earlier == history {
		return
	}
	e.approval.Store(nil)
	if earlier != "" && !sameServer(earlier, history) && e.conn.Topology() != Cluster {
		e.conn.target.retireConnections()
	}
}
