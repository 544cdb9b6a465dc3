package api

import (
	"context"

	"github.com/sojourn-sessions/sojourn/internal/auth"
	"github.com/sojourn-sessions/sojourn/internal/wire"
)

func (s *Server) addLockOperations(r *router) {
	register(r, operation{
		id: "lockUser", route: "PUT /v1/users/{userId}/lock", tag: "users", scope: auth.Lock, class: ending,
		summary: "Lock a user",
		about:   "Ends all of a user's sessions and refuses new ones, in one step. It never shortens a lock.",
		example: `{"reason": "password reset", "durationSeconds": 900}`,
	}, s.lockUser)
	register(r, operation{
		id: "getLock", route: "GET /v1/users/{userId}/lock", tag: "users", scope: auth.Read, inspects: true, class: write,
		summary: "Read a user's lock",
		about:   "Answers 404 if the user is not locked.",
	}, s.getLock)
	register(r, operation{
		id: "unlockUser", route: "DELETE /v1/users/{userId}/lock", tag: "users", scope: auth.Lock, class: write,
		summary: "Unlock a user",
		about:   "Allows new sessions again. It succeeds if the user is not locked.",
	}, s.unlockUser)
	register(r, operation{
		id: "listLocks", route: "GET /v1/locks", tag: "users", scope: auth.Read, inspects: true, class: scan,
		summary: "List the locks in force",
		about:   "Returns the realm's locks, newest first. A page ends early at 1 MiB.",
	}, s.listLocks)
}

type lockRequest struct {
	Reason          string  `json:"reason,omitempty" maxLength:"1024"`
	DurationSeconds jsonInt `json:"durationSeconds,omitempty" minimum:"1" maximum:"34560000" doc:"If absent, the lock lasts until it is removed."`
}

func (s *Server) lockUser(ctx context.Context, in *struct {
	ByUser
	Remarked
	Body *lockRequest
}) (*output[revocation], error) {
	revoked, err := s.store.Lock(ctx, in.caller(ctx), in.UserID, in.Body.Reason, seconds(in.Body.DurationSeconds))
	return result(revocation{revoked}, err)
}

func (s *Server) getLock(ctx context.Context, in *ByUser) (*output[*wire.Lock], error) {
	held, err := s.store.GetLock(ctx, callerOf(ctx).Realm, in.UserID)
	return result((*wire.Lock)(held), err)
}

func (s *Server) unlockUser(ctx context.Context, in *struct {
	ByUser
	Remarked
}) (*struct{}, error) {
	return nil, s.store.Unlock(ctx, in.caller(ctx), in.UserID, nil)
}

type lockPage struct {
	Locks      []*wire.Lock `json:"locks"`
	NextCursor string       `json:"nextCursor,omitempty" doc:"Absent from the last page."`
}

func (s *Server) listLocks(ctx context.Context, in *Paging) (*output[lockPage], error) {
	locks, next, err := s.store.Locks(ctx, callerOf(ctx).Realm, in.Cursor, in.Limit)
	page := lockPage{NextCursor: next}
	for _, lock := range locks {
		page.Locks = append(page.Locks, (*wire.Lock)(lock))
	}
	return result(page, err)
}
