package session

import (
	"cmp"
	"fmt"
)

// LongestIdle is the longest idle timeout that an application may ask for, in seconds.
func (p Policy) LongestIdle() int { return cmp.Or(p.LongestTimeoutSeconds, p.IdleTimeoutSeconds) }

// LongestAbsolute is the longest absolute timeout that an application may ask for, in seconds.
func (p Policy) LongestAbsolute() int { return max(p.LongestTimeoutSeconds, p.AbsoluteTimeoutSeconds) }

// WithTimeouts returns the policy with the timeouts that an application asks for, cut to the longest that it allows.
// Zero keeps a timeout. But the policy's absolute timeout is meant for its own idle timeout, so an application
// that gets a longer idle timeout also gets the longest absolute one.
func (p Policy) WithTimeouts(idleSeconds, absoluteSeconds int) Policy {
	granted := p
	if idleSeconds != 0 {
		granted.IdleTimeoutSeconds = min(idleSeconds, p.LongestIdle())
		if granted.IdleTimeoutSeconds > min(p.IdleTimeoutSeconds, p.AbsoluteTimeoutSeconds) {
			granted.AbsoluteTimeoutSeconds = p.LongestAbsolute()
		}
	}
	if absoluteSeconds != 0 {
		granted.AbsoluteTimeoutSeconds = min(absoluteSeconds, p.LongestAbsolute())
	}
	return granted
}

// CheckTimeouts returns an ErrInvalid if WithTimeouts would cut one.
func (p Policy) CheckTimeouts(idleSeconds, absoluteSeconds int) error {
	switch {
	case idleSeconds > p.LongestIdle():
		return IdleTimeoutError{p.LongestIdle()}
	case absoluteSeconds > p.LongestAbsolute():
		return Errorf(ErrInvalid, "absoluteTimeoutSeconds is longer than the policy's %d", p.LongestAbsolute())
	}
	return nil
}

// IdleTimeoutError is an ErrInvalid that tells the longest idle timeout that a policy allows.
type IdleTimeoutError struct{ MaxSeconds int }

func (e IdleTimeoutError) Error() string {
	return fmt.Sprintf("idleTimeoutSeconds is longer than the policy's %d", e.MaxSeconds)
}

func (e IdleTimeoutError) Unwrap() error { return ErrInvalid }

// LifetimeWarning tells an application that the policy cuts its lifetime. It is empty if the policy does not.
func (p Policy) LifetimeWarning(seconds int) string {
	granted := p.WithTimeouts(seconds, 0)
	if min(granted.IdleTimeoutSeconds, granted.AbsoluteTimeoutSeconds) >= min(seconds, MaxTimeoutSeconds) {
		return ""
	}
	return fmt.Sprintf("the application asks for sessions of %d s, but Sojourn's policy %q ends them after %d s without use, or %d s in all: "+
		"raise the policy's longestTimeoutSeconds, or shorten the application's lifetime",
		seconds, p.Name, granted.IdleTimeoutSeconds, granted.AbsoluteTimeoutSeconds)
}
