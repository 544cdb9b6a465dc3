package feed

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/sojourn-sessions/sojourn/internal/redis/redisconn"
	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store"
	"github.com/sojourn-sessions/sojourn/internal/store/eventlog"
	"github.com/sojourn-sessions/sojourn/internal/store/format"
)

const (
	// maxBatchBytes bounds the batches that one process is fetching or sending to its pullers.
	maxBatchBytes = 24 << 20
	// encodeTime is the longest that a fetched batch counts, so that slow clients cannot stop other pulls.
	// By then only its JSON is left, which the API bounds.
	encodeTime = time.Second
	// eventOverhead is about what an event takes in memory and in JSON, beside its data.
	eventOverhead = 1 << 10
)

// ErrBusy means that a pull waited in vain for the pulls ahead of it.
var ErrBusy = session.Unavailable(errors.New("too many batches are being pulled"))

// Batch is the answer to one pull.
type Batch struct {
	Events   []session.Event
	AckToken string
	Lost     int64
}

// Pull leases up to limit events of the subscription that has a format.SubscriptionKey, and waits for some if there are none. It
// passes over a partition that cannot answer, and fails if none can. The batch counts against
// maxBatchBytes until ctx ends, so ctx should end once the batch has been sent.
func (f *Feed) Pull(ctx context.Context, key string, limit int, wait time.Duration) (Batch, error) {
	until := time.Now().Add(wait)
	group, sub, err := f.pullersOf(ctx, key)
	if err != nil {
		return Batch{}, err
	}
	// A poll that begins after the pull does shows every event that the caller knows to be written.
	first := f.soonestPoll()
	<-first.done
	delivery, err := f.lease(ctx, group, first, limit)
	if wait > 0 && (errors.Is(err, ErrBusy) || err == nil && len(delivery.Batches) == 0) {
		delivery, err = f.await(ctx, group, limit, until)
	}
	if err != nil {
		return Batch{}, err
	}
	return batchOf(cmp.Or(delivery, eventlog.NewDelivery(sub))), nil
}

// await leases the first events that arrive, and returns nil if none do in time. The long polls of
// a subscription wait in a queue, and only the first one follows the polls. The others therefore cost
// nothing while they wait, and a new event wakes one of them rather than all.
func (f *Feed) await(ctx context.Context, group *pullers, limit int, until time.Time) (*eventlog.Delivery, error) {
	waiting, cancel := context.WithDeadline(ctx, until)
	defer cancel()
	defer context.AfterFunc(f.open, cancel)()
	if group.waitQueue.Acquire(waiting, 1) != nil {
		return nil, nil
	}
	defer group.waitQueue.Release(1)

	for seen := f.latestPoll(); waiting.Err() == nil; {
		// The lease gets ctx, because events that it has leased must be returned even if the wait is over by then.
		if delivery, err := f.lease(ctx, group, seen, limit); !errors.Is(err, ErrBusy) && (err != nil || len(delivery.Batches) > 0) {
			return delivery, err
		}
		seen = f.nextPoll(pollInterval)
		select {
		case <-seen.done:
		case <-waiting.Done():
		}
	}
	return nil, nil
}

// lease leases what a poll, or a later one, has shown and no other pull has taken.
func (f *Feed) lease(request context.Context, group *pullers, seen *poll, limit int) (*eventlog.Delivery, error) {
	if seen.err != nil {
		return nil, seen.err
	}
	queued, leave := context.WithTimeout(request, redisconn.Timeout)
	defer leave()
	if group.lock.Acquire(queued, 1) != nil {
		return nil, ErrBusy
	}
	defer group.lock.Release(1)

	if group.polled.Before(seen.began) {
		f.findBacklog(request, group)
	}
	if group.err != nil || len(group.backlog) == 0 {
		return eventlog.NewDelivery(group.sub), group.err
	}

	if f.batchBytes.Acquire(queued, eventlog.MaxDeliveryBytes) != nil {
		return nil, ErrBusy
	}
	// The scripts get their full time, because a batch whose reply comes too late stays leased.
	ctx, cancel := context.WithTimeout(request, redisconn.Timeout)
	defer cancel()
	delivery, err := f.store.Log.Pull(ctx, group.sub, group.backlog, limit)
	if delivery != nil && store.IsMoving(err) {
		err = nil
	}
	var held int64
	if err == nil {
		group.remove(delivery)
		for _, batch := range delivery.Batches {
			held = min(held+int64(batch.Bytes+len(batch.Entries)*eventOverhead), eventlog.MaxDeliveryBytes)
		}
		sending, stop := context.WithTimeout(request, encodeTime)
		context.AfterFunc(sending, func() {
			stop()
			f.batchBytes.Release(held)
		})
	}
	f.batchBytes.Release(eventlog.MaxDeliveryBytes - held)
	return delivery, err
}

func batchOf(delivery *eventlog.Delivery) Batch {
	batch := Batch{AckToken: delivery.AckToken()}
	var entries []*format.Entry
	for _, part := range delivery.Batches {
		batch.Lost += part.Lost
		for i := range part.Entries {
			entries = append(entries, &part.Entries[i])
		}
	}
	// Sort by position, which only rises within a partition. An event's time falls if the clock is set back.
	slices.SortStableFunc(entries, func(a, b *format.Entry) int { return cmp.Compare(a.Position.At, b.Position.At) })
	for _, entry := range entries {
		batch.Events = append(batch.Events, entry.Event)
	}
	return batch
}
