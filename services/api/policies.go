package api

import (
	"cmp"
	"context"
	"slices"

	"github.com/sojourn-sessions/sojourn/internal/auth"
	"github.com/sojourn-sessions/sojourn/internal/session"
)

func (s *Server) addPolicyOperations(r *router) {
	mayBeManaged := map[int][]string{409: {"managed_by_operator"}}
	register(r, operation{
		id: "listPolicies", route: "GET /v1/policies", tag: "policies", scope: auth.Admin, class: write,
		summary: "List policies",
		about:   "Returns every policy, by name. The one named default always exists.",
	}, s.listPolicies)
	register(r, operation{
		id: "getPolicy", route: "GET /v1/policies/{name}", tag: "policies", scope: auth.Admin, class: write,
		summary: "Read a policy",
		about:   "Returns the policy with every field filled in.",
	}, s.getPolicy)
	register(r, operation{
		id: "putPolicy", route: "PUT /v1/policies/{name}", tag: "policies", scope: auth.Admin, class: write, codes: mayBeManaged,
		summary: "Create or replace a policy",
		about: "Absent fields take their defaults, so `{}` gives all of them; an empty body is refused. " +
			"The change reaches every replica within 2 seconds, and applies to new sessions. " +
			"An idle timeout longer than the absolute one is accepted, and the answer has a `warning`.",
		example: `{"idleTimeoutSeconds": 900, "absoluteTimeoutSeconds": 28800, "maxSessionsPerUser": 1}`,
	}, s.putPolicy)
	register(r, operation{
		id: "deletePolicy", route: "DELETE /v1/policies/{name}", tag: "policies", scope: auth.Admin, class: write, codes: mayBeManaged,
		summary: "Delete a policy",
		about:   "Its sessions live on under the rules that they were created with. Deleting default resets it.",
	}, s.deletePolicy)
}

// ByPolicy is the input that names a policy.
type ByPolicy struct {
	Name string `path:"name" example:"admin" doc:"1 to 63 letters, digits, dots, dashes or underscores."`
}

// policy is a stored policy as the API shows it.
type policy struct {
	Name                   string `json:"name" example:"admin"`
	IdleTimeoutSeconds     int    `json:"idleTimeoutSeconds" example:"900" doc:"A session expires when it has not been used for this long."`
	AbsoluteTimeoutSeconds int    `json:"absoluteTimeoutSeconds" example:"28800" doc:"A session expires this long after it was created."`
	LongestTimeoutSeconds  int    `json:"longestTimeoutSeconds,omitempty" example:"2592000" doc:"The longest lifetime that an application may ask for. If it is absent, the two timeouts are."`
	MaxSessionsPerUser     int    `json:"maxSessionsPerUser" example:"3" doc:"Counted among the user's live sessions of this policy."`
	OnLimit                string `json:"onLimit" enum:"evictOldest,reject" doc:"What a create does at the limit."`
	RevokeOnTokenReuse     bool   `json:"revokeOnTokenReuse" doc:"The previous token, shown after its grace time, ends the session."`
	LogActivity            bool   `json:"logActivity" doc:"Sliding by validation is an event too."`
	ManagedBy              string `json:"managedBy,omitempty" example:"shop/admin" doc:"The SessionPolicy resource that owns it. The API cannot change such a policy."`
	Warning                string `json:"warning,omitempty" doc:"Present if the policy is unlikely to do what was meant: its idle timeout is longer than its absolute one. A sentence for people."`
}

func showPolicy(p session.Policy) policy {
	return policy{p.Name, p.IdleTimeoutSeconds, p.AbsoluteTimeoutSeconds, p.LongestTimeoutSeconds, p.MaxSessionsPerUser, p.OnLimit, p.RevokeOnTokenReuse, p.LogActivity, p.ManagedBy, p.Warning()}
}

type policyList struct {
	Policies []policy `json:"policies"`
}

