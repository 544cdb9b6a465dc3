package client

import (
	"context"
	"iter"
	"net/http"
	"net/url"
	"strconv"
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
	UserRevoked      = "user.revoked"
	UserErased       = "user.erased"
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
	// Operator and Note say which person asked for the change and why, if the caller gave them. See [Client.WithRemark].
	Operator string `json:"operator"`
	Note     string `json:"note"`
	// Erased says that the user has been erased since, so Session and Attributes lack their personal data.
	Erased bool `json:"erased"`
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

// HistoryQuery selects a page of a user's history. The zero value asks for the oldest events.
type HistoryQuery struct {
	NewestFirst bool
	// Limit, unless zero, is the most events that the page may have.
	Limit int
	// Cursor is the [History.NextCursor] of a page that was read in the same order.
	Cursor string
}

// History is a page of a user's events. It may be short or empty although more follow.
type History struct {
	Events []Event `json:"events"`
	// NextCursor is empty on the last page.
	NextCursor string `json:"nextCursor"`
	// CompleteSince is the time from which no event is missing. It is zero if the server is of release 0.1.0.
	CompleteSince time.Time `json:"completeSince"`
}

// UserHistory returns one page of what [Client.UserEvents] yields, in either order.
func (c *Client) UserHistory(ctx context.Context, userID string, query HistoryQuery) (History, error) {
	values := url.Values{}
	if query.NewestFirst {
		values.Set("order", "newest")
	}
	if query.Limit != 0 {
		values.Set("limit", strconv.Itoa(query.Limit))
	}
	if query.Cursor != "" {
		values.Set("cursor", query.Cursor)
	}
	return fetch[History](ctx, c, request{method: http.MethodGet, path: path("users", userID, "events"), query: values})
}
