package api

import (
	"context"

	"github.com/sojourn-sessions/sojourn/internal/wire"
)

// Labelled gives a session a name of the application's own. huma reads only exported embedded types.
type Labelled struct {
	Label string `json:"label,omitempty" maxLength:"255" doc:"The application's own name for a user's new session, by which it can find that later. A renewal keeps it, unless it gives another."`
}

type labelledList struct {
	Sessions []*wire.Session `json:"sessions"`
}

func (s *Server) listLabelled(ctx context.Context, in *struct {
	Label string `query:"label" required:"true" minLength:"1" maxLength:"255" example:"9f2c41d7"`
}) (*output[labelledList], error) {
	found, err := s.store.Labelled(ctx, callerOf(ctx), in.Label)
	shown := make([]*wire.Session, len(found))
	for i, labelled := range found {
		shown[i] = shownToReader(ctx, labelled)
	}
	return result(labelledList{shown}, err)
}
