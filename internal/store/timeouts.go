package store

import (
	"cmp"
	"context"
	"errors"
	"math"
	"time"

	"github.com/sojourn-sessions/sojourn/internal/session"
)

// timeouts is what the policy grants a change of a live session, in seconds. Zero changes nothing.
type timeouts struct{ idle, absolute int }

// timeoutsFor checks a change against the session's policy.
func (s *Store) timeoutsFor(ctx context.Context, r *reading, change Change) (timeouts, error) {
	if change.IdleTimeoutSeconds == 0 {
		return timeouts{}, nil
	}
	policy, err := s.policyOf(ctx, &r.Session)
	if err != nil {
		return timeouts{}, err
	}
	if !change.Browser {
		return timeouts{idle: change.IdleTimeoutSeconds}, policy.CheckTimeouts(change.IdleTimeoutSeconds, 0)
	}
	longest, current := policy.WithTimeouts(change.IdleTimeoutSeconds, 0), r.AbsoluteTimeoutSeconds()
	granted := timeouts{idle: longest.IdleTimeoutSeconds}
	isPolicysOwn := current == policy.AbsoluteTimeoutSeconds // any other absolute timeout is the application's choice
	switch {
	case change.LifetimeSeconds != 0:
		granted.absolute = min(r.absoluteEndingIn(change.LifetimeSeconds), max(current, policy.LongestAbsolute()))
	case isPolicysOwn && longest.AbsoluteTimeoutSeconds > current:
		granted.absolute = longest.AbsoluteTimeoutSeconds
	}
	return granted, nil
}

// absoluteEndingIn returns the absolute timeout that ends the session so many seconds from now, rounded up.
func (r *reading) absoluteEndingIn(seconds int) int {
	age := int(math.Ceil(r.at.Sub(r.CreatedAt).Seconds()))
	return max(age+min(seconds, session.MaxTimeoutSeconds), 1)
}

// absoluteDeadline is the session's once it has these timeouts.
func (t timeouts) absoluteDeadline(r *reading) session.Time {
	return r.CreatedAt.Add(time.Duration(cmp.Or(t.absolute, r.AbsoluteTimeoutSeconds())) * time.Second)
}

// longestLeft is how long the session can last from now, once it has these timeouts.
func (t timeouts) longestLeft(r *reading) time.Duration { return t.absoluteDeadline(r).Sub(r.at) }

// prepareTimeouts returns the timeouts of a patch. If they can move the absolute deadline out, it first extends what
// leads to the session from other partitions: its links, and the alias of an imported token.
func (s *Store) prepareTimeouts(ctx context.Context, r *reading, token *session.Token, change Change) (timeouts, error) {
	granted, err := s.timeoutsFor(ctx, r, change)
	if err != nil || granted.absolute == 0 {
		return granted, err
	}
	err = s.link(ctx, &r.Session, granted.longestLeft(r))
	isImported := token != nil && token.ID() == ""
	if err == nil && isImported {
		err = s.extendImport(ctx, r.Realm, *token, r.ID, granted.longestLeft(r))
	}
	return granted, err
}

// policyOf returns a session's policy as that is now. A session whose policy has been deleted can
// keep or shorten its own idle timeout, and has the default limit.
func (s *Store) policyOf(ctx context.Context, found *session.Session) (*session.Policy, error) {
	policy, err := s.Catalog.Policy(ctx, found.Policy)
	if errors.Is(err, session.ErrUnknownPolicy) {
		deleted := session.DefaultPolicy(found.Policy)
		deleted.IdleTimeoutSeconds = found.IdleTimeoutSeconds
		return &deleted, nil
	}
	return policy, err
}
