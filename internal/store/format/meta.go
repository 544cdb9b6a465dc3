package format

import (
	"cmp"
	"strings"

	"github.com/sojourn-sessions/sojourn/internal/session"
)

// The fields of the meta hash.
const (
	MetaFormat       = "format"
	MetaRaisedAt     = "formatRaisedAt" // when the format last rose; absent if it never has
	MetaLocksListed  = "locksListed"    // MetaRaisedAt again, once the earlier format's locks are in their lists
	MetaPartitions   = "partitions"
	MetaEpoch        = "epoch"           // random; a change shows that the hash was wiped
	MetaRemember     = "rememberSeconds" // the longest that any application remembers an authentication
	MetaPolicy       = "policy:"         // and a name; it holds a Policy as JSON
	MetaSubscription = "subscription:"   // and a SubscriptionKey; it holds a Subscription as JSON
)

// Policy is a session.Policy as the meta holds it.
type Policy struct {
	Name                   string `json:"name"`
	IdleTimeoutSeconds     int    `json:"idleTimeoutSeconds"`
	AbsoluteTimeoutSeconds int    `json:"absoluteTimeoutSeconds"`
	MaxSessionsPerUser     int    `json:"maxSessionsPerUser"`
	OnLimit                string `json:"onLimit"`
	RevokeOnTokenReuse     bool   `json:"revokeOnTokenReuse"`
	LogActivity            bool   `json:"logActivity"`
	ManagedBy              string `json:"managedBy,omitempty"`
	LongestTimeoutSeconds  int    `json:"longestTimeoutSeconds,omitempty"`
}

// Subscription is what the meta holds about one. Its positions are in each partition's state.
type Subscription struct {
	Name string `json:"name"`
	// Realm is empty for the default realm's subscriptions of format 1, and for a webhook of all realms.
	Realm     string        `json:"realm,omitempty"`
	Types     session.Types `json:"types"`
	CreatedAt session.Time  `json:"createdAt"`
	// Field names its position. A subscription that is made again gets another, so nothing
	// meant for the old one can reach it.
	Field string `json:"field"`
	// Seal signs its ack tokens.
	Seal Seal `json:"seal"`
}

// SubscriptionKey names a subscription within the whole store, in the meta and in the metrics.
// Webhooks have one set of names, whatever their realms.
func SubscriptionKey(realm, name string) string {
	if realm == "" || realm == session.DefaultRealm || strings.HasPrefix(name, session.WebhookPrefix) {
		return name
	}
	return realm + "/" + name
}

// Key is the subscription's SubscriptionKey.
func (sub *Subscription) Key() string { return SubscriptionKey(sub.Realm, sub.Name) }

// BelongsTo reports whether a realm's callers may see the subscription. A webhook of all realms belongs to the default one.
func (sub *Subscription) BelongsTo(realm string) bool {
	return cmp.Or(sub.Realm, session.DefaultRealm) == realm
}

// EventRealm is the realm whose events the subscription delivers, or session.AllRealms.
func (sub *Subscription) EventRealm() string {
	if strings.HasPrefix(sub.Name, session.WebhookPrefix) {
		return cmp.Or(sub.Realm, session.AllRealms)
	}
	return cmp.Or(sub.Realm, session.DefaultRealm)
}

// Total sums a subscription's progress over the states.
func (sub *Subscription) Total(states []State) (backlog, lost int64) {
	for i := range states {
		progress := states[i].Progress(sub)
		backlog, lost = backlog+progress.Backlog, lost+progress.Lost
	}
	return backlog, lost
}
