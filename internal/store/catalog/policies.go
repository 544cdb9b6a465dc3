package catalog

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store/format"
)

// Policies returns every policy by name, the default one included.
func (m *Meta) Policies(ctx context.Context) ([]session.Policy, error) {
	fields, _, err := m.read(ctx)
	if err != nil {
		return nil, err
	}
	policies, err := decodePolicies(fields)
	return sortPolicies(policies), err
}

// PutPolicy stores a policy, unless the stored one is managed by someone else.
func (m *Meta) PutPolicy(ctx context.Context, policy session.Policy) error {
	return m.TakeOverPolicy(ctx, policy, policy.ManagedBy)
}

// TakeOverPolicy is PutPolicy for a policy whose manager, named by from, is gone. The change is
// one step, so no login finds the policy missing.
func (m *Meta) TakeOverPolicy(ctx context.Context, policy session.Policy, from string) error {
	if err := policy.Validate(); err != nil {
		return err
	}
	return m.setPolicy(ctx, policy.Name, from, (*format.Policy)(&policy))
}

// DeletePolicy removes a policy, or resets the default one, unless it is managed by someone
// else. An absent policy is no error.
func (m *Meta) DeletePolicy(ctx context.Context, name, managedBy string) error {
	return m.setPolicy(ctx, name, managedBy, nil)
}

func (m *Meta) setPolicy(ctx context.Context, name, managedBy string, policy *format.Policy) error {
	return update(ctx, m, format.MetaPolicy+name, func(old *format.Policy, _ session.Time) (*format.Policy, error) {
		if old != nil && old.ManagedBy != "" && old.ManagedBy != managedBy {
			return nil, session.Errorf(session.ErrManagedByOperator, "the policy is managed by the SessionPolicy %s", old.ManagedBy)
		}
		return policy, nil
	})
}

// Policy returns a policy as it was at most a second ago, or ErrUnknownPolicy. Do not change it.
func (c *Catalog) Policy(ctx context.Context, name string) (*session.Policy, error) {
	policy, err := lookUp(ctx, c, func(s *snapshot) *format.Policy { return s.policies[name] }, session.ErrUnknownPolicy)
	if errors.Is(err, session.ErrUnknownPolicy) && session.ValidateName(name) == nil && !session.LooksLikeToken(name) {
		err = session.Errorf(err, "no policy has the name %q", name)
	}
	return (*session.Policy)(policy), err
}

// Policies returns every policy as it is now.
func (c *Catalog) Policies(ctx context.Context) ([]session.Policy, error) {
	fresh, err := c.current(ctx)
	if err != nil {
		return nil, err
	}
	return sortPolicies(fresh.policies), nil
}

// PutPolicy stores a policy, unless the operator manages it.
func (c *Catalog) PutPolicy(ctx context.Context, policy session.Policy) error {
	return c.change(ctx, func() error { return c.meta.PutPolicy(ctx, policy) })
}

// DeletePolicy removes a policy, unless the operator manages it.
func (c *Catalog) DeletePolicy(ctx context.Context, name string) error {
	return c.change(ctx, func() error { return c.meta.DeletePolicy(ctx, name, "") })
}

func decodePolicies(fields map[string]string) (map[string]*format.Policy, error) {
	policies, err := decodeFields[format.Policy](fields, format.MetaPolicy)
	if err == nil && policies[session.DefaultPolicyName] == nil {
		policies[session.DefaultPolicyName] = new(format.Policy(session.BuiltInPolicy()))
	}
	return policies, err
}

func sortPolicies(policies map[string]*format.Policy) (sorted []session.Policy) {
	for _, name := range slices.Sorted(maps.Keys(policies)) {
		sorted = append(sorted, session.Policy(*policies[name]))
	}
	return sorted
}
