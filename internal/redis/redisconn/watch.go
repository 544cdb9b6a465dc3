package redisconn

import (
	"context"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/sojourn-sessions/sojourn/internal/pause"
)

const (
	// watchInterval is how often an idle process retries a node. It bounds how late the process finds a new primary.
	watchInterval = 100 * time.Millisecond
	// dialInterval is how often a process dials an address to see whether it leads to another primary. While a failover
	// is likely, quickDialInterval applies, so that every process reaches the new primary while recovery still waits for it.
	dialInterval      = 5 * time.Second
	quickDialInterval = 300 * time.Millisecond
	// failoverLikelyFor is how long a failover is likely after a replica has left.
	failoverLikelyFor = 10 * time.Minute
	// maxWatchedKeys bounds the work of looking up the primaries. A node that holds none of those keys is checked when it is used.
	maxWatchedKeys = 512
	// openConnections is enough for the four batchers and the commands that go without one.
	openConnections = 6
)

// Watch keeps the primaries of the keys checked until ctx ends, also while no command is sent. It also keeps enough
// connections to them open, so that a node which takes no new ones can still be used.
func (c *Conn) Watch(ctx context.Context, keys []string) {
	var dialing sync.WaitGroup
	defer dialing.Wait()
	dialledAt := map[*endpoint]time.Time{}
	for pause.For(ctx, watchInterval) {
		earlier := dialledAt
		dialledAt = map[*endpoint]time.Time{}
		for i := 0; i < len(keys); i += 1 + (len(keys)-1)/maxWatchedKeys {
			e, err := c.endpointFor(ctx, keys[i])
			if _, seen := dialledAt[e]; seen || err != nil {
				continue
			}
			a, interval := e.approval.Load(), dialInterval
			if a == nil || time.Since(a.began) > checkInterval {
				e.startCheck()
			}
			inTrouble := a == nil || e.isSilent()
			if inTrouble {
				c.reloadSlots(ctx)
			}
			if inTrouble || e.replicas.decreasedWithin(failoverLikelyFor) {
				interval = quickDialInterval
			}
			dialledAt[e] = earlier[e]
			if time.Since(dialledAt[e]) > interval {
				dialledAt[e] = time.Now()
				dialing.Go(func() { e.warmConnections(ctx) })
			}
		}
	}
}

func (e *endpoint) isSilent() bool { return e.polls.silence() > quickDialInterval }

func (e *endpoint) warmConnections(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	if e.conn.Topology() == Standalone { // Sentinels and a Cluster announce a new primary
		e.followAddress(ctx)
	}
	if e.approval.Load() == nil || e.isSilent() || e.client.PoolStats().TotalConns >= openConnections {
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

// followAddress dials the address again. If it now leads to another primary, the open connections are retired,
// even if the old node still calls itself a primary. If the dial fails, the open connections stay in use.
func (e *endpoint) followAddress(ctx context.Context) {
	fresh := redis.NewClient(e.conn.target.options(e.client.Options().Addr).Simple())
	defer fresh.Close() //nolint:errcheck // only read from
	known := *e.history.Load()
	info, err := ReadInfo(ctx, fresh)
	if err != nil {
		return
	}
	isNewPrimary := known != "" && info["role"] == "master" && !sameServer(known, info.History())
	noticedMeanwhile := known != *e.history.Load()
	if !isNewPrimary || noticedMeanwhile {
		return
	}
	e.conn.target.retireConnections()
	e.approval.Store(nil)
	if e.isSilent() { // the check that is waiting for the old node would hold up every command
		e.conn.target.closeRetired()
	}
}
