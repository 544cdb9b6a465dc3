package api

import (
	"cmp"
	"context"
	"net/http"
	"strconv"
	"time"

	"github.com/sojourn-sessions/sojourn/internal/auth"
	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store"
	"github.com/sojourn-sessions/sojourn/internal/wire"
)

const tokenHeader = "Session-Token"

var (
	mayBeGone    = map[int][]string{404: {"session_not_found"}}
	mayBeLimited = map[int][]string{404: {"session_not_found"}, 429: {"rate_limited"}}
	mayConflict  = map[int][]string{404: {"session_not_found"}, 412: {"version_mismatch"}, 429: {"rate_limited"}}
)

func (s *Server) addSessionOperations(r *router) {
	register(r, operation{
		id: "createSession", route: "POST /v1/sessions", tag: "sessions", scope: auth.Write, class: write, oneStep: true, status: http.StatusCreated,
		summary: "Log in",
		about: "Creates a session and returns the only copy of its token. Pass the token that the user already holds as " +
			"`replaces`, at login and at any change of privilege. A refused create leaves that session alive. " +
			"An `authenticatedAt` from before the user's latest lock or revoke-all is refused with 409. " +
			"Send an `Idempotency-Key` if you may repeat the request.",
		example: `{"userId": "alice", "client": {"ip": "203.0.113.7"}, "attributes": {"cart": [1, 2]}}`,
		codes:   map[int][]string{403: {"user_locked"}, 404: {"session_not_found"}, 409: {"session_limit", "session_ended"}, 422: {"unknown_policy"}, 429: {"rate_limited"}},
	}, s.createSession)
	register(r, operation{
		id: "validateSession", route: "GET /v1/session", tag: "sessions", scope: auth.Validate, class: validation, codes: mayBeGone,
		summary: "Validate a token",
		about: "Returns the token's session and slides its idle deadline, at most once in a tenth of the idle timeout " +
			"or a minute. Unknown, malformed, expired and revoked tokens look alike, but for ten seconds after a login has " +
			"replaced a session, its token's 404 says `replaced`.",
	}, s.validateSession)
	register(r, operation{
		id: "refreshSession", route: "POST /v1/session/refresh", tag: "sessions", scope: auth.Validate, class: validation, codes: mayBeLimited,
		summary: "Refresh a session",
		about:   "Slides the idle deadline now, with an event.",
	}, s.refreshSession)
	register(r, operation{
		id: "patchSession", route: "PATCH /v1/session", tag: "sessions", scope: auth.Write, class: write, oneStep: true, codes: mayConflict,
		summary: "Change attributes or the idle timeout",
		about:   "Sets each top-level key that it names, removes those that are null, and slides the idle deadline.",
		example: patchExample,
	}, s.patchSession)
	register(r, operation{
		id: "rotateSession", route: "POST /v1/session/rotate", tag: "sessions", scope: auth.Write, class: write, oneStep: true, codes: mayBeLimited,
		summary: "Rotate a token",
		about: "Gives the session a new token, and slides it. During the grace time the previous token still works, and " +
			"rotating it again returns the same new token.",
		example: `{"graceSeconds": 30}`,
	}, s.rotateSession)
	register(r, operation{
		id: "logout", route: "DELETE /v1/session", tag: "sessions", scope: auth.Write, class: ending,
		summary: "Log out",
		about:   "Ends the token's session. It succeeds if that has already ended, and takes the previous token even after its grace.",
	}, s.logout)
	register(r, operation{
		id: "revokeUpstreamSessions", route: "DELETE /v1/upstream/sessions", tag: "sessions", scope: auth.Revoke, class: ending,
		summary: "End sessions by their provider's session",
		about:   "Ends the sessions whose upstream has this issuer, and this subject, this sid or both, as for a back-channel logout.",
	}, s.revokeUpstreamSessions)
}

