package api

import (
	"cmp"
	"context"
	"math"
	"net/http"
	"time"

	"github.com/sojourn-sessions/sojourn/internal/auth"
	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/wire"
)

func (s *Server) addImportOperations(r *router) {
	route := register(r, operation{
		id: "importSession", route: "POST /v1/sessions/import", tag: "sessions", scope: auth.Import, class: write, status: http.StatusCreated,
		summary: "Import a session",
		about: "Makes a session that another system's token opens, so that a browser's cookie need not change. A repeat " +
			"changes nothing and answers 200, or 409 once the session has ended. Remove the session from the other " +
			"system before its absolute deadline here, after which the token could be imported again. " +
			"A session from before the user's latest lock or revoke-all is refused with 409.",
		example: `{"token": "YjNmMGM1ZTItOWQ0MS00YTdiLThjMTYtMmU3ZjVhOTBkM2M4", "userId": "alice", "attributes": {"cart": [1, 2]}}`,
		codes:   map[int][]string{403: {"user_locked"}, 409: {"session_ended", "token_in_use", "session_limit"}, 422: {"unknown_policy"}, 429: {"rate_limited"}},
	}, s.importSession)
	repeated := *route.op.Responses["201"]
	repeated.Description = "It had been imported already"
	route.op.Responses["200"] = &repeated

	register(r, operation{
		id: "cancelImport", route: "POST /v1/sessions/import/cancel", tag: "sessions", scope: auth.Import, class: ending,
		summary: "End another system's token",
		about: "Logs out the session that the token was imported as, if any, and refuses its import for at least 24 hours, also one " +
			"that is under way. Call it before the other system logs the token out. It never makes a session, and may be repeated.",
		example: `{"token": "NWQyYzRlOTAtMWI3Zi00YzNhLWE4ZDYtN2YwZTJiOWM2YTQx"}`,
	}, s.cancelImport)
}

// ForeignToken is what an import and its cancellation both say. huma reads only exported embedded types.
type ForeignToken struct {
	Token string `json:"token" minLength:"16" maxLength:"512" doc:"The other system's credential, exactly as the cookie holds it: cookie-safe characters, not beginning sjn_. It is never stored."`
}

type importRequest struct {
	ForeignToken
	NewSession
	CreatedAt       *time.Time `json:"createdAt,omitempty" doc:"When the user authenticated, from which the absolute timeout counts; now if absent."`
	LastSeenAt      *time.Time `json:"lastSeenAt,omitempty" doc:"When the session was last used, from which the idle timeout counts; now if absent."`
	LifetimeSeconds jsonInt    `json:"lifetimeSeconds,omitempty" minimum:"1" maximum:"9007199254740991" doc:"The session ends this long from now, however often it is read, and within the policy."`
	Namespace       string     `json:"namespace,omitempty" maxLength:"255" doc:"That of the adapter whose session it is. With it, an idle timeout that is too long is cut, and not refused."`
	Remembered
	Labelled
}

func (r *importRequest) idleSeconds() int {
	return int(cmp.Or(r.IdleTimeoutSeconds, r.LifetimeSeconds))
}

// absoluteSeconds counts from the session's creation. It is zero if the request leaves that timeout to the policy.
func (r *importRequest) absoluteSeconds() int {
	if r.LifetimeSeconds == 0 || r.CreatedAt == nil {
		return int(r.LifetimeSeconds)
	}
	return int(r.LifetimeSeconds) + int(math.Ceil(max(0, time.Since(*r.CreatedAt).Seconds())))
}

// lastSeen is zero, for now, if the policy has cut the idle timeout: the session would else end for idling that its store allowed.
func (r *importRequest) lastSeen(granted session.Policy) session.Time {
	if granted.IdleTimeoutSeconds < r.idleSeconds() {
		return 0
	}
	return timeOf(r.LastSeenAt)
}

type cancelImportRequest struct {
	ForeignToken
}

type imported struct {
	Session *wire.Session `json:"session"`
}

type importOutput struct {
	Status int
	ETag   string `header:"ETag" doc:"The version, in quotes."`
	Body   imported
}

func (s *Server) importSession(ctx context.Context, in *struct{ Body importRequest }) (*importOutput, error) {
	token, err := session.ParseForeignToken(in.Body.Token)
	if err != nil {
		return nil, err
	}
	login, err := s.loginOf(ctx, &in.Body.NewSession)
	if err == nil && in.Body.Namespace == "" {
		err = login.Policy.CheckTimeouts(int(in.Body.IdleTimeoutSeconds), 0)
	}
	if err == nil {
		err = s.store.Catalog.Remember(ctx, int(in.Body.RememberSeconds))
	}
	if err != nil {
		return nil, err
	}
	login.Origin.Namespace = in.Body.Namespace
	if login.UserID != "" {
		login.Origin.Label = in.Body.Label
	}
	login.Policy = login.Policy.WithTimeouts(in.Body.idleSeconds(), in.Body.absoluteSeconds())
	if !callOf(ctx).caller.HasScope(auth.Validate) {
		login.Origin.Application = "" // the caller is a tool, which moves sessions for an application that it does not name
	}
	found, made, err := s.store.Import(ctx, callerOf(ctx), token, login, timeOf(in.Body.CreatedAt), in.Body.lastSeen(login.Policy))
	if err != nil {
		return nil, err
	}
	output := &importOutput{Status: http.StatusOK, ETag: etag(found), Body: imported{wire.SessionOf(found)}}
	if made {
		output.Status = http.StatusCreated
	}
	return output, nil
}

func (s *Server) cancelImport(ctx context.Context, in *struct {
	Remarked
	Body cancelImportRequest
}) (*struct{}, error) {
	token, err := session.ParseForeignToken(in.Body.Token)
	if err != nil {
		return nil, err
	}
	return nil, s.store.CancelImport(ctx, in.caller(ctx), token)
}
