package browser

import (
	"context"
	"errors"

	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store"
)

// Protocol carries out reads and commits. It keeps no state of its own.
type Protocol struct{ Store *store.Store }

// Read returns what the values of a request's cookie open. If Redis cannot answer for a value, that
// value may be the one that counts, so the search ends with the error.
func (p Protocol) Read(ctx context.Context, app Application, values []string, touch bool) (View, error) {
	cookies := possibleTokens(values)
	views := make([]View, 0, len(cookies))
	for _, cookie := range cookies {
		token := tokenOf(cookie)
		found, err := p.Store.Validate(ctx, app.Caller, token, touch)
		replaced := errors.Is(err, session.ErrReplaced)
		if replaced {
			found, err = p.Store.Previous(ctx, app.Caller, token)
		}
		if err != nil && !errors.Is(err, session.ErrSessionNotFound) {
			return View{}, err
		}
		view := app.viewOf(cookie, found, replaced)
		view.Displaced = errors.Is(err, session.ErrDisplaced)
		if ended, ok := errors.AsType[session.EndedError](err); ok {
			view.EndReason = ended.Reason
		}
		views = append(views, view)
		if view.State == User {
			break
		}
	}
	return choose(views, cookies), nil
}
