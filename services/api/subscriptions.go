package api

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/sojourn-sessions/sojourn/internal/auth"
	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store/catalog"
	"github.com/sojourn-sessions/sojourn/internal/store/format"
	"github.com/sojourn-sessions/sojourn/internal/wire"
)

func (s *Server) addSubscriptionOperations(r *router) {
	register(r, operation{
		id: "putSubscription", route: "PUT /v1/subscriptions/{name}", tag: "events", scope: auth.Events, class: write,
		summary: "Subscribe",
		about:   "Creates a named position in the log. One that exists keeps its position and takes the new types; if it has types, an empty body is refused.",
		example: `{"types": ["session.created", "session.revoked", "session.expired"], "from": "now"}`,
	}, s.putSubscription)
	register(r, operation{
		id: "listSubscriptions", route: "GET /v1/subscriptions", tag: "events", scope: auth.Events, class: scan,
		summary: "List subscriptions",
		about:   "Returns each with its backlog. A webhook appears as `webhook:<name>`.",
	}, s.listSubscriptions)
	register(r, operation{
		id: "getSubscription", route: "GET /v1/subscriptions/{name}", tag: "events", scope: auth.Events, class: scan,
		summary: "Read a subscription",
		about:   "Returns it with its backlog.",
	}, s.getSubscription)
	register(r, operation{
		id: "deleteSubscription", route: "DELETE /v1/subscriptions/{name}", tag: "events", scope: auth.Events, class: write,
		summary: "Delete a subscription",
		about:   "Forgets its position. It succeeds if there is none of that name.",
	}, s.deleteSubscription)
	register(r, operation{
		id: "pullEvents", route: "POST /v1/subscriptions/{name}/pull", tag: "events", scope: auth.Events, class: wait,
		summary: "Pull events",
		about: "Delivers at least once, and in order for each user, with any number of pullers. Acknowledge the batch " +
			"within 30 seconds, or it comes again.",
		example: `{"max": 100, "waitSeconds": 5}`,
	}, s.pullEvents)
	register(r, operation{
		id: "ackEvents", route: "POST /v1/subscriptions/{name}/ack", tag: "events", scope: auth.Events, class: write,
		summary: "Acknowledge events",
		about:   "Moves the subscription past a batch. A forged, foreign, used or late ackToken is a 422 and moves nothing.",
		example: `{"ackToken": "q5H0c1xWm8yqUu3bS1JQNzJYQjRNWkxE"}`,
	}, s.ackEvents)
}

// BySubscription is the input that names a subscription.
type BySubscription struct {
	Name string `path:"name" example:"stock" doc:"1 to 63 letters, digits, dots, dashes or underscores."`
}

// check keeps callers from taking a webhook's events.
func (in BySubscription) check() error {
	if strings.HasPrefix(in.Name, session.WebhookPrefix) {
		return session.Errorf(session.ErrInvalid, "a name that begins %s belongs to a webhook, which the janitor delivers", session.WebhookPrefix)
	}
	return session.ValidateName(in.Name)
}

// subscription is a named position in the log.
type subscription struct {
	Name      string        `json:"name" example:"stock"`
	Realm     string        `json:"realm,omitempty" example:"default" doc:"The realm whose events it delivers; absent for a webhook of all realms."`
	Types     session.Types `json:"types" doc:"The types it delivers; empty means all."`
	CreatedAt session.Time  `json:"createdAt"`
	Backlog   int64         `json:"backlog" doc:"Its realm's events, of any type, in the log that it has not yet passed."`
	Lost      int64         `json:"lost" doc:"Its realm's events, of any type, dropped before it read them, until that is acknowledged."`
}

func showSubscription(sub *format.Subscription, states []format.State) subscription {
	backlog, lost := sub.Total(states)
	realm := strings.TrimSuffix(sub.EventRealm(), session.AllRealms)
	return subscription{sub.Name, realm, append(session.Types{}, sub.Types...), sub.CreatedAt, backlog, lost}
}

type subscriptionRequest struct {
	Types session.Types `json:"types,omitempty" maxItems:"64" doc:"The types of event to deliver; all if absent."`
	From  string        `json:"from,omitempty" enum:"now,oldest" doc:"Where a new subscription starts; now if absent."`
}

