package redisconn

import (
	"context"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/sojourn-sessions/sojourn/internal/pause"
)

const (
	// watchInterval is how soon an idle process tries a node again, and so bounds how late it comes to a new primary.
	watchInterval = 100 * time.Millisecond
	// dialInterval is the time between two dials that look where the address leads.
	dialInterval = 5 * time.Second
	// openConnections is enough for the four batchers and the commands that go without one.
	openConnections = 6
)

// Watch keeps the primaries of the keys checked until ctx ends, also while no command is sent. It also keeps enough
// connections to them open, so that a node which takes no new ones can still be used.
func (c *Conn) Watch(ctx context.Context, keys []string) {
	var dialing sync.WaitGroup
	defer dialing.Wait()
	dialAt := map[*endpoint]time.Time{}
	for pause.For(ctx, watchInterval) {
		earlier := dialAt
		dialAt = map[*endpoint]time.Time{}
		for _, key := range keys {
			e, err := c.endpointFor(ctx, key)
			if _, seen := dialAt[e]; seen || err != nil {
				continue
			}
			a := e.approval.Load()
			if a == nil {
				c.reloadSlots(ctx)
			}
			if a == nil || time.Since(a.began) > checkInterval {
				e.startCheck()
			}
			if dialAt[e] = earlier[e]; a != nil && time.Now().After(dialAt[e]) {
				dialAt[e] = time.Now().Add(dialInterval)
				dialing.Go(func() { e.dialAhead(ctx) })
			}
		}
	}
}

func (e *endpoint) dialAhead(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	if e.conn.Topology() == Standalone { // Sentinels and a Cluster announce a new primary
		e.followAddress(ctx)
	}
	if e.client.PoolStats().TotalConns >= openConnections {
		return
	}
	for range openConnections {
		conn := e.client.Conn()
		defer conn.Close() //nolint:errcheck // it returns to the pool
		if conn.Do(ctx, "time").Err() != nil {
			return
		}
	}
}

// followAddress dials the address anew. If that leads to another primary, it has moved, even if the node that
// it left still calls itself one. If the dial fails, the open connections stay in use.
func (e *endpoint) followAddress(ctx context.Context) {
	fresh := redis.NewClient(e.conn.target.options(e.client.Options().Addr).Simple())
	defer fresh.Close() //nolint:errcheck // only read from
	known, cmd := *e.history.Load(), NewInfoCmd(ctx)
	if fresh.Process(ctx, cmd) != nil {
		return
	}
	if info := ParseInfo(cmd.Val()); info["role"] == "master" && !sameServer(known, info.History()) {
		e.conn.target.retireConnections()
	}
}
