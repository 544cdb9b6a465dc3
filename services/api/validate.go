package api

import (
	"context"
	"net/http"

	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/wire"
)

const slidingTarget, peekingTarget = "/v1/session", "/v1/session?touch=false"

// isPlainValidation reports whether a request is one of the two usual spellings of validateSession.
// Those are answered without the mux or huma.
func isPlainValidation(r *http.Request) bool {
	tokens := r.Header[tokenHeader]
	return (r.RequestURI == slidingTarget || r.RequestURI == peekingTarget) &&
		r.Method == http.MethodGet && r.ContentLength == 0 && len(tokens) == 1 && tokens[0] != ""
}

func (s *Server) answerValidation(ctx context.Context, c call, w http.ResponseWriter, r *http.Request) reply {
	found, err := s.validate(ctx, c.caller.Caller, r.Header[tokenHeader][0], r.RequestURI == slidingTarget)
	if err != nil {
		return reply{status: s.problemOf("validateSession", err).write(w)}
	}
	w.Header()["Content-Type"] = jsonType
	w.Header()["Etag"] = []string{etag(found)}
	return reply{http.StatusOK, encode(wire.SessionOf(found))}
}

// validate returns a token's live session.
func (s *Server) validate(ctx context.Context, caller session.Caller, text string, slide bool) (*session.Session, error) {
	token, ok := session.ParseToken(text)
	if !ok {
		return nil, session.ErrSessionNotFound
	}
	return s.store.Validate(ctx, caller, token, slide)
}
