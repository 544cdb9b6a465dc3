package format

import (
	"cmp"
	"strings"
	"time"

	"github.com/sojourn-sessions/sojourn/internal/session"
)

// The fields of a partition's state hash.
const (
	StateHead        = "head"        // the id of the newest entry
	StateBytes       = "bytes"       // how many the log has ever taken in
	StateFirstAt     = "firstAt"     // when the oldest entry was written
	StateFirstOffset = "firstOffset" // how many bytes the log had taken in before that
	StateDropped     = "dropped"     // how many entries have been trimmed
	StateLastDropped = "lastDropped" // the time and the sequence number of the last of those
	StateErasing     = "erasing"     // present while an erasure has yet to reach the log
	StateAheadUntil  = "aheadUntil"  // the head's time when it was found to be ahead of the clock
	StateAheadSince  = "aheadSince"  // when that was found
	StateRead        = "read"        // the id of the last entry that the janitor has consumed
	StateArmed       = "armed"       // the size of the schedule
	StateDue         = "due"         // its next deadline
	StateWaits       = "waits"       // counts up, so that WAIT has a write to wait for
	StateMark        = "mark"        // written once; another value, or none, shows that Redis lost the state
	StateBusyUntil   = "busyUntil"   // the partition's bucket of lua/lib/allowance.lua
	// StateRealmAppended and StateRealmDropped begin the counters of lua/lib/counts.lua, which go on with a realm.
	StateRealmAppended = "appended:"
	StateRealmDropped  = "dropped:"
	// PlacePrefix begins the field of a subscription, which goes on "<time of creation>:<random>".
	PlacePrefix = "sub:"
)

// StateSummary lists the fields that State's methods need. Unlike the whole hash, it does not grow
// with the number of subscriptions.
var StateSummary = []string{StateHead, StateBytes, StateFirstAt, StateFirstOffset, StateDropped, StateRead, StateArmed, StateDue, StateMark, StateErasing}

// StateCompleteness lists the further fields that State.CompleteSince needs.
var StateCompleteness = []string{StateLastDropped, StateHistorySince, StateUnsettledAt}

// A subscription's field holds its position. While a batch is out, there follow the id of the
// lease and the time at which that ends. Paused stands for that id while nobody may pull.
const (
	PlacePattern = "^(%S+) ?(%S*) ?(%d*)$" // as Lua matches it
	LeasedPlace  = "%s %s %d"
	Paused       = "-"
)

// Lease is how long a batch waits for its acknowledgement before it is delivered again.
const Lease = 30 * time.Second

// State is what one read tells about a partition. It can be read while the slot moves.
type State struct {
	Partition int
	Err       error // if set, nothing else is known
	Now       session.Time
	Head      Position // the newest event
	Fields    map[string]string
}

// FirstError returns the error of the first state that could not be read.
func FirstError(states []State) error {
	for i := range states {
		if states[i].Err != nil {
			return states[i].Err
		}
	}
	return nil
}

func (st *State) number(field string) int64 { return number(st.Fields[field]) }

// Events is how many events the log holds.
func (st *State) Events() int64 { return st.Head.Sequence - st.number(StateDropped) }

// Bytes is about how much memory they take.
func (st *State) Bytes() int64 { return st.number(StateBytes) - st.number(StateFirstOffset) }

// Reach is the age of the oldest of them. It is negative after the clock has been set back.
func (st *State) Reach() time.Duration {
	if st.Events() == 0 {
		return 0
	}
	return st.Now.Sub(session.Time(st.number(StateFirstAt)))
}

// CompleteSince is the time from which the log lacks no event.
func (st *State) CompleteSince() session.Time {
	since := st.Now
	for _, field := range []string{StateFirstAt, StateMark, StateHistorySince} {
		since = min(since, cmp.Or(session.Time(st.number(field)), since))
	}
	if last := ParsePosition(st.Fields[StateLastDropped]); last.Sequence > 0 && last.Sequence == st.number(StateDropped) {
		since = last.At + 1
	} else if st.number(StateDropped) > 0 { // format 1 did not note what it dropped
		since = cmp.Or(session.Time(st.number(StateFirstAt)), st.Now) + 1
	}
	return max(since, st.RestartedAt())
}

