package wire

import "github.com/sojourn-sessions/sojourn/internal/session"

// Event is one change, as a CloudEvent 1.0.
type Event struct {
	SpecVersion     string       `json:"specversion" example:"1.0"`
	ID              string       `json:"id" example:"17-2048-9f3c01d2ab47" doc:"Unique, and the same on redelivery."`
	Source          string       `json:"source" example:"/sojourn/sojourn" doc:"Ends in the store's key prefix."`
	Type            string       `json:"type" example:"session.revoked" doc:"session.created, session.updated, session.refreshed, session.rotated, session.revoked, session.expired, user.locked, user.unlocked, user.revoked or user.erased. More may be added."`
	Subject         session.ID   `json:"subject,omitempty" example:"3kTq9ZbX0mWc7R" doc:"The session's id; absent from user.* events."`
	Time            session.Time `json:"time"`
	DataContentType string       `json:"datacontenttype" example:"application/json"`
	Data            EventData    `json:"data"`
}

// EventData holds the fields that an event's type calls for.
type EventData struct {
	Realm              string              `json:"realm" example:"default"`
	SessionID          session.ID          `json:"sessionId,omitempty" example:"3kTq9ZbX0mWc7R" doc:"In session.* events."`
	UserID             string              `json:"userId,omitempty" example:"alice" doc:"Absent if the session is anonymous."`
	Actor              string              `json:"actor" example:"shop" doc:"The API key's name, or janitor."`
	Reason             string              `json:"reason,omitempty" example:"logout" doc:"session.revoked: logout, admin, locked, limit, replaced, token_reuse, unindexed, upstream or rewind. session.expired: idle, absolute or lost. user.*: the lock's reason. More may be added."`
	Operator           string              `json:"operator,omitempty" example:"ann@example.com" doc:"The person who asked for a revocation, a lock, an unlock or an erasure, if the caller named one."`
	Note               string              `json:"note,omitempty" example:"ticket 4711" doc:"Why, if the caller said so."`
	Erased             bool                `json:"erased,omitempty" doc:"The user has been erased, so session and attributes lack their personal data."`
	ReplacedBy         session.ID          `json:"replacedBy,omitempty" doc:"With the reason replaced: the successor's id."`
	Session            *Session            `json:"session,omitempty" doc:"The whole state, in session.created, session.revoked and session.expired (unless lost)."`
	Attributes         *session.Attributes `json:"attributes,omitempty" doc:"The patch, in session.updated."`
	WithheldAttributes []string            `json:"withheldAttributes,omitempty" doc:"The names of the attributes that session or attributes leaves out, because the session is private or the caller has the scope inspect."`
	Spare              bool                `json:"spare,omitempty" doc:"Beside lastSeenAt: the session is spare from here on. A session.refreshed without it ends that."`
	Version            int64               `json:"version,omitempty" doc:"In session.updated and session.rotated."`
	IdleTimeoutSeconds int                 `json:"idleTimeoutSeconds,omitempty" doc:"In session.updated."`
	LastSeenAt         session.Time        `json:"lastSeenAt,omitempty" doc:"In session.updated, session.refreshed and session.rotated."`
	ExpiresAt          session.Time        `json:"expiresAt,omitempty" doc:"Beside lastSeenAt, and in user.locked for a timed lock."`
}

// EventOf returns an event as callers and webhooks get it.
func EventOf(e *session.Event) Event {
	return Event{
		SpecVersion: "1.0", ID: e.ID, Source: "/sojourn/" + e.Store, Type: e.Type, Subject: e.SessionID, Time: e.Time, DataContentType: "application/json",
		Data: EventData{
			e.Realm, e.SessionID, e.UserID, e.Actor, e.Reason, e.Operator, e.Note, e.Erased,
			e.ReplacedBy, SessionOf(e.Session), e.Attributes, e.WithheldAttributes, e.Spare,
			e.Version, e.IdleTimeoutSeconds, e.LastSeenAt, e.ExpiresAt,
		},
	}
}

// WithholdValues leaves only the names of the attributes, as in the event of a private session.
func (e *Event) WithholdValues() {
	data := &e.Data
	if data.Session != nil {
		data.WithheldAttributes = append(data.WithheldAttributes, data.Session.Attributes.Names()...)
		data.Session.Attributes = ""
	}
	if data.Attributes != nil {
		data.WithheldAttributes = append(data.WithheldAttributes, data.Attributes.Settings().Names()...)
		data.Attributes = new(data.Attributes.Removals())
	}
}

// EventsOf is EventOf for a list. It never returns nil, which JSON would show as null.
func EventsOf(events []session.Event) []Event {
	shown := make([]Event, len(events))
	for i := range events {
		shown[i] = EventOf(&events[i])
	}
	return shown
}

// EventJSON returns the event on one line.
func EventJSON(e *session.Event) ([]byte, error) { return Marshal(EventOf(e)) }