// ByToken is the input that names a session by its token. huma reads only exported embedded types.
type ByToken struct {
	Token string `header:"Session-Token" required:"true" minLength:"1" doc:"The user's token."`
}

func (in ByToken) parse() (session.Token, error) {
	token, ok := session.ParseToken(in.Token)
	if !ok {
		return token, session.ErrSessionNotFound
	}
	return token, nil
}

type sessionOutput struct {
	ETag string `header:"ETag" doc:"The version, in quotes."`
	Body *wire.Session
}

func etag(s *session.Session) string { return `"` + strconv.FormatInt(s.Version, 10) + `"` }

func answer(s *session.Session, err error) (*sessionOutput, error) {
	if err != nil {
		return nil, err
	}
	return &sessionOutput{ETag: etag(s), Body: wire.SessionOf(s)}, nil
}

// NewSession is what a login and an import both say. huma reads only exported embedded types.
type NewSession struct {
	UserID             *string            `json:"userId,omitempty" minLength:"1" maxLength:"256" doc:"Up to 256 bytes, compared exactly. Without it the session is anonymous."`
	Policy             string             `json:"policy,omitempty" minLength:"1" doc:"If absent, the policy named default."`
	Attributes         session.Attributes `json:"attributes,omitempty" doc:"At most 64 KiB, 256 keys and 32 levels. They win over those that carry over."`
	Client             wire.Client        `json:"client,omitempty"`
	IdleTimeoutSeconds jsonInt            `json:"idleTimeoutSeconds,omitempty" minimum:"1" maximum:"34560000" doc:"In place of the policy's, up to its longestTimeoutSeconds. A longer one than the policy's own also lifts the absolute timeout to that."`
	Proof
	EventAttributes string `json:"eventAttributes,omitempty" enum:"all,final,none" doc:"Which events show the values of its attributes: all (the default), only its end event, or none."`
}

type createRequest struct {
	NewSession
	AbsoluteTimeoutSeconds jsonInt `json:"absoluteTimeoutSeconds,omitempty" minimum:"1" maximum:"34560000" doc:"In place of the policy's, up to its longestTimeoutSeconds."`
	Replaces               string  `json:"replaces,omitempty" doc:"A token whose session ends. Its attributes carry over if it is anonymous or the same user's. A dead token is no error."`
	RequireReplaced        bool    `json:"requireReplaced,omitempty" doc:"For a change of privilege: unless replaces is live, the answer is 404 and nothing is made."`
	Carry                  *bool   `json:"carry,omitempty" doc:"False carries no attributes over."`
}

type grant struct {
	Token   string        `json:"token" example:"sjn_3kTq9ZbX0mWc7RanExampleThatOpensNone" doc:"Opaque and cookie-safe."`
	Session *wire.Session `json:"session"`
	Carried bool          `json:"carried" doc:"Whether the attributes of the replaced session carried over."`
}

// granted is an answer that holds a token.
type granted[T any] struct {
	ETag string `header:"ETag" doc:"The version, in quotes."`
	Body T
}

// loginOf checks a request, and finds its policy.
func (s *Server) loginOf(ctx context.Context, request *NewSession) (store.Login, error) {
	login := store.Login{UserID: or(request.UserID, ""), Client: session.Client(request.Client), Attributes: request.Attributes}
	login.Origin.Application = callerOf(ctx).Name
	login.Origin.Authentication = request.authentication()
	login.Privacy = session.NewPrivacy(request.EventAttributes, "")
	if request.UserID != nil {
		if err := session.ValidateUserID(login.UserID); err != nil {
			return login, err
		}
	} else if !login.Origin.IsZero() {
		return login, session.Errorf(session.ErrInvalid, "authenticatedAt, authMethods and upstream need a userId")
	}
	if err := cmp.Or(login.Attributes.Validate(), login.Origin.Validate()); err != nil {
		return login, err
	}
	policy, err := s.store.Catalog.Policy(ctx, cmp.Or(request.Policy, session.DefaultPolicyName))
	if err == nil {
		login.Policy = *policy
	}
	return login, err
}

