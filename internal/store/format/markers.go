package format

import (
	"crypto/sha256"
	"encoding/base64"
	"time"

	"github.com/sojourn-sessions/sojourn/internal/session"
)

// The keys that remember a login, an import or a change. None opens a session by itself, and each expires.
const (
	// LoginKey goes on with a digest of the user and the idempotency key. It is a hash that only
	// lib/markers.lua reads: the session's id, and the salt from which a repeat derives its token.
	LoginKey = "i:"
	// ImportKey goes on with a foreign token's hash, and holds the same. It outlasts its session,
	// and so refuses a revival.
	ImportKey = "m:"
	// AliasKey goes on with a foreign token's hash, which also chooses its partition. It holds an Alias.
	AliasKey = "a:"
	// ReplacedKey goes on with the id of a replaced session, in its realm, and holds that record's secrets.
	// Of a displaced session it holds the token's hash and DisplacedMark, until that session would have expired.
	// Of a gateway's session that was revoked it holds the hash, ReasonMark and the reason, until the absolute deadline.
	ReplacedKey   = "x:"
	DisplacedMark = "!"
	ReasonMark    = "?"
	// LeaseKey goes on with a digest of a realm and a piece of work, which chooses its partition unless the work is a user's. See lua/lease.lua.
	LeaseKey = "j:"
	// PreviousKey goes on with the id of a session that a browser's login has replaced. It holds that
	// record without its secrets, for a second click on "Log in".
	PreviousKey = "p:"
	// PreviousIDsKey goes on with a user. It holds the ids of their latest PreviousKeys in a row, for an erasure to find.
	PreviousIDsKey = PreviousKey + ":"
	// SuccessorKey goes on with the id of a renewed session. It holds the new id and the old secrets,
	// so that a logout with the old token finds the session.
	SuccessorKey = "f:"
	// SwitchMark ends the name of a SuccessorKey whose new session is another user's. Only a logout follows that.
	SwitchMark = "+"
	// ClickKey holds the id of the session that the first click of a double click made. It goes on with
	// a digest of the user, the policy and the old cookie, or with the id of a second click's spare session.
	ClickKey = "d:"
	// SavedKey goes on with a digest of a browser's patch's nonce, so that a repeat changes nothing.
	SavedKey = "n:"
	// UpstreamKey goes on with a digest of a realm, an issuer and a subject or a sid, which also chooses its
	// partition. It is a sorted set of the sessions that rest on that, as id and user, scored by how long they can last.
	// A user's impersonations are listed in the same way.
	UpstreamKey = "o:"
	// HandoverKey goes on with the ids of a replaced session and of its successor in another partition.
	// It holds the former's record, so that a repeat of the login can still carry its attributes over.
	// It is empty if an erasure has come first.
	HandoverKey = "h:"
)

const (
	// RepeatTime is how long a login can be repeated.
	RepeatTime = 5 * time.Minute
	// ReplacedTime is how long a replaced token is told from an unknown one. It is short because a
	// browser that lost the login's answer still holds that token, and gets no new cookie meanwhile.
	ReplacedTime = 10 * time.Second
	// SavedTime is how long a browser's patch can be repeated.
	SavedTime = 30 * time.Second
)

// EndingsPerScript is how many end events a request's script writes at most. An event holds a copy of the record,
// so this bounds how long the script blocks Redis. A larger revocation defers its events; see lua/lib/revocations.lua.
const EndingsPerScript = 16

// These keys go on with the id of a session that has ended, and last until its deferred event is written.
const (
	DeferredKey = "e:" // the record
	CauseKey    = "q:" // the event's type, reason, detail and actor
)

// TallyKey goes on with a user who is at a limit of more than TallyFrom sessions. See lua/lib/tally.lua.
const (
	TallyKey  = "c:"
	TallyFrom = 16
	TallyTime = 30 * time.Second
)

// WriterKey goes on with a letter and then a digest of a user or the id of a visitor's session. It is empty:
// its expiry tells lua/lib/allowance.lua how much they have written lately.
const WriterKey = "w:"

// NotBeforeKey goes on with a user. It holds the time of their latest revoke-all or lock, for MinNotBeforeTime
// or as long as an application remembers an authentication. A provider's session that has been ended has one too,
// under a name that no user can have.
const (
	NotBeforeKey     = "b:"
	MinNotBeforeTime = 30 * 24 * time.Hour
)

// MarkerLifetimes gives each of these kinds of key the longest time for which it is needed.
var MarkerLifetimes = map[string]time.Duration{
	LoginKey: RepeatTime, HandoverKey: RepeatTime, ReplacedKey: ReplacedTime, TallyKey: TallyTime,
	PreviousKey: ReplacedTime, SuccessorKey: RepeatTime, ClickKey: RepeatTime, SavedKey: SavedTime,
	DeferredKey: time.Hour, CauseKey: time.Hour, // the default linger time
	ReappliedKey: RepeatTime, LockOrderKey: AfterFailoverTime, ErasedKey: AfterFailoverTime, LeaseKey: RepeatTime,
	WriterKey:   WriterWindow + session.RetryAfter,
	UpstreamKey: session.MaxTimeoutSeconds * time.Second, NotBeforeKey: session.MaxTimeoutSeconds * time.Second,
	ImportKey: session.MaxTimeoutSeconds * time.Second, AliasKey: session.MaxTimeoutSeconds * time.Second,
}

// digestLength is that of 128 bits in Base64.
const digestLength = 22

// Digest names a text in a key without giving it away.
func Digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return base64.RawURLEncoding.EncodeToString(sum[:16])
}

// Alias leads from a foreign token to its session. It is stored as its fields in a row.
type Alias struct {
	ID                           session.ID
	Owner                        string // the Digest of the user's id
	CreatedAt, AbsoluteExpiresAt session.Time
}

// CancelledOwner is the Owner of a token that was cancelled before any import. It has a Digest's length, and is no Digest.
const CancelledOwner = "......................"

// Claim is the part of the alias that comes before its times, which a script adds.
func (a Alias) Claim() string { return string(a.ID) + a.Owner }

// DecodeAlias returns ErrUnreadable for anything but a whole alias.
func DecodeAlias(raw string) (Alias, error) {
	if len(raw) != session.IDLength+digestLength+2*TimeBytes {
		return Alias{}, ErrUnreadable
	}
	rest := reader(raw)
	id, ok := session.ParseID(rest.text(session.IDLength))
	if !ok {
		return Alias{}, ErrUnreadable
	}
	return Alias{id, rest.text(digestLength), session.Time(rest.number(TimeBytes)), session.Time(rest.number(TimeBytes))}, nil
}

// Replacement is what is left of a login once its session exists: to end the old session in another
// partition and take its attributes. The login's marker holds it as JSON until that is done.
type Replacement struct {
	OldID    session.ID `json:"id"`
	OldHash  []byte     `json:"hash"`
	Carry    bool       `json:"carry,omitempty"`
	Required bool       `json:"required,omitempty"`
	Browser  bool       `json:"browser,omitempty"`
	OfUser   bool       `json:"ofUser,omitempty"` // the old session is a user's, so its ending waits for replicas
	// Removed holds the attributes that the login set to null, which must not carry over.
	Removed session.Attributes `json:"removed,omitempty"`
}
