// Package wire holds the JSON forms of sessions and events, which the API's answers and the
// janitor's webhooks share. Their tags are the source of the OpenAPI document.
package wire

import (
	"strconv"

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
}

// SessionOf returns a session as the API shows it, and nil for nil.
func SessionOf(s *session.Session) *Session {
	if s == nil {
		return nil
	}
	shown := &Session{
		ID: s.ID, Realm: s.Realm, Application: s.Application, UserID: s.UserID, Policy: s.Policy, Version: s.Version,
		CreatedAt: s.CreatedAt, LastSeenAt: s.LastSeenAt, ExpiresAt: s.ExpiresAt, AbsoluteExpiresAt: s.AbsoluteExpiresAt,
		IdleTimeoutSeconds: s.IdleTimeoutSeconds, AuthenticatedAt: s.AuthenticatedAt, AuthMethods: s.AuthMethods,
		Impersonator: s.Impersonator, Spare: s.Spare, Client: Client(s.Client), Attributes: s.Attributes,
	}
	if s.Upstream.Issuer != "" {
		shown.Upstream = new(Upstream(s.Upstream))
	}
	return shown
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

// AppendJSON appends what encoding/json would make of the session, without its reflection.
// Every validation ends here.
func (s *Session) AppendJSON(b []byte) []byte {
	b = append(append(append(b, `{"id":"`...), s.ID...), '"')
	b = session.AppendString(append(b, `,"realm":`...), s.Realm)
	b = appendUnlessEmpty(b, `,"application":`, s.Application)
	b = appendUnlessEmpty(b, `,"userId":`, s.UserID)
	b = session.AppendString(append(b, `,"policy":`...), s.Policy)
	b = strconv.AppendInt(append(b, `,"version":`...), s.Version, 10)
	b = s.CreatedAt.AppendJSON(append(b, `,"createdAt":`...))
	b = s.LastSeenAt.AppendJSON(append(b, `,"lastSeenAt":`...))
	b = s.ExpiresAt.AppendJSON(append(b, `,"expiresAt":`...))
	b = s.AbsoluteExpiresAt.AppendJSON(append(b, `,"absoluteExpiresAt":`...))
	b = strconv.AppendInt(append(b, `,"idleTimeoutSeconds":`...), int64(s.IdleTimeoutSeconds), 10)
	b = appendUnlessEmpty(b, `,"impersonator":`, s.Impersonator)
	if s.Spare {
		b = append(b, `,"spare":true`...)
	}
	b = append(s.appendAuthentication(b), `,"client":{`...)
	if s.Client.IP != "" {
		b = session.AppendString(append(b, `"ip":`...), s.Client.IP)
		if s.Client.UserAgent != "" {
			b = append(b, ',')
		}
	}
	if s.Client.UserAgent != "" {
		b = session.AppendString(append(b, `"userAgent":`...), s.Client.UserAgent)
	}
	return append(s.Attributes.AppendJSON(append(b, `},"attributes":`...)), '}')
}

func (s *Session) appendAuthentication(b []byte) []byte {
	if s.AuthenticatedAt != 0 {
		b = s.AuthenticatedAt.AppendJSON(append(b, `,"authenticatedAt":`...))
	}
	if len(s.AuthMethods) > 0 {
		b = append(b, `,"authMethods":[`...)
		for _, method := range s.AuthMethods {
			b = append(session.AppendString(b, method), ',')
		}
		b[len(b)-1] = ']'
	}
	if s.Upstream != nil {
		b = session.AppendString(append(b, `,"upstream":{"issuer":`...), s.Upstream.Issuer)
		b = appendUnlessEmpty(b, `,"subject":`, s.Upstream.Subject)
		b = append(appendUnlessEmpty(b, `,"sid":`, s.Upstream.SID), '}')
	}
	return b
}

func appendUnlessEmpty(b []byte, key, value string) []byte {
	if value == "" {
		return b
	}
	return session.AppendString(append(b, key...), value)
}
