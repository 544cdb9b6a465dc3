package api

import (
	"context"
	"time"

	"github.com/sojourn-sessions/sojourn/internal/session"
)

// Proof says how a user authenticated. huma reads only exported embedded types.
type Proof struct {
	AuthenticatedAt *time.Time      `json:"authenticatedAt,omitempty" doc:"When the user authenticated, if that was earlier than now. The login is refused if the user has been locked, or had all sessions revoked, since then."`
	AuthMethods     []string        `json:"authMethods,omitempty" maxItems:"16" doc:"How, such as pwd and otp. Each is 1 to 63 letters, digits, dots, dashes or underscores."`
	Upstream        upstreamRequest `json:"upstream,omitempty" doc:"The identity provider's session, by which this one can be ended."`
}

// Remembered says how long an application can log a user in without asking them. huma reads only exported embedded types.
type Remembered struct {
	RememberSeconds jsonInt `json:"rememberSeconds,omitempty" minimum:"0" maximum:"9007199254740991" doc:"How long the application's remember-me cookies or other store's sessions last. Revocations are then kept that long, and not just 30 days."`
}

type upstreamRequest struct {
	Issuer  string `json:"issuer" minLength:"1" maxLength:"1024" example:"https://id.example.com"`
	Subject string `json:"subject,omitempty" maxLength:"1024" doc:"One of subject and sid is needed."`
	SID     string `json:"sid,omitempty" maxLength:"1024"`
}

func (p *Proof) authentication() session.Authentication {
	return session.Authentication{AuthenticatedAt: timeOf(p.AuthenticatedAt), AuthMethods: p.AuthMethods, Upstream: session.Upstream(p.Upstream)}
}

// timeOf returns zero, which stands for now, only for a time that is absent.
func timeOf(t *time.Time) session.Time {
	if t == nil {
		return 0
	}
	return max(session.TimeOf(*t), 1)
}

func (s *Server) revokeUpstreamSessions(ctx context.Context, in *struct {
	Issuer  string `query:"issuer" required:"true" example:"https://id.example.com"`
	Subject string `query:"subject" doc:"One of subject and sid is needed."`
	SID     string `query:"sid"`
	Remarked
}) (*output[revocation], error) {
	upstream := session.Upstream{Issuer: in.Issuer, Subject: in.Subject, SID: in.SID}
	if err := upstream.Validate(); err != nil {
		return nil, err
	}
	revoked, err := s.store.RevokeUpstream(ctx, in.caller(ctx), upstream, 0)
	return result(revocation{revoked}, err)
}
