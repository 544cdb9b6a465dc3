package eventlog

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store/format"
	"github.com/sojourn-sessions/sojourn/internal/store/script"
)

const (
	// maxSubscriptions is each realm's limit. It bounds the size of each partition's state.
	maxSubscriptions = 100
	// orphanAge is far longer than a subscription's positions can precede its entry in the meta.
	orphanAge = time.Minute
)

// Subscribe makes a subscription that starts from "now" or from the "oldest" event. One that
// exists keeps its position and takes the new types, and a webhook the new realm.
// Only a webhook's realm may be empty, for all.
func (l *Log) Subscribe(ctx context.Context, realm, name string, types session.Types, from string) (sub *format.Subscription, err error) {
	err = l.Catalog.UpdateSubscription(ctx, format.SubscriptionKey(realm, name), func(old *format.Subscription, now session.Time) (_ *format.Subscription, err error) {
		sub = old
		if sub == nil {
			others := slices.DeleteFunc(l.Catalog.CachedSubscriptions(), func(other *format.Subscription) bool {
				return !other.BelongsTo(cmp.Or(realm, session.DefaultRealm))
			})
			if len(others) >= maxSubscriptions {
				return nil, session.Errorf(session.ErrInvalid, "the realm has %d subscriptions, which is the most it can have", maxSubscriptions)
			}
			field := fmt.Sprintf("%s%d:%.6s", format.PlacePrefix, now, rand.Text())
			sub = &format.Subscription{Name: name, Realm: realm, CreatedAt: now, Field: field, Seal: format.Seal(rand.Text())}
			// Positions come first, so that it misses nothing once anyone can see it.
			err = script.Each(l.Scripts.Config.Partitions, func(p int) error { return l.initPosition(ctx, sub, p, from) })
		} else if sub.EventRealm() != (&format.Subscription{Name: name, Realm: realm}).EventRealm() {
			sub.Realm = realm
			err = script.Each(l.Scripts.Config.Partitions, func(p int) error {
				return l.Scripts.Recount(ctx, callFor(sub, p), script.RecountInputs{Field: sub.Field})
			})
		}
		sub.Realm, sub.Types = realm, slices.Compact(slices.Sorted(slices.Values(types)))
		return sub, err
	})
	return sub, err
}

func (l *Log) initPosition(ctx context.Context, sub *format.Subscription, partition int, from string) error {
	return l.Scripts.Subscribe(ctx, callFor(sub, partition), script.SubscribeInputs{Field: sub.Field, From: from})
}

// callFor runs a script in the realm whose events a subscription delivers.
func callFor(sub *format.Subscription, partition int) script.Call {
	return script.Call{Partition: partition, Caller: session.Caller{Realm: sub.EventRealm()}}
}

// Unsubscribe deletes one of a realm's subscriptions. An absent one is no error.
func (l *Log) Unsubscribe(ctx context.Context, realm, name string) error {
	var sub *format.Subscription
	err := l.Catalog.UpdateSubscription(ctx, format.SubscriptionKey(realm, name), func(old *format.Subscription, _ session.Time) (*format.Subscription, error) {
		if old != nil && !old.BelongsTo(realm) {
			return old, nil
		}
		sub = old
		return nil, nil
	})
	if err == nil && sub != nil {
		// The janitor drops the positions that this cannot reach.
		_ = script.Each(l.Scripts.Config.Partitions, func(p int) error { return l.dropPosition(ctx, p, sub.Field) })
	}
	return err
}

func (l *Log) dropPosition(ctx context.Context, partition int, field string) error {
	return l.Scripts.Unsubscribe(ctx, script.Call{Partition: partition, NoRetry: true}, script.UnsubscribeInputs{Field: field})
}

// DropOrphans removes, and counts, the positions in a partition that belong to no subscription.
// The state must have been read with AllPositions. Redis is asked only about a position that cached lacks.
func (l *Log) DropOrphans(ctx context.Context, state *format.State, cached []*format.Subscription) (dropped int, err error) {
	for field := range state.Fields {
		if age, isPlace := state.PlaceAge(field); !isPlace || age < orphanAge || hasField(cached, field) {
			continue
		}
		subs, failure := l.Catalog.Subscriptions(ctx)
		if failure == nil && !hasField(subs, field) {
			if failure = l.dropPosition(ctx, state.Partition, field); failure == nil {
				dropped++
			}
		}
		err = errors.Join(err, failure)
	}
	return dropped, err
}

func hasField(subs []*format.Subscription, field string) bool {
	return slices.ContainsFunc(subs, func(sub *format.Subscription) bool { return sub.Field == field })
}
