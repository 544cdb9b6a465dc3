// Package wire holds the JSON forms of sessions and events, which the API's answers and the
// janitor's webhooks share. Their tags are the source of the OpenAPI document.
package wire

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"

	"github.com/sojourn-sessions/sojourn/internal/session"
)

// Session is a live login, or the final state of one that has ended.
type Session struct {
	ID                 session.ID         `json:"id" example:"3kTq9ZbX0mWc7R" doc:"The session's public name. It is not a credential."`
	Realm              string             `json:"realm" example:"default" doc:"The set of users to which it belongs."`
	Application        string             `json:"application,omitempty" example:"shop" doc:"The name of the key that made it. Absent from a session of release 0.1.0, and from an import by a key that cannot validate."`
	UserID             string             `json:"userId,omitempty" example:"alice" doc:"Absent if the session is anonymous."`
	Policy             string             `json:"policy" example:"default"`
	Version            int64              `json:"version" example:"1" doc:"Counts patches and rotations. Also the ETag."`
	CreatedAt          session.Time       `json:"createdAt" doc:"The absolute timeout counts from here."`
	LastSeenAt         session.Time       `json:"lastSeenAt" doc:"When the idle deadline last slid."`
	ExpiresAt          session.Time       `json:"expiresAt" doc:"When the session expires unless it is used."`
	AbsoluteExpiresAt  session.Time       `json:"absoluteExpiresAt" doc:"When the session expires whatever happens."`
	IdleTimeoutSeconds int                `json:"idleTimeoutSeconds" example:"1800" doc:"How long it may go unused."`
	AuthenticatedAt    session.Time       `json:"authenticatedAt,omitempty" doc:"When the user last authenticated. Absent if the session is anonymous."`
	AuthMethods        []string           `json:"authMethods,omitempty" example:"pwd" doc:"The methods by which the user has authenticated, if any were recorded."`
	Upstream           *Upstream          `json:"upstream,omitempty"`
	Impersonator       string             `json:"impersonator,omitempty" example:"support-ann" doc:"The user who authenticated, if they act as userId. Revoking or locking either ends the session."`
	Spare              bool               `json:"spare,omitempty" doc:"The extra session of a double click, whose token no browser has presented. Its end is no logout: the user goes on in the other session."`
	Client             Client             `json:"client"`
	Attributes         session.Attributes `json:"attributes" doc:"The application's own data."`
	WithheldAttributes []string           `json:"withheldAttributes,omitempty" doc:"For a caller with the scope inspect: the names of the attributes, which are left out."`
}

// WithholdValues leaves only the names of the attributes.
func (s *Session) WithholdValues() { s.WithheldAttributes, s.Attributes = s.Attributes.Names(), "" }

// SessionOf returns a session as the API shows it, and nil for nil.
func SessionOf(s *session.Session) *Session {
	if s == nil {
		return nil
	}
	shown := &Session{
		ID: s.ID, Realm: s.Realm, Application: s.Application, UserID: s.UserID, Policy: s.Policy, Version: s.Version,
		CreatedAt: s.CreatedAt, LastSeenAt: s.LastSeenAt, ExpiresAt: s.ExpiresAt, AbsoluteExpiresAt: s.AbsoluteExpiresAt,
		IdleTimeoutSeconds: s.IdleTimeoutSeconds, AuthenticatedAt: s.AuthenticatedAt, AuthMethods: s.AuthMethods,
		Impersonator: s.Impersonator, Spare: s.Spare, Client: Client(s.Client), Attributes: shownAttributes(s),
	}
	if s.Upstream.Issuer != "" {
		shown.Upstream = new(Upstream(s.Upstream))
	}
	return shown
}

// shownAttributes leaves out what the gateway keeps for itself.
func shownAttributes(s *session.Session) session.Attributes {
	if s.Application != session.GatewayActor {
		return s.Attributes
	}
	return s.Attributes.WithoutPrefix(session.GatewayPrefix)
}

// Upstream names the session at an identity provider on which a login rests.
type Upstream struct {
	Issuer  string `json:"issuer" example:"https://id.example.com"`
	Subject string `json:"subject,omitempty"`
	SID     string `json:"sid,omitempty"`
}

// Client describes the user's device, as the application reported it.
type Client struct {
	IP        string `json:"ip,omitempty" maxLength:"255" example:"203.0.113.7"`
	UserAgent string `json:"userAgent,omitempty" maxLength:"8192" example:"Mozilla/5.0"`
}

// Lock keeps a user from having sessions.
type Lock struct {
	UserID    string       `json:"userId" example:"alice"`
	Reason    string       `json:"reason,omitempty" example:"password reset"`
	LockedAt  session.Time `json:"lockedAt"`
	ExpiresAt session.Time `json:"expiresAt,omitempty" doc:"Absent if the lock lasts until it is removed."`
}

// Attributes keep the spelling in which they were sent. The tags mean what they do in encoding/json, which huma assumes.
var marshalOptions = json.JoinOptions(
	jsontext.PreserveRawStrings(true), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true),
	jsonv1.OmitEmptyWithLegacySemantics(true),
)

// Marshal returns an answer or an event as JSON, on one line. It fails only for attributes that were damaged in the store.
func Marshal(value any) ([]byte, error) { return json.Marshal(value, marshalOptions) }
