package client

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"
)

// Session is a live login or, in an event, the final state of one.
type Session struct {
	// ID is the session's public name. It is not a credential.
	ID string `json:"id"`
	// Realm is the set of users that the session belongs to.
	Realm string `json:"realm"`
	// Application is the name of the key that made the session, if that is known.
	Application string `json:"application"`
	// UserID is empty if the session is anonymous.
	UserID string `json:"userId"`
	Policy string `json:"policy"`
	// Version counts patches and rotations.
	Version int64 `json:"version"`
	// AuthenticatedAt is when the user last authenticated, and zero if the session is anonymous.
	AuthenticatedAt time.Time `json:"authenticatedAt"`
	// AuthMethods names how, such as "pwd" and "otp".
	AuthMethods []string `json:"authMethods"`
	// Upstream is zero unless an identity provider logged the user in.
	Upstream   Upstream  `json:"upstream"`
	CreatedAt  time.Time `json:"createdAt"`
	LastSeenAt time.Time `json:"lastSeenAt"`
	// IdleTimeoutSeconds is how long the session lives without being used.
	IdleTimeoutSeconds int `json:"idleTimeoutSeconds"`
	// ExpiresAt is when the session expires unless it is used.
	ExpiresAt time.Time `json:"expiresAt"`
	// AbsoluteExpiresAt is when it expires whatever happens.
	AbsoluteExpiresAt time.Time  `json:"absoluteExpiresAt"`
	Client            Device     `json:"client"`
	Attributes        Attributes `json:"attributes"`
	// WithheldAttributes names the attributes, in place of Attributes, for a key that reads by the scope inspect.
	WithheldAttributes []string `json:"withheldAttributes"`
	// Impersonator is the user who authenticated, if they act as UserID.
	Impersonator string `json:"impersonator"`
	// Spare marks the unused session of a double click. Its end does not log its user out.
	Spare bool `json:"spare"`
}

// Upstream names a login at an identity provider. It needs Issuer, and at least one of the others.
type Upstream struct {
	Issuer  string `json:"issuer"`
	Subject string `json:"subject,omitempty"`
	// SID is the provider's id of its own session.
	SID string `json:"sid,omitempty"`
}

// Device describes the user's browser or app, for a "your devices" page.
type Device struct {
	IP        string `json:"ip,omitempty"`
	UserAgent string `json:"userAgent,omitempty"`
}

// Attributes holds the application's own data: each value's JSON, as it was sent.
type Attributes map[string]json.RawMessage

// Get decodes the value of key into what target points to. If the key is absent it
// returns false and leaves target alone.
func (a Attributes) Get(key string, target any) (found bool, err error) {
	value, found := a[key]
	if !found {
		return false, nil
	}
	if err := json.Unmarshal(value, target); err != nil {
		return true, fmt.Errorf("sojourn: attribute %q: %w", key, err)
	}
	return true, nil
}

// withAttributeName adds to a write's error the name of the attribute that probably caused it:
// one that JSON cannot hold, or else the largest of a write that was too large.
func withAttributeName(err error, attributes map[string]any) error {
	if !errors.Is(err, ErrInvalid) && !errors.Is(err, ErrTooLarge) {
		return err
	}
	largest, size := "", 0
	for name, value := range attributes {
		encoded, failure := json.Marshal(value)
		if failure != nil {
			return fmt.Errorf("%w, in the attribute %q", err, name)
		}
		if len(encoded) > size {
			largest, size = name, len(encoded)
		}
	}
	if size > 0 && errors.Is(err, ErrTooLarge) {
		return fmt.Errorf("%w; the largest attribute of this write is %q", err, largest)
	}
	return err
}

// Grant is a session with the token that opens it. Only a repeat of the call shows the token again.
type Grant struct {
	Token   string  `json:"token"`
	Session Session `json:"session"`
	// Carried says whether [Client.Create] took over the replaced session's attributes.
	Carried bool `json:"carried"`
}
