package webhook

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store"
	"github.com/sojourn-sessions/sojourn/internal/store/format"
)

// This file keeps the events that are set aside: a dead-letter list in the store's meta, which refers
// to events in the log. Each is posted again from time to time, so a wrong verdict loses nothing.

const (
	// maxSetAside keeps the meta small, which every process reads twice a second.
	maxSetAside = 100

	firstRetry, longestRetry = time.Minute, time.Hour
)

// describe gives the log's fields by which an operator finds an event.
func describe(event *session.Event, status int) []any {
	return []any{"event", event.ID, "type", event.Type, "realm", event.Realm, "user", event.UserID, "status", status}
}

func indexSetAside(d *format.Delivery, id string) int {
	return slices.IndexFunc(d.SetAside, func(aside format.SetAside) bool { return strings.EqualFold(aside.ID, id) })
}

// isDroppable reports whether an entry may be dropped from a full list. Only events that are too large may:
// any user can make those, while other refusals in such numbers mean that the receiver is partly broken.
func isDroppable(aside format.SetAside) bool { return aside.Status == http.StatusRequestEntityTooLarge }

func hasRoom(d *format.Delivery) bool {
	return len(d.SetAside) < maxSetAside || slices.ContainsFunc(d.SetAside, isDroppable)
}

// putAside adds an event to the list. Its partition may go on only if that succeeds.
func (s *Sender) putAside(ctx context.Context, sub *format.Subscription, number int, entry *format.Entry, refusal error) bool {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), metaTimeout)
	defer cancel()
	var added bool
	var dropped string
	status := statusOf(refusal)
	err := s.store.Catalog.UpdateDelivery(ctx, sub, func(d *format.Delivery, now session.Time) {
		added, dropped = hasRoom(d), ""
		if !added {
			return
		}
		if len(d.SetAside) >= maxSetAside {
			// The partition's own entries go first, so that one user's events do not displace all the others.
			oldest := slices.IndexFunc(d.SetAside, func(aside format.SetAside) bool { return isDroppable(aside) && aside.Partition == number })
			if oldest < 0 {
				oldest = slices.IndexFunc(d.SetAside, isDroppable)
			}
			dropped = d.SetAside[oldest].ID
			d.SetAside = slices.Delete(d.SetAside, oldest, oldest+1)
		}
		d.SetAside = append(d.SetAside, format.SetAside{
			ID: entry.Event.ID, Partition: number, Position: entry.Position.String(), Status: status, Since: now, Tried: now,
		})
	})
	if err != nil {
		s.storeFailure(ctx, "cannot set a webhook's event aside", err)
		return false
	}
	if !added {
		s.fullLog.Do(func() {
			s.log.Warn("a webhook refuses too many events to set more aside, so their partitions wait; mend the receiver", describe(&entry.Event, status)...)
		})
		return false
	}

	s.setAside.Inc()
	s.log.Warn("set aside an event that a webhook keeps refusing; its partition goes on", append(describe(&entry.Event, status), "error", refusal)...)
	if dropped != "" {
		s.lost.Inc()
		s.log.Warn("gave up an event that is too large for a webhook, to make room for another", "event", dropped)
	}
	if status == http.StatusRequestEntityTooLarge && !s.knownTooLarge(entry, refusal) {
		s.tooLarge.Store(int64(entry.Bytes))
	}
	return true
}

// retryIsDue doubles the time between an event's posts. A last post in the future shows that the clock was set back.
func retryIsDue(aside *format.SetAside, now session.Time) bool {
	waited := now.Sub(aside.Tried)
	return waited >= min(max(aside.Tried.Sub(aside.Since), firstRetry), longestRetry) || waited < -firstRetry
}

// startRetries gives one worker the events that are set aside in the observed partitions, which no other janitor serves.
func (s *Sender) startRetries(ctx context.Context, pool *errgroup.Group, sub *format.Subscription, states []format.State) {
	delivery := s.backoff.current(sub)
	s.awaitingRetry.Set(float64(len(delivery.SetAside)))
	if len(delivery.SetAside) == 0 || !s.retrying.CompareAndSwap(false, true) {
		return
	}
	pool.Go(func() error {
		defer s.retrying.Store(false)
		delivery := s.backoff.current(sub) // the last worker may have changed it meanwhile
		for _, aside := range delivery.SetAside {
			served := slices.ContainsFunc(states, func(state format.State) bool { return state.Partition == aside.Partition && state.Err == nil })
			aside.Skip = aside.Skip || slices.Contains(delivery.Skip, aside.ID)
			if served && (aside.Skip || retryIsDue(&aside, s.backoff.now())) && ctx.Err() == nil {
				s.retry(ctx, sub, &aside)
			}
		}
		return nil
	})
}