func (s *Server) createSession(ctx context.Context, in *struct {
	IdempotencyKey string `header:"Idempotency-Key" minLength:"22" maxLength:"255" doc:"A secret that makes the login safe to repeat. For five minutes a repeat for the same user gets the same token, whatever its body, or 409 if that session has ended."`
	Body           *createRequest
}) (*granted[grant], error) {
	request := in.Body
	login, err := s.loginOf(ctx, &request.NewSession)
	idle, absolute := int(request.IdleTimeoutSeconds), int(request.AbsoluteTimeoutSeconds)
	if err = cmp.Or(err, login.Policy.CheckTimeouts(idle, absolute)); err != nil {
		return nil, err
	}
	login.Policy = login.Policy.WithTimeouts(idle, absolute)
	login.IdempotencyKey = in.IdempotencyKey
	login.RequireReplaced = request.RequireReplaced
	login.DropAttributes = !or(request.Carry, true)
	if old, ok := session.ParseToken(request.Replaces); ok {
		login.Replaces = &old
	}
	if login.Replaces != nil || request.Upstream.Issuer != "" { // such a login has several steps, and must not stop between them
		var cancel context.CancelFunc
		ctx, cancel = withoutCancel(ctx)
		defer cancel()
	}
	created, err := s.store.Create(ctx, callerOf(ctx), login)
	if err != nil {
		return nil, err
	}
	return &granted[grant]{etag(created.Session), grant{created.Token.Reveal(), wire.SessionOf(created.Session), created.Carried}}, nil
}

func (s *Server) validateSession(ctx context.Context, in *struct {
	ByToken
	Touch bool `query:"touch" default:"true" doc:"False leaves the idle deadline where it is."`
}) (*sessionOutput, error) {
	token, err := in.parse()
	if err != nil {
		return nil, err
	}
	return answer(s.store.Validate(ctx, callerOf(ctx), token, in.Touch))
}

func (s *Server) refreshSession(ctx context.Context, in *ByToken) (*sessionOutput, error) {
	token, err := in.parse()
	if err != nil {
		return nil, err
	}
	return answer(s.store.Refresh(ctx, callerOf(ctx), token))
}

func (s *Server) patchSession(ctx context.Context, in *struct {
	ByToken
	IfMatch
	Body patchRequest
}) (*sessionOutput, error) {
	token, err := in.parse()
	change, invalid := in.Body.change(in.IfMatch)
	if err = cmp.Or(invalid, err); err != nil {
		return nil, err
	}
	return answer(s.store.Patch(ctx, callerOf(ctx), token, change))
}

type rotateRequest struct {
	GraceSeconds *jsonInt `json:"graceSeconds,omitempty" minimum:"0" maximum:"300" doc:"How long the previous token still works; 30 if absent."`
}

type rotation struct {
	Token   string        `json:"token" example:"sjn_3kTq9ZbX0mWc7RanExampleThatOpensNone" doc:"The new token."`
	Session *wire.Session `json:"session"`
}

func (s *Server) rotateSession(ctx context.Context, in *struct {
	ByToken
	Body *rotateRequest
}) (*granted[rotation], error) {
	token, err := in.parse()
	if err != nil {
		return nil, err
	}
	next, rotated, err := s.store.Rotate(ctx, callerOf(ctx), token, seconds(or(in.Body.GraceSeconds, 30)))
	if err != nil {
		return nil, err
	}
	return &granted[rotation]{etag(rotated), rotation{next.Reveal(), wire.SessionOf(rotated)}}, nil
}

func (s *Server) logout(ctx context.Context, in *ByToken) (*struct{}, error) {
	token, ok := session.ParseToken(in.Token)
	if !ok {
		return nil, nil
	}
	_, err := s.store.Logout(ctx, callerOf(ctx), token)
	return nil, err
}

func seconds(n jsonInt) time.Duration { return time.Duration(n) * time.Second }
