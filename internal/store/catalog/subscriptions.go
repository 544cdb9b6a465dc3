package catalog

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store/format"
)

// metaTimeout is how long a request waits for the meta when the cache could answer it.
const metaTimeout = 500 * time.Millisecond

// ErrNoSubscription is an ErrNotFound.
var ErrNoSubscription = session.Errorf(session.ErrNotFound, "no subscription has that name")

// Subscription returns one, by its format.SubscriptionKey, as it was at most a second ago.
func (c *Catalog) Subscription(ctx context.Context, key string) (*format.Subscription, error) {
	return lookUp(ctx, c, func(s *snapshot) *format.Subscription { return s.subscriptions[key] }, ErrNoSubscription)
}

// CurrentSubscription returns one as it is now or, while the meta's shard is unreachable, as it was.
func (c *Catalog) CurrentSubscription(ctx context.Context, key string) (*format.Subscription, error) {
	brief, cancel := context.WithTimeout(ctx, metaTimeout)
	defer cancel()
	if !c.unreachable.Load() && c.hasChanged(brief, format.MetaSubscription+key) {
		_, _ = c.current(brief) // else the cache answers
	}
	return c.Subscription(ctx, key)
}

// hasChanged reports whether Redis shows that one field differs from the cache. Unlike a refresh, that
// costs the same however many subscriptions there are.
func (c *Catalog) hasChanged(ctx context.Context, field string) bool {
	key := format.MetaKey(c.meta.prefix)
	stored := redis.NewStringCmd(ctx, "hget", key, field)
	_, err := c.meta.conn.Read(ctx, key, stored)
	return err == nil && stored.Val() != c.cache.Load().fields[field]
}

// Subscriptions returns all as they are now, by name.
func (c *Catalog) Subscriptions(ctx context.Context) ([]*format.Subscription, error) {
	_, err := c.current(ctx)
	return c.CachedSubscriptions(), err
}

// CachedSubscriptions returns all as they were at most a second ago, by name.
func (c *Catalog) CachedSubscriptions() []*format.Subscription {
	return slices.SortedFunc(maps.Values(c.cache.Load().subscriptions), func(a, b *format.Subscription) int { return cmp.Compare(a.Key(), b.Key()) })
}

// UpdateSubscription stores what change makes of a subscription, where nil is an absent one.
// It may call change more than once.
func (c *Catalog) UpdateSubscription(ctx context.Context, key string, change func(old *format.Subscription, now session.Time) (*format.Subscription, error)) error {
	return c.change(ctx, func() error { return update(ctx, c.meta, format.MetaSubscription+key, change) })
}
