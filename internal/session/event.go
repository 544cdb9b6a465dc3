package session

import (
	"slices"
	"strings"
)

// The types of event.
const (
	Created   = "session.created"
	Updated   = "session.updated"
	Refreshed = "session.refreshed"
	Rotated   = "session.rotated"
	Revoked   = "session.revoked"
	Expired   = "session.expired"
	Locked    = "user.locked"
	Unlocked  = "user.unlocked"
	Erased    = "user.erased"
	// UserRevoked is an operator's revoke-all that ended no session.
	UserRevoked = "user.revoked"
)

// EventTypes lists every type of event.
var EventTypes = []string{Created, Updated, Refreshed, Rotated, Revoked, Expired, Locked, Unlocked, Erased, UserRevoked}

// EndReasons lists why a session can be revoked or expire.
var EndReasons = []string{
	"logout", "admin", "locked", "limit", "replaced", "token_reuse", "unindexed", "upstream", "rewind", "idle", "absolute", "lost",
}

// RevokeActor stands in the events of `sojourn revoke` where a caller's name would.
const RevokeActor = "sojourn revoke"

// GatewayActor is the name of `sojourn gateway`, in events and as the application of its sessions.
const GatewayActor = "sojourn gateway"

// ConsoleActor is the name of `sojourn console` in events.
const ConsoleActor = "sojourn console"

// RecoveryActor stands in the events of changes that Redis had lost, and that were applied again.
const RecoveryActor = "sojourn recovery"

// GatewayPrefix begins the names of the gateway's attributes. The API does not show them.
const GatewayPrefix = "sojourn-gateway:"

// AuthTimeAttribute holds the claim auth_time as the provider gave it, which tells its sessions apart if it gives no sid.
const AuthTimeAttribute = GatewayPrefix + "auth-time"

// Event is one change. Which of its fields are set depends on its type.
type Event struct {
	ID, Store, Type       string // Store is the key prefix
	Time                  Time
	SessionID, ReplacedBy ID
	Realm, UserID         string
	Actor, Reason         string
	Remark
	Erased                bool        // an erasure has emptied Session and Attributes
	Session               *Session    // the whole state, at a creation or an ending
	Attributes            *Attributes // the patch of an update
	WithheldAttributes    []string    // the names whose values Session or Attributes lacks
	Spare                 bool        // whether the session is spare after a change
	Renewed, Imported     bool        // a creation is no login
	Version               int64
	IdleTimeoutSeconds    int
	LastSeenAt, ExpiresAt Time
}

// Types selects events by type. Empty, it selects all.
type Types []string

// Has reports whether events of the type are selected.
func (t Types) Has(eventType string) bool { return len(t) == 0 || slices.Contains(t, eventType) }

// Validate returns an ErrInvalid if a type does not exist.
func (t Types) Validate() error {
	for i, eventType := range t {
		if !slices.Contains(EventTypes, eventType) {
			return Errorf(ErrInvalid, "types[%d] is not an event type; the types are %s", i, strings.Join(EventTypes, ", "))
		}
	}
	return nil
}

// WebhookPrefix begins the name of a webhook's subscription, and no other.
const WebhookPrefix = "webhook:"
