package console

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/sojourn-sessions/sojourn/internal/describe"
	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store/format"
)

const locksPerPage = 50

func (c *Console) locks(r *request) (page, error) {
	cursor := r.FormValue("cursor")
	locks, next, err := c.store.Locks(r.Context(), r.realm, cursor, locksPerPage)
	return page{Template: "locks", Title: "Locks", Data: struct {
		Locks        []*session.Lock
		Cursor, Next string
	}{locks, cursor, next}}, err
}

func (c *Console) policies(r *request) (page, error) {
	policies, err := c.store.Catalog.Policies(r.Context())
	return page{Template: "policies", Title: "Policies", Data: policies}, err
}

func (c *Console) subscriptions(r *request) (page, error) {
	all, err := c.store.Catalog.Subscriptions(r.Context())
	if err != nil {
		return page{}, err
	}
	subs := subscriptionsOf(r.realm, all)
	states := c.store.Log.ReadProgress(r.Context(), subs...)
	var rows []subscriptionStatus
	for _, sub := range subs {
		rows = append(rows, c.statusOf(sub, states))
	}
	return page{Template: "subscriptions", Title: "Subscriptions", Data: rows}, format.FirstError(states)
}

// subscriptionsOf keeps those that get a realm's events.
func subscriptionsOf(realm string, all []*format.Subscription) []*format.Subscription {
	return slices.DeleteFunc(all, func(sub *format.Subscription) bool {
		return sub.EventRealm() != realm && sub.EventRealm() != session.AllRealms
	})
}

type subscriptionStatus struct {
	Name, Kind, Types string
	Backlog, Lost     int64
	Trouble           string // empty if there is none
}

func (c *Console) statusOf(sub *format.Subscription, states []format.State) subscriptionStatus {
	status := subscriptionStatus{Name: sub.Name, Kind: "Pulled", Types: strings.Join(sub.Types, ", ")}
	if name, isWebhook := strings.CutPrefix(sub.Name, session.WebhookPrefix); isWebhook {
		status.Name, status.Kind = name, "Webhook"
	}
	if sub.EventRealm() == session.AllRealms {
		status.Kind += ", for all realms"
	}
	status.Backlog, status.Lost = sub.Total(states)
	var waited time.Duration
	for i := range states {
		if progress := states[i].Progress(sub); progress.Backlog > 0 {
			waited = max(waited, c.waitAfter(&states[i], progress.Position))
		}
	}

	switch delivery := c.store.Catalog.CachedDelivery(sub); {
	case status.Lost > 0:
		status.Trouble = fmt.Sprintf("The log dropped %s before it read them.", english.Plural(int(status.Lost), "event", ""))
	case delivery.Gone != "":
		status.Trouble = "Its address answered that it is gone for good, so nothing is sent to it."
	case delivery.Failures > 0:
		status.Trouble = "Its address is failing. Its events wait, and are tried again."
	case waited > maxDelay:
		status.Trouble = "It has not caught up for " + describe.Duration(waited.Truncate(time.Minute)) + ". Its events wait for as long as the log holds them."
	case len(delivery.SetAside) > 0:
		status.Trouble = fmt.Sprintf("Its address keeps refusing %s.", english.Plural(len(delivery.SetAside), "event", ""))
	}
	return status
}
