package checker

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/sojourn-sessions/sojourn/internal/store/format"
)

// loss is a step that Redis took by itself, somewhere between two times.
type loss struct {
	kind     Kind
	from, to time.Time
	affects  func(userID string) bool
	// scrambles leaves the answers between the two times unchecked.
	scrambles bool
}

// Wiped tells the model that all data was deleted at one moment between from and to.
func (l *Load) Wiped(from, to time.Time) {
	l.addLoss(loss{kind: wipe, from: from, to: to, affects: func(string) bool { return true }})
}

// Failover describes how an older copy of the data took over: a replica, or the file from which Redis restarted.
type Failover struct {
	Synced   time.Time                // the copy had every write that was made before this
	Detached time.Time                // and none that was made after this, unless it is zero
	Failed   time.Time                // the primary worked until this
	Promoted time.Time                // the copy had taken over by this
	Affects  func(userID string) bool // of Record.User
}

// FailedOver tells the model that the affected users lost the logins and patches that the copy lacked.
// No other loss is allowed. Two calls with one Synced mean that the same copy took over twice.
func (l *Load) FailedOver(f Failover) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if n := len(l.losses); n > 0 && l.lastSynced.Equal(f.Synced) {
		l.losses[n-1].kind = restore
	} else {
		l.losses = append(l.losses, loss{kind: detach, from: f.Synced, to: cmp.Or(f.Detached, f.Promoted), affects: f.Affects})
	}
	l.losses = append(l.losses, loss{kind: promote, from: f.Failed, to: f.Promoted, affects: f.Affects})
	l.lastSynced = f.Synced
}

// Scrambled tells the checker that nothing was promised to the affected users between from and now,
// and that they have just been revoked and unlocked. The load must be paused at both times.
// Their tokens, those of the meantime included, must stay ended. Their events are not checked.
//
// The model forgets these users, but a revocation leaves two things in Redis: the markers that answer a repeated
// request, and which cookies have just been replaced. So no earlier request is repeated, and Scrambled returns
// only when none of their cookies is late any more.
func (l *Load) Scrambled(from time.Time, affects func(userID string) bool) error {
	for _, h := range l.users() {
		if !affects(h.name()) {
			continue
		}
		h.repeatables = nil
		if err := l.awaitNoLateCookie(h); err != nil {
			return err
		}
	}
	l.addLoss(loss{kind: wipe, from: from, to: time.Now(), affects: affects, scrambles: true})
	return nil
}

// awaitNoLateCookie waits until a read of each of a revoked user's cookies finds nothing at all.
func (l *Load) awaitNoLateCookie(h *history) error {
	if !h.browser {
		return nil
	}
	for _, token := range h.tokens {
		var out Output
		settled := eventually(func() bool {
			out = l.do(h, 0, 0, Input{Kind: Read, Token: token})
			return !out.Unknown() && !out.Late
		})
		if !settled || out.Status != http.StatusNotFound {
			return fmt.Errorf("%q was revoked, but %s", h.name(), describe(Input{Kind: Read, Token: token}, out))
		}
	}
	return nil
}

// hides reports whether the operation is one of which nothing is promised.
func (s loss) hides(r Record) bool {
	return s.scrambles && r.Call.After(s.from) && r.Call.Before(s.to)
}

func (l *Load) wasScrambled(in realm, userID string) bool {
	anonymous := userID == "" // a visitor may be in any partition
	return slices.ContainsFunc(l.losses, func(s loss) bool { return s.scrambles && (anonymous || s.affects(format.InRealm(in.name, userID))) })
}

func (l *Load) addLoss(s loss) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.losses = append(l.losses, s)
}

func (s loss) record(userID string) Record {
	return Record{
		User: userID, Client: clientsPerUser, Call: s.from, Return: s.to,
		Input: Input{Kind: s.kind}, Output: Output{Status: http.StatusOK},
	}
}

// excuse weakens the answers that depend on a partition other than the user's, if Redis may have lost
// data there: a visitor may have vanished or returned, and a foreign token may have lost its alias.
func (l *Load) excuse(model Model, records []Record) []Record {
	imported := map[string]time.Time{} // when each foreign token was first sent
	for _, r := range records {
		if first, seen := imported[r.Input.Token]; r.Input.Kind == Import && (!seen || r.Call.Before(first)) {
			imported[r.Input.Token] = r.Call
		}
	}
	var kept []Record
	for _, r := range records {
		since := imported[r.Input.Token]
		if r.Input.Visitor != nil {
			since = r.Input.Visitor.arrived
		} else if r.Input.Kind == Login {
			since = r.Input.sent
		}
		exposed := model.Evicting || slices.ContainsFunc(l.losses, func(s loss) bool {
			return s.kind != detach && since.Before(s.to) && (r.Return.After(s.from) || r.Output.Unknown())
		})
		if in := r.Input; in.Kind == Login && in.Visitor != nil && mayBeErasedBetween(records, since, r.latestEffect()) {
			exposed = true // an erasure takes the copy of the visitor from which a second click inherits
		}
		switch {
		case !exposed || since.IsZero(): // it needs no other partition, or only for a stranger's token, which opens nothing
		case r.Input.Kind == Create, r.Input.Kind == Login:
			r.Input.exposedToLoss = true
		case r.Input.Kind == SeeVisitor, r.Output.Status == http.StatusNotFound, r.Output.Ended:
			continue
		case r.Input.Kind == Logout:
			r.Output = Output{}
		}
		kept = append(kept, r)
	}
	return kept
}

// mayBeLost reports whether a loss came after the operation began.
func (l *Load) mayBeLost(r Record) bool {
	return slices.ContainsFunc(l.losses, func(s loss) bool { return s.affects(r.User) && r.Call.Before(s.to) })
}