func (s *Server) putSubscription(ctx context.Context, in *struct {
	BySubscription
	Body *subscriptionRequest
}) (*output[subscription], error) {
	if err := cmp.Or(in.check(), in.Body.Types.Validate()); err != nil {
		return nil, err
	}
	if !callOf(ctx).hasBody { // an empty file or an unset variable must not remove a filter
		switch old, err := s.subscriptionOf(ctx, in.Name); {
		case err == nil && len(old.Types) > 0:
			return nil, session.Errorf(session.ErrInvalid, "the body is empty, and the subscription has types; send them, or {} for all types")
		case err != nil && !errors.Is(err, session.ErrNotFound):
			return nil, err
		}
	}
	sub, err := s.store.Log.Subscribe(ctx, callerOf(ctx).Realm, in.Name, in.Body.Types, cmp.Or(in.Body.From, "now"))
	if err != nil {
		return nil, err
	}
	return s.describe(ctx, sub)
}

func (s *Server) describe(ctx context.Context, sub *format.Subscription) (*output[subscription], error) {
	states := s.store.Log.ReadProgress(ctx, sub)
	return result(showSubscription(sub, states), format.FirstError(states))
}

type subscriptionList struct {
	Subscriptions []subscription `json:"subscriptions"`
}

func (s *Server) listSubscriptions(ctx context.Context, _ *struct{}) (*output[subscriptionList], error) {
	subs, err := s.store.Catalog.Subscriptions(ctx)
	if err != nil {
		return nil, err
	}
	subs = slices.DeleteFunc(subs, func(sub *format.Subscription) bool { return !sub.BelongsTo(callerOf(ctx).Realm) })
	states, described := s.store.Log.ReadProgress(ctx, subs...), make([]subscription, len(subs))
	for i, sub := range subs {
		described[i] = showSubscription(sub, states)
	}
	return result(subscriptionList{described}, format.FirstError(states))
}

// subscriptionOf returns one of the caller's realm's subscriptions.
func (s *Server) subscriptionOf(ctx context.Context, name string) (*format.Subscription, error) {
	realm := callerOf(ctx).Realm
	sub, err := s.store.Catalog.CurrentSubscription(ctx, format.SubscriptionKey(realm, name))
	if err == nil && !sub.BelongsTo(realm) {
		return nil, catalog.ErrNoSubscription
	}
	return sub, err
}

func (s *Server) getSubscription(ctx context.Context, in *BySubscription) (*output[subscription], error) {
	sub, err := s.subscriptionOf(ctx, in.Name)
	if err != nil {
		return nil, err
	}
	return s.describe(ctx, sub)
}

func (s *Server) deleteSubscription(ctx context.Context, in *BySubscription) (*struct{}, error) {
	return nil, s.store.Log.Unsubscribe(ctx, callerOf(ctx).Realm, in.Name)
}

type pullRequest struct {
	Max         jsonInt `json:"max,omitempty" minimum:"1" maximum:"1000" doc:"The most events to return; 100 if absent."`
	WaitSeconds jsonInt `json:"waitSeconds,omitempty" minimum:"0" maximum:"30" doc:"How long to wait if there are none; 0 if absent."`
}

type batch struct {
	Events   []wire.Event `json:"events" doc:"In order for each user."`
	AckToken string       `json:"ackToken" example:"q5H0c1xWm8yqUu3bS1JQNzJYQjRNWkxE" doc:"Acknowledges the whole batch. Without that, it comes again after 30 seconds."`
	Lost     int64        `json:"lost" doc:"Its realm's events, of any type, that were dropped before the subscription read them. It repeats until acknowledged."`
}

func (s *Server) pullEvents(ctx context.Context, in *struct {
	BySubscription
	Body *pullRequest
}) (*output[batch], error) {
	if err := in.check(); err != nil {
		return nil, err
	}
	pulled, err := s.feed.Pull(ctx, format.SubscriptionKey(callerOf(ctx).Realm, in.Name), cmp.Or(int(in.Body.Max), 100), seconds(in.Body.WaitSeconds))
	if isWithdrawn(ctx) {
		return nil, withdrawn
	} else if err != nil {
		return nil, err
	}
	return result(batch{wire.EventsOf(pulled.Events), pulled.AckToken, pulled.Lost}, nil)
}

type ackRequest struct {
	AckToken string `json:"ackToken" minLength:"1" doc:"From the pull."`
}

func (s *Server) ackEvents(ctx context.Context, in *struct {
	BySubscription
	Body ackRequest
}) (*struct{}, error) {
	if err := in.check(); err != nil {
		return nil, err
	}
	sub, err := s.subscriptionOf(ctx, in.Name)
	if err != nil {
		return nil, err
	}
	return nil, s.store.Log.Ack(ctx, sub, in.Body.AckToken)
}
