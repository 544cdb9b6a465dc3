package api

import "github.com/sojourn-sessions/sojourn/internal/session"

// exampleDetails gives each error code a detail that it can come with.
var exampleDetails = map[string]string{
	"unauthorized":        noKey.Detail,
	"forbidden":           "the API key lacks the scope that this operation needs",
	"user_locked":         session.ErrUserLocked.Error(),
	"session_not_found":   session.ErrSessionNotFound.Error(),
	"not_found":           session.ErrNotFound.Error(),
	"session_limit":       session.ErrSessionLimit.Error(),
	"session_ended":       session.ErrSessionEnded.Error(),
	"token_in_use":        session.ErrTokenInUse.Error(),
	"managed_by_operator": session.ErrManagedByOperator.Error(),
	"version_mismatch":    session.ErrVersionMismatch.Error(),
	"invalid_request":     "the field that is wrong, and why",
	"unknown_policy":      session.ErrUnknownPolicy.Error(),
	"too_large":           "the request is too large",
	"store_unavailable":   session.ErrUnavailable.Error(),
}
