package webhook

import (
	"context"
	"slices"
	"time"

	"github.com/sojourn-sessions/sojourn/internal/redis/redisconn"
	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store/format"
)

const (
	batchSize = 100
	// timeSlice is how long one partition keeps a worker. That time, the last post and three changes of
	// the backoff fit within format.Lease.
	timeSlice = 5 * time.Second
)

// outcome is how far a worker came in one batch.
type outcome struct {
	handled int           // how many of its first events were accepted, skipped or set aside
	skipped []string      // the ids of the skipped ones
	pause   time.Duration // before the next event may be tried again, if it failed
}

// deliverPartition posts a partition's events until there are none, one cannot be posted, or timeSlice is over.
func (s *Sender) deliverPartition(ctx context.Context, sub *format.Subscription, number int) error {
	for until := time.Now().Add(timeSlice); time.Now().Before(until) && ctx.Err() == nil && !s.backoff.blocks(s.backoff.current(sub)); {
		delivery, err := s.store.Log.Pull(ctx, sub, s.readProgress(ctx, sub, number), batchSize)
		if err != nil || len(delivery.Batches) == 0 {
			return err
		}
		batch := &delivery.Batches[0]
		done := s.postBatch(ctx, sub, number, batch.Entries, until)

		// What was accepted is acknowledged even during a shutdown, or it would be posted twice.
		acking, cancel := context.WithTimeout(context.WithoutCancel(ctx), redisconn.Timeout)
		err = s.store.Log.AckPart(acking, delivery, batch, done.handled, done.pause)
		cancel()
		if err != nil {
			return err
		}
		if done.handled > 0 || len(batch.Entries) == 0 {
			s.lost.Add(float64(batch.Lost))
		}
		s.finishSkips(ctx, sub, done.skipped)
		if done.handled < len(batch.Entries) {
			break
		}
	}
	return nil
}

func (s *Sender) postBatch(ctx context.Context, sub *format.Subscription, number int, entries []format.Entry, until time.Time) (done outcome) {
	p := &s.partitions[number]
	for ; done.handled < len(entries) && time.Now().Before(until); done.handled++ {
		entry := &entries[done.handled]
		id, delivery := entry.Event.ID, s.backoff.current(sub)
		if id != p.failing.id {
			p.failing = failingEvent{id: id}
			p.failures.Store(0)
		}
		if id == p.postedEarly.id || indexSetAside(&delivery, id) >= 0 {
			continue
		}
		if slices.Contains(delivery.Skip, id) {
			done.skipped = append(done.skipped, id)
			continue
		}
		probe, admitted := s.backoff.admit(ctx, sub)
		if !admitted {
			break
		}
		err := s.post(ctx, entry, false)
		if err == nil {
			p.failures.Store(0)
			if entry.Event.UserID == p.postedEarly.user {
				p.postedEarly.id = "" // it overtook this event, so the receiver gets it again in its place
			}
			s.backoff.succeeded(ctx, sub, probe)
			continue
		}
		if ctx.Err() != nil {
			break
		}
		var goOn bool
		if goOn, done.pause = s.handleFailure(ctx, sub, number, entries[done.handled:], until, probe, err); !goOn {
			break
		}
	}
	return done
}

// finishSkips counts the events that were passed over, and removes the requests to skip them.
func (s *Sender) finishSkips(ctx context.Context, sub *format.Subscription, skipped []string) {
	for _, id := range skipped {
		s.skipped.Inc()
		s.log.Warn("skipped an event, as an operator asked", "event", id)
		s.backoff.update(ctx, sub, func(d *format.Delivery, _ session.Time) {
			d.Skip = slices.DeleteFunc(d.Skip, func(other string) bool { return other == id })
		})
	}
}
