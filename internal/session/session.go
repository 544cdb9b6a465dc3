// Package session is the domain: sessions, tokens, policies and events. It knows neither Redis nor HTTP.
package session

import (
	"strings"
	"time"
)

// MaxPageBytes is where a page of sessions or events ends early.
const MaxPageBytes = 1 << 20

// SpareTime is how long a spare session waits for its token.
const SpareTime = 50 * time.Second

// Session is a live login, or the final state of one that has ended.
type Session struct {
	ID                 ID
	Realm              string
	UserID             string // empty if the session is anonymous
	Policy             string
	Version            int64 // counts patches and rotations
	CreatedAt          Time
	LastSeenAt         Time // when the idle deadline last slid
	ExpiresAt          Time // unless it is used
	AbsoluteExpiresAt  Time
	IdleTimeoutSeconds int
	Client             Client
	Attributes         Attributes
	Origin
	// Private says that events leave out the values of its attributes.
	Private bool
	// Unpresented marks a browser's login whose token has not come back yet.
	Unpresented bool
	// Spare marks the extra session of a double click. It counts towards no limit, is not listed, and
	// ends after SpareTime unless its token is presented.
	Spare bool
}

// Client describes the user's device, as the application reported it.
type Client struct{ IP, UserAgent string }

// NewClient cuts both texts, so that a browser cannot choose how much memory its session takes. It drops what is not UTF-8.
func NewClient(ip, userAgent string) Client {
	cut := func(text string, bytes int) string { return strings.ToValidUTF8(text[:min(len(text), bytes)], "") }
	return Client{IP: cut(ip, 255), UserAgent: cut(userAgent, 512)}
}

// Lock keeps a user from having sessions.
type Lock struct {
	UserID, Reason      string
	LockedAt, ExpiresAt Time // ExpiresAt is zero if the lock lasts until it is removed
}

// Time is an instant on Redis's clock, in milliseconds since the Unix epoch.
type Time int64

// TimeOf drops what is finer than a millisecond.
func TimeOf(t time.Time) Time { return Time(t.UnixMilli()) }

// Add returns the instant d later.
func (t Time) Add(d time.Duration) Time { return t + Time(d.Milliseconds()) }

// Sub returns how long after earlier t is.
func (t Time) Sub(earlier Time) time.Duration { return time.Duration(t-earlier) * time.Millisecond }

// MarshalJSON writes RFC 3339 in UTC, always with milliseconds.
func (t Time) MarshalJSON() ([]byte, error) {
	// Package time has a fast path for plain RFC 3339 only, so the milliseconds are added by hand.
	b := time.UnixMilli(int64(t)).UTC().AppendFormat(append(make([]byte, 0, 26), '"'), time.RFC3339)
	const decimal = "0123456789"
	return append(b[:len(b)-1], '.', decimal[t/100%10], decimal[t/10%10], decimal[t%10], 'Z', '"'), nil
}

// UnmarshalJSON reads RFC 3339.
func (t *Time) UnmarshalJSON(data []byte) error {
	var parsed time.Time
	err := parsed.UnmarshalJSON(data)
	*t = TimeOf(parsed)
	return err
}
