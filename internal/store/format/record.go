package format

import (
	"cmp"
	"crypto/subtle"
	"errors"
	"strings"
	"time"

	"github.com/sojourn-sessions/sojourn/internal/session"
)

// Number is a big-endian number of a fixed width.
type Number struct {
	Name  string
	Bytes int
}

// TimeBytes is the width of a time, which counts milliseconds since the Unix epoch.
const TimeBytes = 6

// ClockSkew is by how much a time that a caller gives may be ahead of Redis's clock.
const ClockSkew = 5 * time.Second

// Header lists the numbers that begin a record. The five parts whose lengths it gives come next,
// then the fields of fields.go, and the attributes fill the rest. The timeouts are in seconds.
var Header = [...]Number{
	{"format", 1}, {"flags", 1}, {"created", TimeBytes}, {"seen", TimeBytes}, {"idle", 4}, {"absolute", 4}, {"version", 4},
	{"policy_length", 1}, {"user_length", 2}, {"secrets_length", 1}, {"ip_length", 2}, {"agent_length", 2},
}

// HeaderBytes is the sum of the Header's widths.
const HeaderBytes = 34

// The flags of a record. The first two come from its policy, and package session explains the next three.
const (
	RevokeOnReuse = 1 << iota
	LogActivity
	Private
	Unpresented
	Spare
	Linked // it has an upstream, so the janitor must remove its Links when it ends
	Erased // only in an event: an erasure has taken its personal data
)

// A record's secrets are the hash of its token. After a rotation there follow the previous token's
// hash, the end of its grace and, until the first write after that, the rotation's salt.
const (
	PreviousHashAt = len(session.Hash{})
	GraceAt        = 2 * PreviousHashAt
	SaltAt         = GraceAt + TimeBytes
	SaltBytes      = 16
)

// LockReasonAt is where a lock's reason begins: after its start and its end, which is 0 for none.
const LockReasonAt = 2 * TimeBytes

// ErrUnreadable is no verdict, because the session of such a record may be alive.
var ErrUnreadable = session.Unavailable(errors.New("a record has an unknown format or is damaged"))

// Record is a decoded record. Most of its strings share the memory of what Redis sent.
type Record struct {
	session.Session
	Flags   int64
	Secrets string
}

// reader takes big-endian numbers and runs of bytes off the front of a string.
type reader string

func (r *reader) text(bytes int64) string {
	head := (*r)[:bytes]
	*r = (*r)[bytes:]
	return string(head)
}

func (r *reader) number(bytes int) (n int64) {
	for _, b := range []byte(r.text(int64(bytes))) {
		n = n<<8 | int64(b)
	}
	return n
}

// DecodeRecord returns ErrUnreadable for anything but a whole record of a known format.
func DecodeRecord(id session.ID, raw string) (r Record, err error) {
	if len(raw) < HeaderBytes || raw[0] < FirstVersion || raw[0] > Version {
		return r, ErrUnreadable
	}
	rest, field := reader(raw[1:]), 0
	next := func() int64 { field++; return rest.number(Header[field].Bytes) }
	flags, created, seen, idle, absolute, version := next(), next(), next(), next(), next(), next()
	policy, user, secrets, ip, agent := next(), next(), next(), next(), next()
	if policy+user+secrets+ip+agent > int64(len(rest)) {
		return r, ErrUnreadable
	}
	r.ID, r.Flags, r.CreatedAt, r.IdleTimeoutSeconds, r.Version = id, flags, session.Time(created), int(idle), version
	r.AbsoluteExpiresAt = r.CreatedAt.Add(time.Duration(absolute) * time.Second)
	r.Private, r.Unpresented, r.Spare = flags&Private != 0, flags&Unpresented != 0, flags&Spare != 0
	r.SetSeen(session.Time(seen))
	r.Policy, r.UserID, r.Secrets = rest.text(policy), rest.text(user), rest.text(secrets)
	r.Client.IP, r.Client.UserAgent = rest.text(ip), decodeAgent(rest.text(agent))
	r.Realm, r.UserID = SplitRealm(r.UserID)
	if raw[0] > FirstVersion {
		var ok bool
		if r.Origin, ok = rest.fields(); !ok {
			return Record{}, ErrUnreadable
		}
	}
	if r.UserID != "" {
		r.AuthenticatedAt = cmp.Or(r.AuthenticatedAt, r.CreatedAt)
	}
	r.Attributes = session.Attributes(rest)
	return r, nil
}

// Template is a new session's record, cut where a script adds the times.
type Template struct {
	Flags string // up to the times
	Rest  string // after them
	Event string // Rest as the event shows it: without the secrets, and without a private session's values
}

// NewTemplate takes a session that has no id and no times yet, and the hash of its token.
func NewTemplate(s *session.Session, policy session.Policy, hash string) Template {
	flags := flagIf(policy.RevokeOnTokenReuse, RevokeOnReuse) | flagIf(policy.LogActivity, LogActivity) |
		flagIf(s.Private, Private) | flagIf(s.IsLinked(), Linked)
	user, agent, fields := InRealm(s.Realm, s.UserID), encodeAgent(s.Client.UserAgent), EncodeFields(s.Origin)
	fields = string(appendNumber(nil, int64(len(fields)), FieldLengthBytes)) + fields
	encode := func(secrets string, attributes session.Attributes) string {
		header := make([]byte, 0, HeaderBytes)
		for field, n := range [len(Header)]int{
			Version, flags, 0, 0, policy.IdleTimeoutSeconds, policy.AbsoluteTimeoutSeconds, 1,
			len(policy.Name), len(user), len(secrets), len(s.Client.IP), len(agent),
		} {
			header = appendNumber(header, int64(n), Header[field].Bytes)
		}
		return string(header) + policy.Name + user + secrets + s.Client.IP + agent + fields + string(attributes)
	}
	record, event := encode(hash, s.Attributes), encode("", shownOf(s, s.Attributes))
	return Template{record[:SeenAt-TimeBytes], record[SeenAt+TimeBytes:], event[SeenAt+TimeBytes:]}
}

