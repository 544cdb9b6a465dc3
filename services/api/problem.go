package api

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/sojourn-sessions/sojourn/internal/redis/redisconn"
	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store"
	"github.com/sojourn-sessions/sojourn/internal/store/eventlog/feed"
	"github.com/sojourn-sessions/sojourn/internal/store/format"
	"github.com/sojourn-sessions/sojourn/internal/store/script"
)

const jsonType, problemType = "application/json", "application/problem+json"

// Problem is an error, as RFC 9457 has it.
type Problem struct {
	Title  string `json:"title" example:"Not Found"`
	Status int    `json:"status" example:"404"`
	Code   string `json:"code" example:"session_not_found" doc:"Stable, for programs: unauthorized, forbidden, user_locked, session_not_found, not_found, session_limit, session_ended, token_in_use, managed_by_operator, version_mismatch, invalid_request, unknown_policy, too_large, rate_limited or store_unavailable. More may be added."`
	Detail string `json:"detail" example:"no such session" doc:"The cause, for people. It never holds a token or a value."`

	Replaced              bool `json:"replaced,omitempty" doc:"With session_not_found: a login has just replaced this token's session. Neither set nor clear the cookie, unless this request authenticates."`
	MaxIdleTimeoutSeconds int  `json:"maxIdleTimeoutSeconds,omitempty" doc:"With an idleTimeoutSeconds that is too long: the longest that the policy allows."`
}

func problem(status int, code, detail string) *Problem {
	return &Problem{Title: http.StatusText(status), Status: status, Code: code, Detail: detail}
}

func invalid(detail string) *Problem {
	return problem(http.StatusUnprocessableEntity, "invalid_request", detail)
}

func malformed(detail string) *Problem {
	return problem(http.StatusBadRequest, "invalid_request", detail)
}

var noRoute = problem(http.StatusNotFound, "not_found", "no operation has this method and path; /docs lists them")

// verdicts gives each of the domain's errors its status and code.
var verdicts = []struct {
	err    error
	status int
	code   string
}{
	{session.ErrSessionNotFound, http.StatusNotFound, "session_not_found"},
	{session.ErrNotFound, http.StatusNotFound, "not_found"},
	{session.ErrInvalid, http.StatusUnprocessableEntity, "invalid_request"},
	{session.ErrUnknownPolicy, http.StatusUnprocessableEntity, "unknown_policy"},
	{session.ErrTooLarge, http.StatusRequestEntityTooLarge, "too_large"},
	{session.ErrUserLocked, http.StatusForbidden, "user_locked"},
	{session.ErrSessionLimit, http.StatusConflict, "session_limit"},
	{session.ErrSessionEnded, http.StatusConflict, "session_ended"},
	{session.ErrTokenInUse, http.StatusConflict, "token_in_use"},
	{session.ErrManagedByOperator, http.StatusConflict, "managed_by_operator"},
	{session.ErrVersionMismatch, http.StatusPreconditionFailed, "version_mismatch"},
	{session.ErrRateLimited, http.StatusTooManyRequests, "rate_limited"},
}

// problemOf turns an error into an answer. An error that is not a known verdict becomes a 503, so that a failure never looks like "not found".
func (s *Server) problemOf(operation string, err error) *Problem {
	if ready, ok := errors.AsType[*Problem](err); ok {
		return ready
	}
	if !errors.Is(err, session.ErrUnavailable) {
		for _, verdict := range verdicts {
			if errors.Is(err, verdict.err) {
				p := problem(verdict.status, verdict.code, err.Error())
				tooLong, _ := errors.AsType[session.IdleTimeoutError](err)
				p.MaxIdleTimeoutSeconds = tooLong.MaxSeconds
				p.Replaced = errors.Is(err, session.ErrReplaced)
				return p
			}
		}
	}
	if errors.Is(err, feed.ErrBusy) {
		s.metrics.countShed(wait, overloadCauses[tooManyBatches])
		return tooManyBatches
	}
	shard := redisconn.ShardOf(err)
	if !errors.Is(err, context.Canceled) { // a caller that leaves is no fault of Redis
		s.metrics.storeErrors.WithLabelValues(operation, shard, failureKind(err)).Inc()
	}
	s.storeErrorLog.Do(func() { s.log.Warn("answering 503", "operation", operation, "shard", shard, "error", err) })
	return problem(http.StatusServiceUnavailable, "store_unavailable", store.Cause(err))
}

// failureKind is store.Cause as a label.
func failureKind(err error) string {
	switch {
	case errors.Is(err, format.ErrUnreadable):
		return "unreadable"
	case errors.Is(err, script.ErrNotOpen):
		return "not_open"
	}
	return redisconn.FailureKind(err)
}

func (p *Problem) Error() string { return p.Detail }

// GetStatus makes a Problem a huma.StatusError.
func (p *Problem) GetStatus() int { return p.Status }

// ContentType makes a Problem a huma.ContentTypeFilter.
func (p *Problem) ContentType(string) string { return problemType }

// GetHeaders makes a Problem a huma.HeadersError.
func (p *Problem) GetHeaders() http.Header {
	switch p.Status {
	case http.StatusUnauthorized:
		return http.Header{"Www-Authenticate": {`Bearer realm="sojourn"`}}
	case http.StatusTooManyRequests:
		return http.Header{"Retry-After": {strconv.Itoa(int(session.RetryAfter.Seconds()))}}
	case http.StatusServiceUnavailable:
		return http.Header{"Retry-After": {"1"}}
	}
	return nil
}

// write sends the problem, and returns its status.
func (p *Problem) write(w http.ResponseWriter) int {
	maps.Copy(w.Header(), p.GetHeaders())
	w.Header().Set("Content-Type", problemType)
	w.WriteHeader(p.Status)
	_ = marshal(w, p) // the client has gone
	return p.Status
}

// humaProblem replaces huma's own errors, which repeat the values that they refuse.
func humaProblem(status int, message string, errs ...error) huma.StatusError {
	var causes []string
	for _, err := range errs {
		if detail := (*huma.ErrorDetail)(nil); errors.As(err, &detail) {
			causes = append(causes, mention(detail.Location)+": "+detail.Message)
		}
	}
	slices.Sort(causes)
	if len(causes) > 0 {
		message = strings.Join(causes[:min(len(causes), 5)], "; ")
	}
	return problem(status, "invalid_request", message)
}

var notAName = regexp.MustCompile(`(?s)(sjn_|[^\w.\[\]$-]|[\w-]{32}).*`)

// mention makes a field's name safe to repeat in an error. The caller chose the name, so it is cut where it could be a token or a value.
func mention(name string) string {
	return notAName.ReplaceAllString(name[:min(len(name), 100)], "…")
}
