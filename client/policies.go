package client

import (
	"context"
	"net/http"
)

// What a create does when the user is at a policy's limit.
const (
	EvictOldest = "evictOldest"
	Reject      = "reject"
)

// Rules are what a session takes on when it is created. A zero field takes the server's default.
type Rules struct {
	IdleTimeoutSeconds     int `json:"idleTimeoutSeconds,omitempty"`
	AbsoluteTimeoutSeconds int `json:"absoluteTimeoutSeconds,omitempty"`
	// LongestTimeoutSeconds is the longest lifetime that an application may ask for. If it is zero, the two timeouts are.
	LongestTimeoutSeconds int `json:"longestTimeoutSeconds,omitempty"`
	// MaxSessionsPerUser is counted among the user's live sessions of this policy.
	MaxSessionsPerUser int `json:"maxSessionsPerUser,omitempty"`
	// OnLimit is [EvictOldest] or [Reject].
	OnLimit string `json:"onLimit,omitempty"`
	// RevokeOnTokenReuse ends a session whose previous token is shown after its grace time.
	RevokeOnTokenReuse bool `json:"revokeOnTokenReuse,omitempty"`
	// LogActivity makes sliding by validation an event too.
	LogActivity bool `json:"logActivity,omitempty"`
}

// Policy is a named set of rules.
type Policy struct {
	Rules

	Name string `json:"name"`
	// ManagedBy names the SessionPolicy resource that owns the policy, if one does.
	ManagedBy string `json:"managedBy"`
	// Warning is a sentence for people if the policy is unlikely to do what was meant, as when its
	// idle timeout is longer than its absolute one. The policy is in force all the same.
	Warning string `json:"warning"`
}

// Policies returns every policy, "default" among them.
func (c *Client) Policies(ctx context.Context) ([]Policy, error) {
	answer, err := fetch[struct {
		Policies []Policy `json:"policies"`
	}](ctx, c, request{method: http.MethodGet, path: path("policies")})
	return answer.Policies, err
}

// Policy returns one policy, or [ErrNotFound].
func (c *Client) Policy(ctx context.Context, name string) (Policy, error) {
	return fetch[Policy](ctx, c, request{method: http.MethodGet, path: path("policies", name)})
}

// PutPolicy creates or replaces a policy. It applies to new sessions, on every replica within
// two seconds. It can fail with [ErrManagedByOperator]. Check the result for a [Policy.Warning].
func (c *Client) PutPolicy(ctx context.Context, name string, rules Rules) (Policy, error) {
	return fetch[Policy](ctx, c, request{method: http.MethodPut, path: path("policies", name), body: rules})
}

// DeletePolicy removes a policy, or resets "default". Live sessions keep their rules.
func (c *Client) DeletePolicy(ctx context.Context, name string) error {
	return c.sendNoContent(ctx, request{method: http.MethodDelete, path: path("policies", name)})
}
