package redisconn

import (
	"context"
	"errors"
	"net"
	"time"

	"github.com/redis/go-redis/v9"
)

// Subscribe passes on what the node publishes on some channels, until ctx ends or the connection fails.
// It calls subscribed once the node has confirmed all of them. What the node publishes before that is lost.
func (n Node) Subscribe(ctx context.Context, channels []string, subscribed func(), heard func(channel, message string)) error {
	pubsub := n.Client.Subscribe(ctx, channels...)
	defer pubsub.Close() //nolint:errcheck // only read from
	defer context.AfterFunc(ctx, func() { _ = pubsub.Close() })()

	for pinged := false; ; {
		received, err := pubsub.ReceiveTimeout(ctx, 5*time.Second)
		var timeout net.Error
		if errors.As(err, &timeout) && timeout.Timeout() && !pinged {
			pinged, err = true, pubsub.Ping(ctx) // tells a quiet node from a dead one
		} else {
			pinged = false
		}
		if err != nil {
			return err
		}
		switch m := received.(type) {
		case *redis.Subscription:
			if m.Count == len(channels) {
				subscribed()
			}
		case *redis.Message:
			heard(m.Channel, m.Payload)
		}
	}
}