// RestartedAt is the time of the last failover or restart, which may have lost the events just before it. It is zero if there was none.
func (st *State) RestartedAt() session.Time {
	if st.number(StateUnsettledAt) == 0 {
		return 0
	}
	return session.Time(st.number(StateHistorySince))
}

// IsErasing reports whether an erasure has yet to reach the log.
func (st *State) IsErasing() bool { return st.Fields[StateErasing] != "" }

// Realms lists the realms, other than the default one, that have ever had an event here. It needs the whole hash.
func (st *State) Realms() (realms []string) {
	for field := range st.Fields {
		counted, isCounter := strings.CutPrefix(field, StateRealmAppended)
		if realm, _ := SplitRealm(counted); isCounter && realm != session.AllRealms {
			realms = append(realms, realm)
		}
	}
	return realms
}

// Consumed is the last event that the janitor has consumed.
func (st *State) Consumed() Position { return ParsePosition(st.Fields[StateRead]) }

// Unread is how many events the janitor has yet to consume.
func (st *State) Unread() int64 { return st.Head.Sequence - st.Consumed().Sequence }

// Armed is how many sessions the schedule held when the janitor last changed it.
func (st *State) Armed() int64 { return st.number(StateArmed) }

// Overdue reports whether a deadline in the schedule has come, and how long ago.
func (st *State) Overdue() (time.Duration, bool) {
	due := session.Time(st.number(StateDue))
	if st.Armed() == 0 || due > st.Now {
		return 0, false
	}
	if due == 0 { // a session in doubt has no deadline
		return 0, true
	}
	return st.Now.Sub(due), true
}

// PlaceAge returns the age of the subscription that a field belongs to, and false for other fields.
func (st *State) PlaceAge(field string) (time.Duration, bool) {
	rest, ok := strings.CutPrefix(field, PlacePrefix)
	created, _, _ := strings.Cut(rest, ":")
	return st.Now.Sub(session.Time(number(created))), ok
}

// Progress is where a subscription stands in one partition.
type Progress struct {
	Known    bool  // false after a wipe or a deletion
	Backlog  int64 // events of its realm that the log holds beyond its position
	Lost     int64 // events of its realm dropped beyond its position
	Leased   bool  // a batch is out
	Position Position

	behind bool
}

// Behind reports whether there are events of any realm to pass, or a loss to report.
func (p Progress) Behind() bool { return p.behind }

// CaughtUp reports whether the subscription has a position, and has passed every event.
func (p Progress) CaughtUp() bool { return p.Known && !p.Behind() }

// StateFields lists what State.Progress needs beside the StateSummary.
func (sub *Subscription) StateFields() []string {
	return []string{sub.Field, StateRealmAppended + sub.countedRealm(), StateRealmDropped + sub.countedRealm()}
}

// countedRealm ends the names of the counters that a subscription needs. The default realm has none of its
// own, but has the events that those of all others leave.
func (sub *Subscription) countedRealm() string {
	return cmp.Or(InRealm(sub.EventRealm(), ""), InRealm(session.AllRealms, ""))
}

// Progress tells where a subscription stands in this partition. The state must have been read with its StateFields.
func (st *State) Progress(sub *Subscription) Progress {
	place := strings.Fields(st.Fields[sub.Field])
	if len(place) == 0 {
		return Progress{}
	}
	position := ParsePosition(place[0])
	// beyond counts the events of the subscription's realm that lie between its position and a sequence number.
	beyond := func(counter string, sequence int64) int64 {
		own := sequence
		if realm := sub.EventRealm(); realm == session.DefaultRealm {
			own -= st.number(counter + sub.countedRealm())
		} else if realm != session.AllRealms {
			own = st.number(counter + sub.countedRealm())
		}
		return max(min(own+position.Foreign, sequence)-position.Sequence, 0)
	}
	lost := beyond(StateRealmDropped, st.number(StateDropped))
	backlog := max(beyond(StateRealmAppended, st.Head.Sequence)-lost, 0)
	progress := Progress{Known: true, Position: position, Backlog: backlog, Lost: lost, behind: st.Head.Sequence > position.Sequence}
	if len(place) == 3 {
		// A puller's lease that is longer than any lease was taken before the clock was set back.
		left := session.Time(number(place[2])).Sub(st.Now)
		progress.Leased = left > 0 && (place[1] == Paused || left <= 2*Lease)
	}
	return progress
}
