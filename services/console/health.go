package console

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/sojourn-sessions/sojourn/internal/describe"
	"github.com/sojourn-sessions/sojourn/internal/redis/redisconn"
	"github.com/sojourn-sessions/sojourn/internal/store"
	"github.com/sojourn-sessions/sojourn/internal/store/format"
)

// maxDelay is how long work may wait for a janitor or a subscriber before that counts as trouble.
const maxDelay = time.Minute

// trouble says what is wrong, and what that means for users.
type trouble struct{ Title, Text string }

func (c *Console) findTroubles(ctx context.Context, states []format.State, subs []*format.Subscription) (found []trouble) {
	var silent int
	var overdue time.Duration
	for i := range states {
		if states[i].Err != nil {
			silent++
			continue
		}
		overdue = max(overdue, c.janitorDelay(&states[i]))
	}
	if silent > 0 {
		found = append(found, trouble{"Part of the store is not answering", fmt.Sprintf(
			"%d of %d partitions cannot be read. Their users can neither sign in nor be shown, and the figures below lack them.", silent, len(states))})
	}
	if c.IsRedisFull() {
		found = append(found, trouble{"Redis's memory is full", "Users who are signed in can go on, but new logins may fail. Redis needs more memory."})
	}
	switch running, err := c.store.Upkeep.Janitors(ctx); {
	case err == nil && running == 0:
		found = append(found, trouble{"No janitor is running",
			"Sessions still time out, but those endings do not show here, and webhooks are not sent. Someone needs to start sojourn janitor."})
	case overdue > maxDelay:
		found = append(found, trouble{"The janitor is behind", "Sessions still time out, but those endings show " + describe.Duration(overdue) + " late."})
	}
	for _, sub := range subs {
		if status := c.statusOf(sub, states); status.Trouble != "" {
			found = append(found, trouble{"The subscriber " + status.Name + " is in trouble", status.Trouble})
		}
	}
	return found
}

// janitorDelay is how long a deadline or an event has been waiting for a janitor.
func (c *Console) janitorDelay(state *format.State) time.Duration {
	late, _ := state.Overdue()
	return max(late, c.waitAfter(state, state.Consumed()))
}

// waitAfter is how long the event that follows a position has been in the log.
func (c *Console) waitAfter(state *format.State, position format.Position) time.Duration {
	if at, found := c.monitor.index.TimeAfter(state.Partition, position); found {
		return state.Now.Sub(at)
	}
	return 0
}

// explainOutage is store.Cause for a page.
func explainOutage(err error) string {
	cause, _, _ := strings.Cut(store.Cause(err), ";") // the rest is advice for a program
	if errors.Is(err, redisconn.ErrTooFewReplicas) {
		cause = "too few of Redis's replicas have confirmed the change"
	}
	return strings.ToUpper(cause[:1]) + cause[1:] + "."
}
