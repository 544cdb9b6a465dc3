package api

import (
	"cmp"
	"context"

	"github.com/sojourn-sessions/sojourn/internal/auth"
	"github.com/sojourn-sessions/sojourn/internal/session"
)

func (s *Server) addOperationsByID(r *router) {
	register(r, operation{
		id: "getSession", route: "GET /v1/sessions/{id}", tag: "sessions", scope: auth.Read, inspects: true, class: write, codes: mayBeGone,
		summary: "Read a session by id",
		about:   "Returns a live session, and does not slide it. An id is no credential: never log a user in by it.",
	}, s.getSession)
	register(r, operation{
		id: "patchSessionById", route: "PATCH /v1/sessions/{id}", tag: "sessions", scope: auth.Write, class: write, oneStep: true, codes: mayConflict,
		summary: "Change attributes or the idle timeout by id",
		about:   "Sets each top-level key that it names, and removes those that are null. It does not slide the session.",
		example: patchExample,
	}, s.patchSessionByID)
	register(r, operation{
		id: "revokeSession", route: "DELETE /v1/sessions/{id}", tag: "sessions", scope: auth.Revoke, class: ending,
		summary: "Revoke a session by id",
		about:   "Ends a session. It succeeds if that has already ended.",
	}, s.revokeSession)
}

// ByID is the input that names a session by its id.
type ByID struct {
	ID string `path:"id" example:"3kTq9ZbX0mWc7R" doc:"The session's id."`
}

func (in ByID) parse() (session.ID, error) {
	id, ok := session.ParseID(in.ID)
	if !ok {
		return id, session.ErrSessionNotFound
	}
	return id, nil
}

func (s *Server) getSession(ctx context.Context, in *ByID) (*sessionOutput, error) {
	id, err := in.parse()
	if err != nil {
		return nil, err
	}
	found, err := s.store.Get(ctx, callerOf(ctx), id)
	if err != nil {
		return nil, err
	}
	return &sessionOutput{ETag: etag(found), Body: shownToReader(ctx, found)}, nil
}

func (s *Server) patchSessionByID(ctx context.Context, in *struct {
	ByID
	IfMatch
	Body patchRequest
}) (*sessionOutput, error) {
	id, err := in.parse()
	change, invalid := in.Body.change(in.IfMatch)
	if err = cmp.Or(invalid, err); err != nil {
		return nil, err
	}
	return answer(s.store.PatchByID(ctx, callerOf(ctx), id, change))
}

func (s *Server) revokeSession(ctx context.Context, in *struct {
	ByID
	Remarked
	Displaced bool `query:"displaced" doc:"The application's own limit on a user's sessions ends it. The reason is then limit, and a browser's read of its token says displaced, until a logout."`
}) (*struct{}, error) {
	if id, ok := session.ParseID(in.ID); ok && in.Displaced {
		return nil, s.store.Displace(ctx, in.caller(ctx), id)
	} else if ok {
		return nil, s.store.Revoke(ctx, in.caller(ctx), id)
	}
	if token, ok := session.ParseToken(in.ID); ok && token.ID() != "" { // a 204 would tell the caller that its live session has ended
		return nil, session.Errorf(session.ErrInvalid, "id is a token; send it in the Session-Token header of DELETE /v1/session")
	}
	return nil, nil
}