func (s *Server) listPolicies(ctx context.Context, _ *struct{}) (*output[policyList], error) {
	policies, err := s.store.Catalog.Policies(ctx)
	shown := make([]policy, len(policies))
	for i, stored := range policies {
		shown[i] = showPolicy(stored)
	}
	return result(policyList{shown}, err)
}

func (s *Server) getPolicy(ctx context.Context, in *ByPolicy) (*output[policy], error) {
	policies, err := s.store.Catalog.Policies(ctx)
	at := slices.IndexFunc(policies, func(p session.Policy) bool { return p.Name == in.Name })
	if at < 0 {
		return nil, cmp.Or(err, session.Errorf(session.ErrNotFound, "no policy has that name"))
	}
	return result(showPolicy(policies[at]), nil)
}

type policyRequest struct {
	IdleTimeoutSeconds     jsonInt `json:"idleTimeoutSeconds,omitempty" minimum:"1" maximum:"34560000" doc:"1,800 if absent."`
	AbsoluteTimeoutSeconds jsonInt `json:"absoluteTimeoutSeconds,omitempty" minimum:"1" maximum:"34560000" doc:"43,200 if absent."`
	LongestTimeoutSeconds  jsonInt `json:"longestTimeoutSeconds,omitempty" minimum:"1" maximum:"34560000" doc:"The longest lifetime that an application may ask for. If it is absent, the two timeouts are."`
	MaxSessionsPerUser     jsonInt `json:"maxSessionsPerUser,omitempty" minimum:"1" maximum:"1000" doc:"Counted among the user's live sessions of this policy; 1,000 if absent."`
	OnLimit                string  `json:"onLimit,omitempty" enum:"evictOldest,reject" doc:"evictOldest if absent."`
	RevokeOnTokenReuse     bool    `json:"revokeOnTokenReuse,omitempty" doc:"The previous token, shown after its grace time, ends the session."`
	LogActivity            bool    `json:"logActivity,omitempty" doc:"Sliding by validation is an event too."`
	Name                   string  `json:"name,omitempty" readOnly:"true" doc:"Ignored, so that a policy can be written as it was read."`
	ManagedBy              string  `json:"managedBy,omitempty" readOnly:"true" doc:"Ignored likewise."`
	Warning                string  `json:"warning,omitempty" readOnly:"true" doc:"Ignored likewise."`
}

func (s *Server) putPolicy(ctx context.Context, in *struct {
	ByPolicy
	Body *policyRequest
}) (*output[policy], error) {
	if !callOf(ctx).hasBody { // as from an empty file or an unset variable
		return nil, session.Errorf(session.ErrInvalid, "the body is empty; send the whole policy, or {} for the defaults")
	}
	wanted, request := session.DefaultPolicy(in.Name), in.Body
	wanted.IdleTimeoutSeconds = cmp.Or(int(request.IdleTimeoutSeconds), wanted.IdleTimeoutSeconds)
	wanted.AbsoluteTimeoutSeconds = cmp.Or(int(request.AbsoluteTimeoutSeconds), wanted.AbsoluteTimeoutSeconds)
	wanted.MaxSessionsPerUser = cmp.Or(int(request.MaxSessionsPerUser), wanted.MaxSessionsPerUser)
	wanted.LongestTimeoutSeconds = int(request.LongestTimeoutSeconds)
	wanted.OnLimit = cmp.Or(request.OnLimit, wanted.OnLimit)
	wanted.RevokeOnTokenReuse = request.RevokeOnTokenReuse
	wanted.LogActivity = request.LogActivity
	if err := wanted.Validate(); err != nil {
		return nil, err
	}
	return result(showPolicy(wanted), s.store.Catalog.PutPolicy(ctx, wanted))
}

func (s *Server) deletePolicy(ctx context.Context, in *ByPolicy) (*struct{}, error) {
	return nil, s.store.Catalog.DeletePolicy(ctx, in.Name)
}
