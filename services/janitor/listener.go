package janitor

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sojourn-sessions/sojourn/internal/pause"
	"github.com/sojourn-sessions/sojourn/internal/redis/redisconn"
	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store/upkeep"
)

const topologyInterval = 2 * time.Second

// listener reaps a session as soon as Redis announces that its timer has expired. That only shortens
// the wait for the sweep, so whatever fails or overflows here is left to the sweep.
type listener struct {
	upkeep  *upkeep.Upkeep
	members *membership
	limiter limiter
	log     retryLog
	metrics *metrics
	evicted func(partition int)
}

// run keeps one subscription on each primary.
func (l *listener) run(ctx context.Context) {
	expired := newInbox[session.ID](upkeep.ReapBatch)
	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() { l.reapNotified(ctx, expired) })

	subscriptions := map[redisconn.Node]context.CancelFunc{}
	for wait := time.Duration(0); pause.For(ctx, wait); wait = topologyInterval {
		nodes, err := l.upkeep.Primaries(ctx)
		if err != nil && !errors.Is(err, redisconn.ErrNotPrimary) { // a demoted node announces no expiry, so its subscription is stopped below
			continue
		}
		for node, stop := range subscriptions {
			if !slices.Contains(nodes, node) {
				stop()
				delete(subscriptions, node)
			}
		}
		for _, node := range nodes {
			if subscriptions[node] == nil {
				ctx, stop := context.WithCancel(ctx) //nolint:gosec // called above, or ends with its parent
				subscriptions[node] = stop
				running.Go(func() { l.listen(ctx, node, expired) })
			}
		}
	}
}

func (l *listener) listen(ctx context.Context, node redisconn.Node, expired *inbox[session.ID]) {
	for failures := 0; ; failures++ {
		subscribed := false
		err := l.upkeep.Listen(ctx, node, upkeep.Listener{
			Subscribed: sync.OnceFunc(func() {
				subscribed, failures = true, 0
				l.metrics.listening.Inc()
			}),
			Expired: func(partition int, id session.ID) {
				if l.members.owns(partition) {
					expired.add(partition, id)
				}
			},
			Evicted: func(partition int) {
				if l.members.owns(partition) {
					l.metrics.evicted.Inc()
					l.evicted(partition)
				}
			},
		})
		if subscribed {
			l.metrics.listening.Dec()
		}
		if failures == 0 && ctx.Err() == nil {
			l.log.Info("not hearing a node's notifications; the sweep does without", "node", node.Addr, "error", err)
		}
		if !pause.For(ctx, min(time.Second<<min(failures, 5), 30*time.Second)/4) {
			return
		}
	}
}

func (l *listener) reapNotified(ctx context.Context, expired *inbox[session.ID]) {
	for due := expired.take(ctx); due != nil; due = expired.take(ctx) {
		var group errgroup.Group
		for partition, ids := range due {
			group.Go(func() error {
				return l.limiter.run(ctx, int64(len(ids)), func() error {
					reaped, err := l.upkeep.Reap(ctx, partition, ids)
					l.metrics.countReaped(byNotification, reaped.Delays)
					return err
				})
			})
		}
		l.log.failure(ctx, "cannot reap a notified session", group.Wait())
	}
}
