package feed

import (
	"context"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/sojourn-sessions/sojourn/internal/redis/redisconn"
	"github.com/sojourn-sessions/sojourn/internal/store/eventlog"
	"github.com/sojourn-sessions/sojourn/internal/store/format"
)

// recheckInterval is how long a subscription is trusted to stay caught up in a partition whose head
// has not moved. A position goes back only if a failover or a restore loses an acknowledgement.
const recheckInterval = time.Minute

// pullers is what one process's pulls of a subscription share.
type pullers struct {
	waitQueue *semaphore.Weighted // held by the first of the long polls that wait
	lock      *semaphore.Weighted // guards the fields below; unlike a mutex, it can be given up on

	// What findBacklog found, and when the poll that it used began.
	polled  time.Time
	sub     *format.Subscription
	backlog []format.State // the partitions with something to deliver that no pull has taken since
	err     error

	// caughtUp holds, by partition, a head up to which the subscription has passed every event.
	// While the head stays there, the subscription's position need not be read.
	caughtUp      []format.Position
	caughtUpSince time.Time
}

// pullersOf returns the subscription too, as the cache has it.
func (f *Feed) pullersOf(ctx context.Context, key string) (*pullers, *format.Subscription, error) {
	sub, err := f.store.Catalog.Subscription(ctx, key)
	if err != nil {
		return nil, nil, err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.pullers[key] == nil {
		existing := f.store.Catalog.CachedSubscriptions()
		maps.DeleteFunc(f.pullers, func(key string, _ *pullers) bool {
			return !slices.ContainsFunc(existing, func(sub *format.Subscription) bool { return sub.Key() == key })
		})
		f.pullers[key] = &pullers{waitQueue: semaphore.NewWeighted(1), lock: semaphore.NewWeighted(1), sub: sub}
	}
	return f.pullers[key], sub, nil
}

// findBacklog reads the subscription's position in the partitions where the latest poll shows new events.
func (f *Feed) findBacklog(ctx context.Context, group *pullers) {
	// Other pulls share the result, so it must not fail because this one's caller has left.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), redisconn.Timeout)
	defer cancel()
	latest := f.latestPoll()
	group.polled, group.backlog, group.err = latest.began, nil, latest.err
	if group.err != nil {
		return
	}
	sub, err := f.store.Catalog.CurrentSubscription(ctx, group.sub.Key())
	if err != nil {
		group.err = err
		return
	}
	if sub.Field != group.sub.Field || time.Since(group.caughtUpSince) > recheckInterval {
		group.caughtUp, group.caughtUpSince = make([]format.Position, len(latest.states)), time.Now()
	}
	group.sub = sub

	query := eventlog.StateQuery{Subscriptions: []*format.Subscription{sub}}
	for p := range latest.states {
		if state := &latest.states[p]; state.Err == nil && state.Head != group.caughtUp[p] {
			query.Partitions = append(query.Partitions, p)
		}
	}
	if len(query.Partitions) == 0 {
		return
	}
	var states []format.State
	states, group.err = f.readStates(ctx, query)
	for _, state := range states {
		switch progress := state.Progress(sub); {
		case state.Err != nil, progress.Leased:
		case progress.CaughtUp():
			group.caughtUp[state.Partition] = state.Head
		default:
			group.backlog = append(group.backlog, state)
		}
	}
}

// remove takes a delivery's partitions off the backlog. An empty delivery has tried them all.
func (p *pullers) remove(delivery *eventlog.Delivery) {
	leased := map[int]bool{}
	for _, batch := range delivery.Batches {
		leased[batch.Partition] = true
	}
	p.backlog = slices.DeleteFunc(p.backlog, func(state format.State) bool { return len(leased) == 0 || leased[state.Partition] })
}
