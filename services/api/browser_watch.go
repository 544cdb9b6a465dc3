package api

import (
	"context"

	"github.com/sojourn-sessions/sojourn/internal/auth"
	"github.com/sojourn-sessions/sojourn/internal/session"
)

type watchListRequest struct {
	Items []watchItemRequest `json:"items" minItems:"1" maxItems:"64"`
}

type watchItemRequest struct {
	SessionID string `json:"sessionId" doc:"The session's public id, or the one that the last watch returned."`
	Touch     bool   `json:"touch,omitempty" doc:"True slides the idle deadline, as for a socket that has been used."`
}

type watchResult struct {
	Live      *bool      `json:"live,omitempty" doc:"False if the session has ended."`
	SessionID session.ID `json:"sessionId,omitempty" example:"3kTq9ZbX0mWc7R" doc:"The id that a live session has now."`
	Error     *Problem   `json:"error,omitempty"`
}

type watchList struct {
	Results []watchResult `json:"results"`
}

func (s *Server) addWatchOperation(r *router) {
	watches := &itemList[watchItemRequest, watchResult]{
		Server: s, operation: "watchBrowsers", decoder: itemDecoder[watchItemRequest](r), serve: s.watchBrowser,
		classOf: func(*watchItemRequest) class { return validation },
		failed:  func(p *Problem) watchResult { return watchResult{Error: p} },
	}
	register(r, operation{
		id: watches.operation, route: "POST /v1/browser/watch", tag: "browser", scope: auth.Write, takesList: true,
		summary: "Check the sessions of open connections",
		about: "Says whether a session still lives, for a connection that outlasts its request, such as a WebSocket. " +
			"It follows a change of id for five minutes." + aboutLists,
		example: `{"items": [{"sessionId": "3kTq9ZbX0mWc7R"}]}`,
	}, func(ctx context.Context, _ *struct{ Body watchListRequest }) (*output[watchList], error) {
		results, err := watches.answer(ctx)
		return result(watchList{results}, err)
	})
}

func (s *Server) watchBrowser(ctx context.Context, item *watchItemRequest) (watchResult, error) {
	id, ok := session.ParseID(item.SessionID)
	if !ok {
		return watchResult{}, session.Errorf(session.ErrInvalid, "sessionId is not a session's id")
	}
	found, err := s.store.Follow(ctx, callerOf(ctx), id, item.Touch)
	if err != nil {
		return watchResult{Live: new(false)}, session.KeepUnavailable(err)
	}
	return watchResult{Live: new(true), SessionID: found.ID}, nil
}