// EncodePatch returns a patched record, and the data of its event: a record that has only its numbers and the patch.
// front is the record as it was stored before the patch, up to its attributes.
func EncodePatch(front string, patched *Record, patch session.Attributes) (record, event string) {
	numbers := EncodeNumbers(front, patched)
	emptyParts := HeaderBytes - len(numbers) // the lengths, which are zero
	if front[0] > FirstVersion {
		emptyParts += FieldLengthBytes
	}
	record = numbers + front[len(numbers):] + string(patched.Attributes)
	return record, numbers + strings.Repeat("\x00", emptyParts) + string(shownOf(&patched.Session, patch))
}

// EncodeNumbers returns the start of a stored record up to its lengths, as it is after a change.
func EncodeNumbers(stored string, changed *Record) string {
	numbers := append(make([]byte, 0, HeaderBytes), stored[:SeenAt]...)
	for i, n := range []int64{int64(changed.LastSeenAt), int64(changed.IdleTimeoutSeconds), int64(changed.AbsoluteTimeoutSeconds()), changed.Version} {
		numbers = appendNumber(numbers, n, Header[seenField+i].Bytes)
	}
	return string(numbers)
}

// shownOf returns attributes, or a patch, as the event of a live session may show them.
func shownOf(s *session.Session, members session.Attributes) session.Attributes {
	if s.Private {
		return members.Withheld()
	}
	return members
}

func flagIf(set bool, flag int) int {
	if set {
		return flag
	}
	return 0
}

func appendNumber(b []byte, n int64, bytes int) []byte {
	for shift := 8 * (bytes - 1); shift >= 0; shift -= 8 {
		b = append(b, byte(n>>shift)) //nolint:gosec // one byte at a time
	}
	return b
}

// seenField is the place of "seen" in the Header.
const seenField = 3

// SeenAt is where the header has the time at which the session was last seen.
var SeenAt = Header[0].Bytes + Header[1].Bytes + Header[2].Bytes

// SetSeen applies the deadline rule: a session ends when it has idled, or at its absolute deadline
// if that is sooner. A spare session may idle for session.SpareTime at most.
func (r *Record) SetSeen(t session.Time) {
	idle := time.Duration(r.IdleTimeoutSeconds) * time.Second
	if r.Spare {
		idle = min(idle, session.SpareTime)
	}
	r.LastSeenAt, r.ExpiresAt = t, min(t.Add(idle), r.AbsoluteExpiresAt)
}

// AbsoluteTimeoutSeconds is the time from the session's creation to its absolute deadline.
func (r *Record) AbsoluteTimeoutSeconds() int {
	return int(r.AbsoluteExpiresAt.Sub(r.CreatedAt) / time.Second)
}

// HasSalt reports whether the record still holds the salt of a rotation, which a script drops once the grace is over.
func (r *Record) HasSalt() bool { return len(r.Secrets) > SaltAt }

// TokenMatch says which of a record's tokens a hash belongs to.
type TokenMatch string

// The names are those that the scripts use.
const (
	NoToken       TokenMatch = ""
	CurrentToken  TokenMatch = "current"
	PreviousToken TokenMatch = "previous" // within its grace
	StaleToken    TokenMatch = "stale"    // the previous token, after its grace
)

// Match is the token check.
func (r *Record) Match(hash string, now session.Time) TokenMatch {
	equal := func(from, to int) bool {
		return subtle.ConstantTimeCompare([]byte(r.Secrets[from:to]), []byte(hash)) == 1
	}
	switch {
	case len(r.Secrets) >= PreviousHashAt && equal(0, PreviousHashAt):
		return CurrentToken
	case len(r.Secrets) < SaltAt || !equal(PreviousHashAt, GraceAt):
		return NoToken
	}
	if grace := reader(r.Secrets[GraceAt:]); now < session.Time(grace.number(TimeBytes)) {
		return PreviousToken
	}
	return StaleToken
}

// HashOf returns what a record keeps of a token.
func HashOf(token session.Token) string {
	hash := token.Hash()
	return string(hash[:])
}

// EncodeLock returns a lock as it is stored.
func EncodeLock(lock *session.Lock) string {
	return string(appendNumber(appendNumber(nil, int64(lock.LockedAt), TimeBytes), int64(lock.ExpiresAt), TimeBytes)) + lock.Reason
}

// DecodeLock returns ErrUnreadable for what is too short to be a lock.
func DecodeLock(userID, raw string) (*session.Lock, error) {
	if len(raw) < LockReasonAt {
		return nil, ErrUnreadable
	}
	rest := reader(raw)
	lockedAt, expiresAt := session.Time(rest.number(TimeBytes)), session.Time(rest.number(TimeBytes))
	return &session.Lock{UserID: userID, LockedAt: lockedAt, ExpiresAt: expiresAt, Reason: string(rest)}, nil
}
