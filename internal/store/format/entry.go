package format

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sojourn-sessions/sojourn/internal/session"
)

// LogKeep is the age below which the log's budget drops nothing.
const LogKeep = time.Minute

// A user's or a visitor's allowance of event bytes comes back within WriterWindow, and at WriterRate
// bytes a second if that is faster. lua/lib/allowance.lua refuses them for session.RetryAfter at most.
const (
	WriterRate   = 64 << 10
	WriterWindow = 400 * time.Second
)

// EntryFields lists the fields of a log entry, in their order.
//
//	nonce   keeps the event's id unique when a failover rewinds the sequence
//	reason  in a creation: Renewal, Import, or nothing for a login or a new visitor
//	detail  the successor of a replaced session, what found an expired one, the end of a lock, the
//	        visitor's session that a new one replaces, or "shortened" for a change that brought the deadline forward
//	offset  how many bytes of memory the log had taken in before this entry
//	data    the record without its secrets or, for a change, only its header and the patch.
//	        In the event of a private session, a withheld value is empty.
//	time    absent or empty, unless the clock was behind the entry's id when it was written
//	remark  present only if the caller gave one: the operator, OperatorEnd and the note
var EntryFields = []string{"type", "session", "user", "actor", "nonce", "reason", "detail", "offset", "data", "time", "remark"}

// These say why a session was made without anyone logging in. A change of privilege counts as a Renewal.
const (
	Renewal = "renewal"
	Import  = "import"
)

// OperatorEnd is a control character, which no operator's name can hold.
const OperatorEnd = "\x1f"

// Position is a place in one partition's log: the id of the last event passed.
type Position struct {
	At       session.Time
	Sequence int64
	// Foreign is set in a subscription's position: how many of the events up to here belong to other realms.
	Foreign int64 `json:",omitempty"`
}

// ParsePosition reads an entry's id or a subscription's position. The empty text is the start of the log.
func ParsePosition(text string) Position {
	at, sequence, _ := strings.Cut(text, "-")
	sequence, foreign, _ := strings.Cut(sequence, "-")
	return Position{At: session.Time(number(at)), Sequence: number(sequence), Foreign: number(foreign)}
}

func (p Position) String() string {
	if p.Foreign > 0 {
		return fmt.Sprintf("%d-%d-%d", p.At, p.Sequence, p.Foreign)
	}
	return fmt.Sprintf("%d-%d", p.At, p.Sequence)
}

// number reads what a script wrote; an absent field is 0.
func number(text string) int64 {
	n, _ := strconv.ParseInt(text, 10, 64)
	return n
}

// Entry is an event and its place in its partition's log.
type Entry struct {
	Position Position
	Event    session.Event
	Bytes    int // of its data, reason and remark, by which readers bound what they fetch
}

// DecodeEntry reads an entry's id, followed by its values without their names.
func DecodeEntry(keyPrefix string, partition int, values []string) (Entry, error) {
	field := func(name string) string {
		if at := 1 + slices.Index(EntryFields, name); at < len(values) {
			return values[at]
		}
		return ""
	}
	position, data := ParsePosition(values[0]), field("data")
	event := session.Event{
		ID:    fmt.Sprintf("%d-%d-%x", partition, position.Sequence, field("nonce")),
		Store: keyPrefix, Type: field("type"), Time: cmp.Or(session.Time(number(field("time"))), position.At),
		SessionID: session.ID(field("session")), Actor: field("actor"), Reason: field("reason"),
	}
	event.Realm, event.UserID = SplitRealm(field("user"))
	event.Operator, event.Note, _ = strings.Cut(field("remark"), OperatorEnd)
	bytes := len(data) + len(event.Reason) + len(field("remark"))
	switch event.Type {
	case session.Created:
		event.Renewed, event.Imported, event.Reason = event.Reason == Renewal, event.Reason == Import, ""
	case session.Locked:
		event.ExpiresAt = session.Time(number(field("detail")))
	}
	if data == "" {
		return Entry{position, event, bytes}, nil
	}

	r, err := DecodeRecord(event.SessionID, data)
	r.Attributes, event.WithheldAttributes = r.Attributes.SplitWithheld()
	event.Erased = r.Flags&Erased != 0
	switch event.Type {
	case session.Revoked:
		event.Session, event.ReplacedBy = &r.Session, session.ID(field("detail"))
	case session.Created, session.Expired:
		event.Session = &r.Session
	case session.Updated:
		event.Attributes, event.IdleTimeoutSeconds = &r.Attributes, r.IdleTimeoutSeconds
		fallthrough
	case session.Rotated:
		event.Version = r.Version
		fallthrough
	case session.Refreshed:
		event.LastSeenAt, event.ExpiresAt = r.LastSeenAt, r.ExpiresAt
		event.Spare = r.Spare
	}
	return Entry{position, event, bytes}, err
}
