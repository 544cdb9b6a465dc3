package session

import (
	"fmt"
	"regexp"
	"time"
)

// Limits that no policy can lift.
const (
	MaxSessionsPerUser = 1000
	MaxNameLength      = 63
	MaxTimeoutSeconds  = 400 * 24 * 60 * 60
)

// What a create does when the user is at a policy's limit.
const (
	EvictOldest = "evictOldest"
	Reject      = "reject"
)

// DefaultPolicyName names the policy that always exists.
const DefaultPolicyName = "default"

const nameRule = "1 to 63 letters, digits, dots, dashes or underscores, and begins with a letter or digit"

var namePattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$`)

// Policy holds the rules that a session takes on when it is created.
type Policy struct {
	Name                                                           string
	IdleTimeoutSeconds, AbsoluteTimeoutSeconds, MaxSessionsPerUser int
	OnLimit                                                        string
	RevokeOnTokenReuse, LogActivity                                bool
	ManagedBy                                                      string // the SessionPolicy resource that owns it, if any
	// LongestTimeoutSeconds bounds the lifetime that an application may ask for. If it is zero, the two timeouts do.
	LongestTimeoutSeconds int
}

// DefaultPolicy returns a policy whose every rule has its default.
func DefaultPolicy(name string) Policy {
	return Policy{
		Name:                   name,
		IdleTimeoutSeconds:     1800,
		AbsoluteTimeoutSeconds: 43200,
		MaxSessionsPerUser:     MaxSessionsPerUser,
		OnLimit:                EvictOldest,
	}
}

// BuiltInPolicy is the default policy while none is stored. It leaves the lifetime to an application that states one.
func BuiltInPolicy() Policy {
	p := DefaultPolicy(DefaultPolicyName)
	p.LongestTimeoutSeconds = MaxTimeoutSeconds
	return p
}

// Validate returns an ErrInvalid that names the first rule out of range.
func (p Policy) Validate() error {
	switch {
	case p.IdleTimeoutSeconds < 1 || p.IdleTimeoutSeconds > MaxTimeoutSeconds:
		return Errorf(ErrInvalid, "idleTimeoutSeconds must be between 1 second and 400 days")
	case p.AbsoluteTimeoutSeconds < 1 || p.AbsoluteTimeoutSeconds > MaxTimeoutSeconds:
		return Errorf(ErrInvalid, "absoluteTimeoutSeconds must be between 1 second and 400 days")
	case p.LongestTimeoutSeconds < 0 || p.LongestTimeoutSeconds > MaxTimeoutSeconds:
		return Errorf(ErrInvalid, "longestTimeoutSeconds must be between 1 second and 400 days")
	case p.MaxSessionsPerUser < 1 || p.MaxSessionsPerUser > MaxSessionsPerUser:
		return Errorf(ErrInvalid, "maxSessionsPerUser must be between 1 and %d", MaxSessionsPerUser)
	case p.OnLimit != EvictOldest && p.OnLimit != Reject:
		return Errorf(ErrInvalid, "onLimit must be %s or %s", EvictOldest, Reject)
	}
	return ValidateName(p.Name)
}

// Warning describes a policy that is valid but unlikely to do what its author meant. It is empty
// for any other. It follows from the rules, so it is never stored.
func (p Policy) Warning() string {
	if p.IdleTimeoutSeconds <= p.AbsoluteTimeoutSeconds {
		return ""
	}
	return fmt.Sprintf("the idle timeout (%[1]d s) is longer than the absolute timeout (%[2]d s), so every session ends "+
		"%[2]d s after it was created: raise the absolute timeout or lower the idle one", p.IdleTimeoutSeconds, p.AbsoluteTimeoutSeconds)
}

// AbsoluteTimeout is the longest that a session of this policy lasts.
func (p Policy) AbsoluteTimeout() time.Duration {
	return time.Duration(p.AbsoluteTimeoutSeconds) * time.Second
}

// TouchInterval is how often validation writes the sliding of a session with this idle timeout.
func TouchInterval(idleSeconds int) time.Duration {
	return min(time.Duration(idleSeconds)*time.Second/10, time.Minute)
}

// ValidateName checks the name of a policy, a subscription or a webhook.
func ValidateName(name string) error {
	if !namePattern.MatchString(name) {
		return Errorf(ErrInvalid, "a name is "+nameRule)
	}
	return nil
}
