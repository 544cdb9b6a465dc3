package format

import (
	"encoding/binary"
	"iter"
	"strconv"
	"strings"
	"time"

	"github.com/sojourn-sessions/sojourn/internal/session"
)

// The fields of a partition's state that let endings survive a failover or a restart of Redis.
const (
	StateHistory        = "history"        // names the history of the node on which the partition was last seen
	StateHistorySince   = "historySince"   // when it was first seen there
	StateJournalLast    = "journalLast"    // the number of the journal's newest entry
	StateJournalCovered = "journalCovered" // the entries of earlier histories are all applied up to this number
	StateUnsettledAt    = "unsettledAt"    // when the history changed, or lost entries last came; 0 in the first history
	StateRepairedAt     = "repairedAt"     // when lost entries were last applied again
	StateAbandonedAt    = "abandonedAt"    // when lost entries were last given up on
	StateCutoffs        = "cutoffs"        // see Cutoffs
	StateStamp          = "stamp"          // changes after a cutoff has changed in any partition of the node
)

// JournalChannel is what comes between the key prefix's colon and the database's number in the name of the
// channel on which entries are published. Unlike a key, a channel belongs to no database.
const JournalChannel = "endings:"

// ChannelName is the whole name of that channel.
func ChannelName(prefix string, db int) string {
	return prefix + ":" + JournalChannel + strconv.Itoa(db)
}

// An entry of the journal holds the endings of one script. These are its header and each of its items,
// in the notation of Redis's struct library.
const (
	JournalHeader = ">c3I8I8I8"   // the partition's tag, StateHistorySince, the previous entry's number, its own number
	JournalItem   = ">c1I2c0I2c0" // a kind, then a name and a value, each after its length

	journalHeaderBytes = tagLength + 3*8
)

// The kinds of item, with their names and values.
const (
	ItemRevoke    = "r" // a session's id; the reason
	ItemRotate    = "t" // a session's id; its new secrets
	ItemShorten   = "s" // a session's id; its new idle timeout
	ItemLock      = "l" // a user; the lock as it is stored, or nothing for an unlock
	ItemNotBefore = "n" // a user; the time, then the end of its key
	ItemLink      = "o" // an impersonator's link; the end of a member, then that member
	ItemCutoff    = "c" // a scope; the time
	ItemImport    = "i" // an imported session's id; the end of its marker, then that marker's name
	ItemBarImport = "b" // the same, of an import that must never be made again
	ItemAlias     = "a" // a cancelled alias's key; its end, then its value

	ItemRevokeMany = "R" // a user; the reason, a space, and the ids of sessions whose events were deferred

	ItemRemark       = "w" // no name; the remark of the items that follow
	ItemEraseUser    = "e" // a user; the time
	ItemEraseVisitor = "v" // a visitor's session's id; its successor's

	// These are made only for AfterFailoverTime, when a revocation may miss sessions that Redis has lost.
	ItemRevokeLost = "m" // a session's id, then the caller's realm; the token's hash, if there was one
	ItemRevokeUser = "u" // a user; the time, then the id of a session to keep
)

// JournalEntry is an entry as a script wrote it.
type JournalEntry []byte

// Valid reports whether the entry is whole. The other methods need that.
func (e JournalEntry) Valid() bool {
	if len(e) <= journalHeaderBytes {
		return false
	}
	rest, ok := []byte(e[journalHeaderBytes:]), true
	for ok && len(rest) > 0 {
		_, rest, ok = cutItem(rest)
	}
	return ok
}

// Tag is the hash tag of its partition.
func (e JournalEntry) Tag() string { return string(e[:tagLength]) }

// Since tells the history in which it was made: it is the StateHistorySince of that time.
func (e JournalEntry) Since() int64 { return e.number(0) }

// Number rises with each entry of a partition.
func (e JournalEntry) Number() int64 { return e.number(2) }

func (e JournalEntry) number(i int) int64 {
	return int64(binary.BigEndian.Uint64(e[tagLength+8*i:])) //nolint:gosec // Lua's integers have 53 bits
}

// Item is one ending in an entry.
type Item struct{ Kind, Name, Value []byte }

// Items returns the entry's items in their order.
func (e JournalEntry) Items() iter.Seq[Item] {
	return func(yield func(Item) bool) {
		item, rest, ok := cutItem(e[journalHeaderBytes:])
		for ok && yield(item) {
			item, rest, ok = cutItem(rest)
		}
	}
}

func cutItem(items []byte) (item Item, rest []byte, ok bool) {
	if len(items) == 0 {
		return item, nil, false
	}
	item.Kind, rest = items[:1], items[1:]
	for _, part := range []*[]byte{&item.Name, &item.Value} {
		if len(rest) < 2 || len(rest) < 2+int(binary.BigEndian.Uint16(rest)) {
			return item, nil, false
		}
		end := 2 + int(binary.BigEndian.Uint16(rest))
		*part, rest = rest[2:end], rest[end:]
	}
	return item, rest, true
}

const (
	// ReappliedKey alone holds the numbers of entries that were applied again while an earlier one is still missing.
	// Followed by a session's id, it holds the marker of an import that Redis lost.
	ReappliedKey = "r:"
	// LockOrderKey goes on with a user. For AfterFailoverTime after a change of history, it holds the number of
	// the newest change to that user's lock.
	LockOrderKey = "k:"
	// ErasedKey is the same for the user's newest erasure.
	ErasedKey = "y:"
	// AfterFailoverTime is how long the history before a failover or a restart is expected to show itself again.
	AfterFailoverTime = 24 * time.Hour
)

// RewindScope is the scope of the cutoff that follows a loss of endings that nobody could name.
const RewindScope = "!"

// Cutoffs holds, by scope, the time up to which a partition's sessions have all been ended.
// A scope is a realm's name, session.AllRealms or RewindScope.
type Cutoffs map[string]session.Time

// ParseCutoffs reads StateCutoffs.
func ParseCutoffs(text string) Cutoffs {
	cutoffs := Cutoffs{}
	for pair := range strings.FieldsSeq(text) {
		scope, at, _ := strings.Cut(pair, "=")
		cutoffs[scope] = session.Time(number(at))
	}
	return cutoffs
}

// Cutoff says that the sessions created up to a time have ended. The zero value ends none.
type Cutoff struct {
	At       session.Time
	ByRewind bool
}

// For returns the latest of the cutoffs that apply to a realm.
func (c Cutoffs) For(realm string) Cutoff {
	revoked := max(c[realm], c[session.AllRealms])
	return Cutoff{At: max(revoked, c[RewindScope]), ByRewind: c[RewindScope] > revoked}
}
