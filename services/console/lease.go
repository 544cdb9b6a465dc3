package console

import (
	"context"
	"crypto/rand"
	"time"

	"github.com/sojourn-sessions/sojourn/internal/pause"
	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store"
	"github.com/sojourn-sessions/sojourn/internal/store/format"
)

// actionLease is the right to act on one user. Only one request of all the console's replicas has it at a time.
type actionLease struct {
	store      *store.Store
	caller     session.Caller
	user, form store.Attempt
	isRepeat   bool // an earlier request with the same form has succeeded
}

func (c *Console) awaitLease(ctx context.Context, caller session.Caller, userID, formID string) (*actionLease, error) {
	holder := rand.Text()
	l := &actionLease{
		store: c.store, caller: caller,
		user: store.Attempt{Work: "console\x00" + userID, UserID: userID, Holder: holder, Hold: pageTimeout, Kept: pageTimeout},
		form: store.Attempt{Work: "console\x00" + userID + "\x00" + formID, UserID: userID, Holder: holder, Kept: time.Millisecond},
	}
	for {
		lease, err := c.store.TakeLease(ctx, caller, l.user)
		if err != nil {
			return nil, err
		} else if lease.Granted {
			break
		}
		pause.For(ctx, 20*time.Millisecond)
	}
	lease, err := c.store.TakeLease(ctx, caller, l.form) // it is held only by markDone
	l.isRepeat = !lease.Granted
	if err != nil {
		l.release(ctx)
	}
	return l, err
}

// markDone may fail. A repeat then finds the user's state changed, and asks again.
func (l *actionLease) markDone(ctx context.Context) {
	l.form.Hold, l.form.Kept = format.RepeatTime, format.RepeatTime
	_, _ = l.store.TakeLease(ctx, l.caller, l.form)
}

// release may fail. The lease then ends by itself.
func (l *actionLease) release(ctx context.Context) {
	l.user.Hold, l.user.Kept = 0, time.Millisecond
	_, _ = l.store.TakeLease(ctx, l.caller, l.user)
}
