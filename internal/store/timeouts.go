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
type timeouts struct{ idle, maxAge, maxLeft int }

// timeoutsFor holds a change against the session's policy.
func (s *Store) timeoutsFor(ctx context.Context, found *session.Session, change Change) (timeouts, error) {
	if change.IdleTimeoutSeconds == 0 {
		return timeouts{}, nil
	}
	policy, err := s.policyOf(ctx, found)
	if err != nil {
		return timeouts{}, err
	}
	if !change.Browser {
		return timeouts{idle: change.IdleTimeoutSeconds}, policy.CheckTimeouts(change.IdleTimeoutSeconds, 0)
	}
	granted := policy.WithTimeouts(change.IdleTimeoutSeconds, 0)
	result, age := timeouts{idle: granted.IdleTimeoutSeconds}, absoluteSeconds(found)
	switch {
	case change.LifetimeSeconds != 0:
		result.maxAge, result.maxLeft = max(age, policy.LongestAbsolute()), min(change.LifetimeSeconds, session.MaxTimeoutSeconds)
	case age == policy.AbsoluteTimeoutSeconds && granted.AbsoluteTimeoutSeconds > age: // any other age is the application's choice
		result.maxAge = granted.AbsoluteTimeoutSeconds
	}
	return result, nil
}

func absoluteSeconds(s *session.Session) int {
	return int(s.AbsoluteExpiresAt.Sub(s.CreatedAt) / time.Second)
}

// longestLeft is at least as long as the session can last from now, once it has these timeouts.
func (t timeouts) longestLeft(found *session.Session) time.Duration {
	if t.maxAge == 0 {
		return found.AbsoluteExpiresAt.Sub(found.LastSeenAt)
	}
	return time.Duration(min(t.maxAge, cmp.Or(t.maxLeft, t.maxAge))) * time.Second
}

// absoluteDeadline is the session's once it has these timeouts, as record.with_deadline works it out in Lua.
func (t timeouts) absoluteDeadline(found *session.Session, now session.Time) session.Time {
	if t.maxAge == 0 {
		return found.AbsoluteExpiresAt
	}
	seconds := t.maxAge
	if t.maxLeft != 0 {
		age := int(math.Ceil(now.Sub(found.CreatedAt).Seconds()))
		seconds = min(seconds, age+t.maxLeft)
	}
	return found.CreatedAt.Add(time.Duration(seconds) * time.Second)
}

// prepareTimeouts returns the timeouts of a patch. If they can move the absolute deadline out, it first extends what
// leads to the session from other partitions: its links, and the alias of an imported token.
func (s *Store) prepareTimeouts(ctx context.Context, found *session.Session, token *session.Token, change Change) (timeouts, error) {
	granted, err := s.timeoutsFor(ctx, found, change)
	if err != nil || granted.maxAge == 0 {
		return granted, err
	}
	if err = s.link(ctx, found, granted.longestLeft(found)); err != nil {
		return timeouts{}, err
	}
	if token != nil && token.ID() == "" {
		err = s.extendImport(ctx, found.Realm, *token, found.ID, granted.longestLeft(found))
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
