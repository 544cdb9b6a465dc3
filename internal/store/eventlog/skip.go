package eventlog

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store/format"
)

// Skip asks the janitors to pass over one event of a webhook's backlog, and returns that event.
// It also forgets earlier requests whose events have left the backlog.
func (l *Log) Skip(ctx context.Context, sub *format.Subscription, eventID string) (*session.Event, error) {
	event, err := l.findWaiting(ctx, sub, eventID)
	if err != nil {
		return nil, err
	}
	outdated := slices.DeleteFunc(l.Catalog.CachedDelivery(sub).Skip, func(id string) bool {
		_, err := l.findWaiting(ctx, sub, id)
		return !errors.Is(err, session.ErrNotFound)
	})
	return event, l.Catalog.UpdateDelivery(ctx, sub, func(d *format.Delivery, _ session.Time) {
		d.Skip = append(slices.DeleteFunc(d.Skip, func(id string) bool { return id == event.ID || slices.Contains(outdated, id) }), event.ID)
	})
}

// findWaiting returns an event that a subscription has yet to deliver, or ErrNotFound.
func (l *Log) findWaiting(ctx context.Context, sub *format.Subscription, eventID string) (*session.Event, error) {
	var partition int
	var sequence int64
	if _, err := fmt.Sscanf(eventID, "%d-%d-", &partition, &sequence); err != nil || partition < 0 || partition >= l.Scripts.Config.Partitions {
		return nil, session.Errorf(session.ErrInvalid, "that is not the id of an event of this store; one looks like 17-2048-9f3c01d2ab47")
	}
	state := l.QueryStates(ctx, StateQuery{Partitions: []int{partition}, Subscriptions: []*format.Subscription{sub}})[0]
	if state.Err != nil {
		return nil, state.Err
	}
	position, _, _ := strings.Cut(state.Fields[sub.Field], " ")
	start := format.ParsePosition(position)
	start.Foreign = 0 // Read takes an entry's id

	for chunk := (Chunk{Reached: start}); !chunk.AtEnd && chunk.Reached.Sequence < sequence; {
		var err error
		if chunk, err = l.Read(ctx, partition, chunk.Reached, 256<<10); err != nil {
			return nil, err
		}
		for _, entry := range chunk.Entries {
			if strings.EqualFold(entry.Event.ID, eventID) && sub.Types.Has(entry.Event.Type) {
				return &entry.Event, nil
			}
		}
	}
	return nil, session.Errorf(session.ErrNotFound, "event %d-%d-… is not in the backlog: it was delivered, skipped or dropped, or its id is mistyped", partition, sequence)
}