func (s *Sender) retry(ctx context.Context, sub *format.Subscription, aside *format.SetAside) {
	if aside.Skip {
		s.forget(ctx, sub, aside.ID)
		s.finishSkips(ctx, sub, []string{aside.ID})
		return
	}
	if s.backoff.blocks(s.backoff.current(sub)) {
		return
	}
	entry, err := readSetAside(ctx, s.store, aside)
	switch {
	case err != nil:
		s.storeFailure(ctx, "cannot read a webhook's events", err)
	case entry == nil:
		s.forget(ctx, sub, aside.ID)
		s.lost.Inc()
		s.log.Warn("the log dropped an event that was set aside before a webhook accepted it", "event", aside.ID)
	case !session.Types(s.endpoint.Types).Has(entry.Event.Type), s.endpoint.Realm != "" && s.endpoint.Realm != entry.Event.Realm:
		s.forget(ctx, sub, aside.ID) // the webhooks file has changed, and no longer selects it
	default:
		s.postLate(ctx, sub, entry)
	}
}

func (s *Sender) postLate(ctx context.Context, sub *format.Subscription, entry *format.Entry) {
	probe, admitted := s.backoff.admit(ctx, sub)
	if !admitted {
		return
	}
	err := s.post(ctx, entry, true)
	if err == nil {
		s.backoff.succeeded(ctx, sub, probe)
		s.forget(ctx, sub, entry.Event.ID)
		s.log.Info("a webhook accepted an event that was set aside", "event", entry.Event.ID)
		return
	}
	if ctx.Err() != nil {
		return
	}
	s.backoff.failed(ctx, sub, probe, err, !asksToWait(err))
	s.log.Warn("a webhook still refuses an event that is set aside", append(describe(&entry.Event, statusOf(err)), "error", err)...)
	s.backoff.update(ctx, sub, func(d *format.Delivery, now session.Time) {
		if i := indexSetAside(d, entry.Event.ID); i >= 0 {
			d.SetAside[i].Tried = now
		}
	})
}

func (s *Sender) forget(ctx context.Context, sub *format.Subscription, id string) {
	s.backoff.update(ctx, sub, func(d *format.Delivery, _ session.Time) {
		d.SetAside = slices.DeleteFunc(d.SetAside, func(aside format.SetAside) bool { return aside.ID == id })
		if len(d.SetAside) == 0 {
			d.SetAside = nil // only the zero Delivery leaves the meta
		}
	})
}

// readSetAside returns nil if the log no longer holds the event.
func readSetAside(ctx context.Context, sessions *store.Store, aside *format.SetAside) (*format.Entry, error) {
	before := format.ParsePosition(aside.Position)
	before.Sequence--
	chunk, err := sessions.Log.Read(ctx, aside.Partition, before, 1)
	if err != nil || len(chunk.Entries) == 0 || chunk.Entries[0].Event.ID != aside.ID {
		return nil, err
	}
	return &chunk.Entries[0], nil
}

// Skip asks the janitors to give up one event, which waits in a webhook's backlog or is set aside, and returns that event.
func Skip(ctx context.Context, sessions *store.Store, sub *format.Subscription, eventID string) (*session.Event, error) {
	delivery := sessions.Catalog.CachedDelivery(sub)
	i := indexSetAside(&delivery, eventID)
	if i < 0 {
		return sessions.Log.Skip(ctx, sub, eventID)
	}
	entry, err := readSetAside(ctx, sessions, &delivery.SetAside[i])
	if err != nil {
		return nil, err
	}
	if entry == nil {
		return nil, session.Errorf(session.ErrNotFound, "the log has dropped event %s", delivery.SetAside[i].ID)
	}
	return &entry.Event, sessions.Catalog.UpdateDelivery(ctx, sub, func(d *format.Delivery, _ session.Time) {
		if i := indexSetAside(d, eventID); i >= 0 {
			d.SetAside[i].Skip = true
		}
	})
}
