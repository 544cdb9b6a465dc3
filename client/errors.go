package client

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"
)

// The outcomes that callers tell apart with [errors.Is].
var (
	ErrUnauthorized      = errorFor("unauthorized", "sojourn: the API key is not known")
	ErrForbidden         = errorFor("forbidden", "sojourn: the API key lacks the scope")
	ErrUserLocked        = errorFor("user_locked", "sojourn: the user is locked")
	ErrSessionNotFound   = errorFor("session_not_found", "sojourn: no such session")
	ErrNotFound          = errorFor("not_found", "sojourn: not found")
	ErrSessionLimit      = errorFor("session_limit", "sojourn: the user has too many sessions")
	ErrManagedByOperator = errorFor("managed_by_operator", "sojourn: the policy is managed by the operator")
	ErrVersionMismatch   = errorFor("version_mismatch", "sojourn: the session has another version")
	ErrInvalid           = errorFor("invalid_request", "sojourn: invalid request")
	ErrUnknownPolicy     = errorFor("unknown_policy", "sojourn: unknown policy")
	ErrTooLarge          = errorFor("too_large", "sojourn: too large")
	// ErrSessionReplaced comes together with [ErrSessionNotFound], for ten seconds after a login
	// replaced the token's session. The browser probably holds a newer cookie, so leave that alone.
	ErrSessionReplaced = errors.New("sojourn: the session has just been replaced")
	// ErrSessionEnded refuses to repeat a create or an import whose session has ended since.
	ErrSessionEnded = errorFor("session_ended", "sojourn: the session has ended")
	// ErrTokenInUse refuses to import a token that was imported for another user.
	ErrTokenInUse = errorFor("token_in_use", "sojourn: the token belongs to another user")
	// ErrRateLimited means that a write came too fast and changed nothing. See [Error.RetryAfter].
	ErrRateLimited = errorFor("rate_limited", "sojourn: too many writes")
	// ErrUnavailable means that Redis, the server or the network gave no answer.
	ErrUnavailable = errorFor("store_unavailable", "sojourn: unavailable")
)

var errorsByCode = map[string]error{}

// errorFor declares the error that one of the API's codes stands for.
func errorFor(code, text string) error {
	errorsByCode[code] = errors.New(text)
	return errorsByCode[code]
}

// Error is an answer other than success.
type Error struct {
	Status int
	// Code is the problem's stable name. It is empty if something other than Sojourn
	// answered, such as a proxy.
	Code   string
	Detail string
	// RetryAfter is how long the server asked the caller to wait before a retry, or zero.
	RetryAfter time.Duration
	// MaxIdleTimeoutSeconds is the policy's idle timeout if the request asked for a longer one, or zero.
	MaxIdleTimeoutSeconds int

	replaced bool
}

func (e *Error) Error() string {
	if e.Code == "" {
		return fmt.Sprintf("sojourn: status %d, in an answer that is not Sojourn's", e.Status)
	}
	return fmt.Sprintf("sojourn: %s (%d %s)", e.Detail, e.Status, e.Code)
}

// Unwrap returns the outcome that the code names. The status alone never says that a session
// is missing, because a proxy's 404 must not log anyone out.
func (e *Error) Unwrap() error {
	switch e.Status {
	case http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return ErrUnavailable
	default:
		return errorsByCode[e.Code]
	}
}

// Is lets [errors.Is] find [ErrSessionReplaced], beside the outcome that the code names.
func (e *Error) Is(target error) bool { return e.replaced && target == ErrSessionReplaced }

// problem is the body of an error, or the error of one item in a list.
type problem struct {
	Status                int    `json:"status"`
	Code                  string `json:"code"`
	Detail                string `json:"detail"`
	Replaced              bool   `json:"replaced"`
	MaxIdleTimeoutSeconds int    `json:"maxIdleTimeoutSeconds"`
}

func (p problem) asError() *Error {
	return &Error{Status: p.Status, Code: p.Code, Detail: p.Detail, MaxIdleTimeoutSeconds: p.MaxIdleTimeoutSeconds, replaced: p.Replaced}
}

func readError(response *http.Response) *Error {
	var p problem
	body, _ := io.ReadAll(io.LimitReader(response.Body, 64<<10))
	_ = json.Unmarshal(body, &p) // any other body leaves the code empty
	seconds, _ := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 16)
	failure := p.asError()
	failure.Status, failure.RetryAfter = response.StatusCode, time.Duration(seconds)*time.Second
	return failure
}

// errNotSojourn is the error for a 200 that lacks the expected fields, as when the URL leads to another server.
func errNotSojourn() error { return &Error{Status: http.StatusOK} }

func unavailable(cause error) error { return fmt.Errorf("%w: %w", ErrUnavailable, cause) }

func invalid(cause string) error { return fmt.Errorf("%w: %s", ErrInvalid, cause) }
