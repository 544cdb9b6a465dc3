package client

import (
	"context"
	"iter"
	"time"
)

// The types of event. A newer server may send others.
const (
	SessionCreated   = "session.created"
	SessionUpdated   = "session.updated"
	SessionRefreshed = "session.refreshed"
	SessionRotated   = "session.rotated"
	SessionRevoked   = "session.revoked"
	SessionExpired   = "session.expired"
	UserLocked       = "user.locked"
	UserUnlocked     = "user.unlocked"
)

// Which of a session's events hold its attributes' values. The others only name the attributes.
const (
	EventAttributesAll = "all"
	// EventAttributesFinal is only the event that ends the session.
	EventAttributesFinal = "final"
	EventAttributesNone  = "none"
)

// Event is one change, as a CloudEvent 1.0. A webhook's body decodes into it too.
type Event struct {
	SpecVersion string `json:"specversion"`
	// ID is unique, and the same on redelivery.
	ID     string `json:"id"`
	Source string `json:"source"`
	Type   string `json:"type"`
	// Subject is the session's id, and empty in an event about a user.
	Subject         string    `json:"subject"`
	Time            time.Time `json:"time"`
	DataContentType string    `json:"datacontenttype"`
	Data            EventData `json:"data"`
}

// EventData holds the fields that an event's type calls for. The others are zero.
type EventData struct {
	Realm     string `json:"realm"`
	SessionID string `json:"sessionId"`
	UserID    string `json:"userId"`
	// Spare says, in a change, whether the session is the unused one of a double click from here on.
	Spare bool `json:"spare"`
	// Actor is the API key's name, or "janitor".
	Actor string `json:"actor"`
	// Reason says why a session ended, such as "logout" or "idle", or is a lock's reason.
	Reason string `json:"reason"`
	// ReplacedBy is the successor's id, with the reason "replaced".
	ReplacedBy string `json:"replacedBy"`
	// Session is the whole state when a session is created or ends, unless the reason is "lost".
	Session *Session `json:"session"`
	// Attributes is the patch, in [SessionUpdated].
	Attributes Attributes `json:"attributes"`
	// WithheldAttributes names the attributes that Attributes and Session leave out.
	WithheldAttributes []string  `json:"withheldAttributes"`
	IdleTimeoutSeconds int       `json:"idleTimeoutSeconds"`
	Version            int64     `json:"version"`
	LastSeenAt         time.Time `json:"lastSeenAt"`
	ExpiresAt          time.Time `json:"expiresAt"`
}

// UserEvents yields what the log still holds of a user, oldest first. An error is the last thing it yields.
func (c *Client) UserEvents(ctx context.Context, userID string) iter.Seq2[Event, error] {
	return paged(ctx, c, path("users", userID, "events"), func(p page) []Event { return p.Events })
}
