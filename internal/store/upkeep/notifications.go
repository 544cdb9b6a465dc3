package upkeep

import (
	"context"
	"fmt"
	"strings"

	"github.com/sojourn-sessions/sojourn/internal/redis/redisconn"
	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store/format"
)

// Listener hears what one node says about this store's keys.
type Listener struct {
	Subscribed func()
	Expired    func(partition int, id session.ID) // a timer ran out
	Evicted    func(partition int)
}

// Primaries returns the nodes that hold the store.
func (u *Upkeep) Primaries(ctx context.Context) ([]redisconn.Node, error) {
	nodes, err := u.Scripts.Conn.Primaries(ctx)
	return nodes, session.Unavailable(err)
}

// Listen passes on a node's notifications until ctx ends or the connection fails. What the node
// sends while nobody listens is lost.
func (u *Upkeep) Listen(ctx context.Context, node redisconn.Node, l Listener) error {
	channel := fmt.Sprintf("__keyevent@%d__:", u.Scripts.Conn.DB())
	expired, evicted := channel+"expired", channel+"evicted"
	return node.Subscribe(ctx, []string{expired, evicted}, l.Subscribed, func(channel, key string) {
		partition, rest, ours := u.Scripts.Split(key)
		if id, timer := strings.CutPrefix(rest, format.TimerKey); ours && timer && channel == expired {
			l.Expired(partition, session.ID(id))
		} else if ours && channel == evicted {
			l.Evicted(partition)
		}
	})
}
