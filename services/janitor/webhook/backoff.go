package webhook

import (
	"context"
	"crypto/rand"
	"errors"
	mathrand "math/rand/v2"
	"net/http"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store/catalog"
	"github.com/sojourn-sessions/sojourn/internal/store/format"
)

// metaTimeout is how long a change of the backoff waits for the shard that holds the meta.
const metaTimeout = 2 * time.Second

// pauseAfter doubles from a second to half a minute, less a random part of up to a third.
func pauseAfter(failures int) time.Duration {
	pause := min(time.Second<<min(max(failures-1, 0), 5), 30*time.Second)
	return pause - jitter(pause/3)
}

func jitter(most time.Duration) time.Duration {
	return mathrand.N(most + 1) //nolint:gosec // it only spreads retries
}

// backoff is the one pause that all partitions and all janitors keep after an endpoint has failed.
// It lives in the store's meta, which every janitor reads twice a second anyway. When the pause is
// over, one post goes out as a probe, and only its success lets the others follow.
type backoff struct {
	catalog *catalog.Catalog
	urlHash string
	clock   atomic.Int64 // how many milliseconds Redis's clock is ahead of this host's

	mu sync.Mutex // is held during an update
	// While the meta cannot be written, this janitor keeps the backoff to itself.
	unsaved atomic.Pointer[unsavedChange]
}

// unsavedChange stands in for the meta's value for as long as that is still from.
type unsavedChange struct {
	sub      string
	from, to format.Delivery
}

func (b *backoff) setClock(now session.Time) { b.clock.Store(int64(now - session.TimeOf(time.Now()))) }

func (b *backoff) now() session.Time {
	return session.TimeOf(time.Now()) + session.Time(b.clock.Load())
}

func (b *backoff) current(sub *format.Subscription) format.Delivery {
	cached := b.catalog.CachedDelivery(sub)
	if unsaved := b.unsaved.Load(); unsaved != nil && unsaved.sub == sub.Field && reflect.DeepEqual(unsaved.from, cached) {
		return unsaved.to
	}
	return cached
}

func (b *backoff) update(ctx context.Context, sub *format.Subscription, change func(*format.Delivery, session.Time)) {
	// The wait for the lock counts too, so that no worker outlasts its partition's lease here.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), metaTimeout)
	defer cancel()
	b.mu.Lock()
	defer b.mu.Unlock()
	next := b.current(sub)
	if b.catalog.UpdateDelivery(ctx, sub, change) == nil {
		b.unsaved.Store(nil)
		return
	}
	next.Skip, next.SetAside = slices.Clone(next.Skip), slices.Clone(next.SetAside)
	change(&next, b.now())
	b.unsaved.Store(&unsavedChange{sub: sub.Field, from: b.catalog.CachedDelivery(sub), to: next})
}

// paused reports whether the pause is still running. One that is longer than any pause was set before the clock was set back.
func paused(d *format.Delivery, now session.Time) bool {
	return d.Until > now && d.Until.Sub(now) < 2*maxRetryAfter
}

// blocks reports whether nothing may be posted just now, not even a probe.
func (b *backoff) blocks(d format.Delivery) bool { return d.Gone == b.urlHash || paused(&d, b.now()) }

// admit reports whether a post may go out. If that post is the probe, it also returns the probe's id.
func (b *backoff) admit(ctx context.Context, sub *format.Subscription) (probe string, admitted bool) {
	if d := b.current(sub); b.blocks(d) {
		return "", false
	} else if d.Failures == 0 {
		return "", true
	}
	b.update(ctx, sub, func(d *format.Delivery, now session.Time) {
		probe, admitted = "", d.Gone != b.urlHash && !paused(d, now)
		if admitted && d.Failures > 0 {
			// If this janitor dies, another sends a probe once this one must have timed out.
			probe = rand.Text()
			d.Probe, d.Until = probe, now.Add(postTimeout+metaTimeout)
		}
	})
	return probe, admitted
}

// succeeded ends the backoff if the post was its probe. Any other post began before the failure, and proves nothing.
func (b *backoff) succeeded(ctx context.Context, sub *format.Subscription, probe string) {
	if probe == "" {
		return
	}
	b.update(ctx, sub, func(d *format.Delivery, _ session.Time) {
		if d.Probe == probe {
			*d = format.Delivery{Skip: d.Skip, SetAside: d.SetAside}
		}
	})
}

// failed starts or lengthens the pause. refusedAgain means that the endpoint may be well and dislike only
// this event, which it has refused before. Such an event must not slow down the others.
func (b *backoff) failed(ctx context.Context, sub *format.Subscription, probe string, err error, refusedAgain bool) {
	if refusedAgain && probe == "" {
		return
	}
	refusal, answered := errors.AsType[*refusalError](err)
	b.update(ctx, sub, func(d *format.Delivery, now session.Time) {
		// Posts that were under way together fail together, and count as one failure.
		if d.Failures == 0 || probe != "" && d.Probe == probe {
			if !refusedAgain {
				d.Failures++
			}
			d.Probe, d.Until = "", now.Add(pauseAfter(d.Failures))
		}
		if answered && refusal.retryAfter > 0 {
			d.Probe, d.Until = "", max(d.Until, now.Add(refusal.retryAfter+jitter(refusal.retryAfter/10)))
		}
		if answered && refusal.status == http.StatusGone {
			d.Probe, d.Gone = "", b.urlHash
		}
	})
}

// Resume ends a webhook's backoff, enables it again after a 410, and has the events that are set aside
// posted at once. It reports whether there was any of that to do.
func Resume(ctx context.Context, c *catalog.Catalog, sub *format.Subscription) (wasHeld bool, err error) {
	err = c.UpdateDelivery(ctx, sub, func(d *format.Delivery, _ session.Time) {
		wasHeld = d.Failures > 0 || len(d.SetAside) > 0
		*d = format.Delivery{Skip: d.Skip, SetAside: d.SetAside}
		for i := range d.SetAside {
			d.SetAside[i].Tried = 0
		}
	})
	return wasHeld, err
}
