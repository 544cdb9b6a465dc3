package api

import (
	"context"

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

func (watchItemRequest) class() class { return validation }

func (s *Server) watchBrowser(ctx context.Context, caller session.Caller, item *watchItemRequest) (any, error) {
	found, err := s.store.Follow(ctx, caller, session.ID(item.SessionID), item.Touch)
	if err != nil {
		return watchResult{Live: new(false)}, session.KeepUnavailable(err)
	}
	return watchResult{Live: new(true), SessionID: found.ID}, nil
}
