package api

import (
	"context"

	"github.com/danielgtaylor/huma/v2"

	"github.com/sojourn-sessions/sojourn/internal/auth"
	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/wire"
)

func (s *Server) addUserOperations(r *router) {
	register(r, operation{
		id: "listSessions", route: "GET /v1/users/{userId}/sessions", tag: "users", scope: auth.Read, inspects: true, class: scan,
		summary: "List a user's sessions",
		about:   "Returns live sessions, newest first. A page ends early at 1 MiB.",
	}, s.listSessions)
	register(r, operation{
		id: "revokeUserSessions", route: "DELETE /v1/users/{userId}/sessions", tag: "users", scope: auth.Revoke, class: ending,
		summary: "Log a user out everywhere",
		about:   "Ends all of a user's sessions, or all but one, in one step.",
	}, s.revokeUserSessions)
	register(r, operation{
		id: "revokeUserSession", route: "DELETE /v1/users/{userId}/sessions/{id}", tag: "users", scope: auth.Revoke, class: ending, codes: mayBeGone,
		summary: "Revoke one of a user's sessions",
		about:   "Ends a session only if it is live and this user's, so the id may come from a \"your devices\" page.",
	}, s.revokeUserSession)
	register(r, operation{
		id: "eraseUser", route: "DELETE /v1/users/{userId}", tag: "users", scope: auth.Admin, class: ending,
		summary: "Erase a user",
		about: "Ends all of a user's sessions, and takes their attributes, addresses, user agents and notes out of the log. No read shows those " +
			"afterwards, and Redis drops them within a minute. Each event keeps its place and the user's id. A lock stays, without its reason.",
	}, s.eraseUser)
}

// ByUser is the input that names a user.
type ByUser struct {
	UserID string `path:"userId" example:"alice" doc:"The user's id, such as ann@example.com. Give it as it is: /docs and generated clients encode it for the path."`
}

// Resolve has huma refuse a bad id before any handler runs.
func (in ByUser) Resolve(huma.Context) []error {
	if err := session.ValidateUserID(in.UserID); err != nil {
		return []error{&huma.ErrorDetail{Location: "path", Message: err.Error()}}
	}
	return nil
}

// Paging is the input that names a page of a list.
type Paging struct {
	Limit  int    `query:"limit" default:"100" minimum:"1" maximum:"1000" doc:"The most that the page may hold."`
	Cursor string `query:"cursor" doc:"The nextCursor of the page before."`
}

// output is an answer with only a body.
type output[T any] struct{ Body T }

func result[T any](body T, err error) (*output[T], error) { return &output[T]{body}, err }

type sessionPage struct {
	Sessions   []*wire.Session `json:"sessions"`
	NextCursor string          `json:"nextCursor,omitempty" doc:"Absent from the last page."`
}

func (s *Server) listSessions(ctx context.Context, in *struct {
	ByUser
	Paging
}) (*output[sessionPage], error) {
	sessions, next, err := s.store.List(ctx, callerOf(ctx).Realm, in.UserID, in.Cursor, in.Limit, func(found *session.Session) int {
		encoded, _ := wire.Marshal(shownToReader(ctx, found)) // a failure repeats when the page is written
		return len(encoded) + len(",")
	})
	page := sessionPage{NextCursor: next}
	for _, found := range sessions {
		page.Sessions = append(page.Sessions, shownToReader(ctx, found))
	}
	return result(page, err)
}

type revocation struct {
	Revoked int `json:"revoked" example:"2" doc:"How many live sessions it ended."`
}

func (s *Server) revokeUserSessions(ctx context.Context, in *struct {
	ByUser
	Remarked
	Except string `query:"except" pattern:"^[0-9A-Za-z]{14}$" patternDescription:"a session's id" doc:"The id of a session to keep."`
}) (*output[revocation], error) {
	revoked, err := s.store.RevokeUser(ctx, in.caller(ctx), in.UserID, session.ID(in.Except))
	return result(revocation{revoked}, err)
}

func (s *Server) revokeUserSession(ctx context.Context, in *struct {
	ByUser
	ByID
	Remarked
}) (*struct{}, error) {
	id, err := in.parse()
	if err != nil {
		return nil, err
	}
	return nil, s.store.RevokeOwned(ctx, in.caller(ctx), in.UserID, id)
}

func (s *Server) eraseUser(ctx context.Context, in *struct {
	ByUser
	Remarked
}) (*output[revocation], error) {
	revoked, err := s.store.Erase(ctx, in.caller(ctx), in.UserID)
	return result(revocation{revoked}, err)
}
