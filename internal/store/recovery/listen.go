package recovery

import (
	"context"
	"log/slog"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sojourn-sessions/sojourn/internal/redis/redisconn"
	"github.com/sojourn-sessions/sojourn/internal/store/format"
)

const (
	// Each node of a Cluster passes on what any node publishes, so a few subscriptions are enough.
	maxSubscriptions = 3
	// subscribeRetry is the pause after a node has refused a subscription.
	subscribeRetry = 5 * time.Second
	// overlap is how long a node that the address has left is still heard, since other processes may not have left it yet.
	overlap = 15 * time.Second
)

// listeners holds the subscriptions by which a service hears the endings that other processes make.
type listeners struct {
	running    context.Context //nolint:containedctx // their lifetime; nil in a one-off command, which has none
	subscribed atomic.Int64
	warn       sync.Once
}

// subscription is the one to a node.
type subscription struct {
	history string
	stop    context.CancelFunc
	ended   chan struct{}
	retryAt time.Time
}

func (s *subscription) isOpen() bool {
	select {
	case <-s.ended:
		return false
	default:
		return s.ended != nil
	}
}

// Channel names the channel of a store's journal.
func Channel(keyPrefix string, db int) string {
	return keyPrefix + ":" + format.JournalChannel + strconv.Itoa(db)
}

// listen sees to it that a node is subscribed to, and reports whether that has only now succeeded.
func (r *Recovery) listen(primary redisconn.Primary, held *subscription) (isNew bool) {
	l, history := &r.listeners, primary.Info.History()
	switch {
	case l.running == nil, held.isOpen() && held.history == history, time.Now().Before(held.retryAt):
		return false
	case !held.isOpen() && l.subscribed.Load() >= maxSubscriptions:
		return false
	}
	if held.stop != nil {
		time.AfterFunc(overlap, held.stop)
	}
	ctx, stop := context.WithCancel(l.running) //nolint:gosec // called above, or ends with its parent
	confirmed, ended := make(chan struct{}), make(chan struct{})
	channel := Channel(r.scripts.KeyPrefix, r.scripts.Conn.DB())
	var err error // set before ended is closed
	*held = subscription{history: history, stop: stop, ended: ended}
	go func() {
		defer close(ended)
		var counted int64
		err = primary.Subscribe(ctx, []string{channel}, func() {
			counted = 1
			l.subscribed.Add(1)
			close(confirmed)
		}, func(_, message string) { r.Remember(format.JournalEntry(message)) })
		l.subscribed.Add(-counted)
	}()
	select {
	case <-confirmed:
		return true
	case <-ended:
		if redisconn.IsRefusal(err) && r.scripts.Opened.Load() { // until then, start-up may fail for a graver reason
			held.retryAt = time.Now().Add(subscribeRetry)
			l.warn.Do(func() {
				slog.Warn("this process cannot hear the endings that others make; give the Redis user the ACL of docs/security.md",
					"channel", channel, "error", err)
			})
		}
	case <-time.After(redisconn.Timeout / 5):
	}
	return false
}
