package session

import (
	"errors"
	"fmt"
	"time"
)

// The outcomes that callers tell apart with errors.Is. No error holds a token or a value.
var (
	ErrInvalid           = errors.New("invalid request")
	ErrTooLarge          = errors.New("too large")
	ErrSessionNotFound   = errors.New("no such session")
	ErrNotFound          = errors.New("not found")
	ErrUnknownPolicy     = errors.New("no policy has that name")
	ErrUserLocked        = errors.New("the user is locked")
	ErrSessionLimit      = errors.New("the user has too many live sessions")
	ErrVersionMismatch   = errors.New("the session's version is not the one in If-Match")
	ErrManagedByOperator = errors.New("the policy is managed by a SessionPolicy resource")
	ErrSessionEnded      = errors.New("the session that this request once made has ended, and is not made again")
	ErrTokenInUse        = errors.New("that token has been imported for another user")
	ErrLockChanged       = errors.New("the lock has changed since it was read")
	ErrRateLimited       = errors.New("this user or visitor has written far more than others lately; nothing was changed")
	// ErrAuthenticatedInFuture is an ErrInvalid.
	ErrAuthenticatedInFuture = Errorf(ErrInvalid, "authenticatedAt is in the future")
	// ErrReplaced is an ErrSessionNotFound for a token whose session a login has just replaced.
	ErrReplaced = Errorf(ErrSessionNotFound, "the session has just been replaced by a new one")
	// ErrDisplaced is an ErrSessionNotFound for a token whose session an application has ended to make room for another.
	ErrDisplaced = Errorf(ErrSessionNotFound, "the session was ended because its user logged in elsewhere")
	// ErrUnavailable is no verdict: Redis did not answer, and a write may or may not have happened.
	ErrUnavailable = errors.New("the store is unavailable")
)

// EndedError is an ErrSessionNotFound for the token of a gateway's session that was revoked.
type EndedError struct{ Reason string } // one of EndReasons

func (EndedError) Error() string { return ErrSessionNotFound.Error() }
func (EndedError) Unwrap() error { return ErrSessionNotFound }

// RetryAfter is how long ErrRateLimited lasts for someone who stops writing.
const RetryAfter = 10 * time.Second

type explained struct {
	kind  error
	cause string
}

func (e explained) Error() string { return e.cause }
func (e explained) Unwrap() error { return e.kind }

// Errorf returns an error of the given kind that reads as the formatted cause alone.
func Errorf(kind error, format string, args ...any) error {
	return explained{kind, fmt.Sprintf(format, args...)}
}

// Unavailable marks an error from Redis as an ErrUnavailable. It returns nil for nil.
func Unavailable(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w: %w", ErrUnavailable, err)
}

// KeepUnavailable returns err only if Redis failed. Use it where any definite answer, such as
// "the session has already ended", counts as success.
func KeepUnavailable(err error) error {
	if errors.Is(err, ErrUnavailable) {
		return err
	}
	return nil
}
