package recovery

import (
	"context"
	"time"

	"github.com/sojourn-sessions/sojourn/internal/redis/redisconn"
	"github.com/sojourn-sessions/sojourn/internal/store/format"
)

const (
	// Each node of a Cluster passes on what any node publishes, so a few subscriptions are enough.
	maxSubscriptions = 3
	// overlap is how long the subscription to a replaced primary is kept, since other processes may still write there.
	overlap = 15 * time.Second
)

// subscription is a subscription to the journal's channel on one node.
type subscription struct {
	history string
	stop    context.CancelFunc
	ended   chan struct{}
}

func (s *subscription) isOpen() bool {
	select {
	case <-s.ended:
		return false
	default:
		return s.ended != nil
	}
}

// listen subscribes to a node if that is needed, and reports whether it has made a new subscription.
func (r *Recovery) listen(primary redisconn.Primary, held *subscription) (isNew bool) {
	history := primary.Info.History()
	switch {
	case r.listening == nil, held.isOpen() && held.history == history:
		return false
	case !held.isOpen() && r.subscribed.Load() >= maxSubscriptions:
		return false
	}
	if held.stop != nil {
		time.AfterFunc(overlap, held.stop)
	}
	ctx, stop := context.WithCancel(r.listening) //nolint:gosec // called above, or ends with its parent
	confirmed, ended := make(chan struct{}), make(chan struct{})
	channel := format.ChannelName(r.scripts.KeyPrefix, r.scripts.Conn.DB())
	*held = subscription{history: history, stop: stop, ended: ended}
	go func() {
		defer close(ended)
		var counted int64
		// If this fails, the gauge shows it, and the next inspection subscribes again.
		_ = primary.Subscribe(ctx, []string{channel}, func() {
			counted = 1
			r.subscribed.Add(1)
			close(confirmed)
		}, func(_, message string) { r.Remember(format.JournalEntry(message)) })
		r.subscribed.Add(-counted)
	}()
	select {
	case <-confirmed:
		return true
	case <-ended:
	case <-time.After(redisconn.Timeout / 5):
	}
	return false
}
