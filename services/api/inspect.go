package api

import (
	"context"

	"github.com/sojourn-sessions/sojourn/internal/auth"
	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/wire"
)

// lacksScope reports whether a caller has reached an operation by the scope inspect alone, and so must see no values.
func lacksScope(ctx context.Context, scope string) bool {
	return !callOf(ctx).caller.HasScope(scope)
}

// shownToReader returns a session as an operation of the scope read shows it to its caller.
func shownToReader(ctx context.Context, s *session.Session) *wire.Session {
	shown := wire.SessionOf(s)
	if lacksScope(ctx, auth.Read) {
		shown.WithholdValues()
	}
	return shown
}
