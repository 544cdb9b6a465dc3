package api

import (
	"cmp"
	"context"

	"github.com/sojourn-sessions/sojourn/internal/session"
)

type grantedLifetime struct {
	Policy                 string `json:"policy" example:"default"`
	IdleTimeoutSeconds     int    `json:"idleTimeoutSeconds" example:"1209600"`
	AbsoluteTimeoutSeconds int    `json:"absoluteTimeoutSeconds" example:"34560000"`
	Warning                string `json:"warning,omitempty" doc:"Present if the policy cuts the lifetime. A sentence for people."`
}

func (s *Server) getLifetime(ctx context.Context, in *struct {
	Policy  string `query:"policy" doc:"If absent, the policy named default."`
	Seconds int    `query:"seconds" minimum:"0" example:"1209600" doc:"The application's own lifetime, if it has one."`
}) (*output[grantedLifetime], error) {
	if _, err := s.store.Catalog.Policies(ctx); err != nil { // unlike the cache, this tells a health check that Redis is down
		return nil, err
	}
	policy, err := s.store.Catalog.Policy(ctx, cmp.Or(in.Policy, session.DefaultPolicyName))
	if err != nil {
		return nil, err
	}
	granted := policy.WithTimeouts(in.Seconds, 0)
	return result(grantedLifetime{policy.Name, granted.IdleTimeoutSeconds, granted.AbsoluteTimeoutSeconds, policy.LifetimeWarning(in.Seconds)}, nil)
}
