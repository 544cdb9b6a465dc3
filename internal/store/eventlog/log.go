// Package eventlog reads the partitions' logs: by position, by user and by subscription.
package eventlog

import (
	"context"
	"time"

	"github.com/sojourn-sessions/sojourn/internal/pause"
	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store/catalog"
	"github.com/sojourn-sessions/sojourn/internal/store/format"
	"github.com/sojourn-sessions/sojourn/internal/store/script"
)

// searchTime bounds a request's search of the log for events that it wants.
const searchTime = time.Second

// Log is the logs of all of a store's partitions. It is safe for concurrent use.
type Log struct {
	Scripts *script.Runner
	Catalog *catalog.Catalog
}

// Chunk is one bounded read of a partition's log.
type Chunk struct {
	Partition int
	Entries   []format.Entry
	Bytes     int // of the entries' data
	Reached   format.Position
	// Lost is how many events were dropped before the first one read. It is negative if the
	// log has been rewound past the position asked for.
	Lost  int64
	AtEnd bool
}

func (l *Log) decodeChunk(partition int, reply script.ReadReply, err error) (Chunk, error) {
	chunk := Chunk{Partition: partition, Reached: format.ParsePosition(reply.Reached), Lost: int64(reply.Lost), AtEnd: reply.AtEnd}
	for _, values := range reply.Entries {
		entry, err := format.DecodeEntry(l.Scripts.KeyPrefix, partition, values)
		if err != nil {
			return Chunk{}, err
		}
		chunk.Entries, chunk.Bytes = append(chunk.Entries, entry), chunk.Bytes+entry.Bytes
	}
	return chunk, err
}

// Read reads the events after a position.
func (l *Log) Read(ctx context.Context, partition int, after format.Position, maxBytes int) (Chunk, error) {
	reply, err := l.Scripts.Read(ctx, script.Call{Partition: partition, Impatient: true},
		script.ReadInputs{Position: after.String(), Count: 1000, Bytes: maxBytes})
	return l.decodeChunk(partition, reply, err)
}

// History returns a page of the events that the log still holds about a user, oldest first,
// and the cursor of the next page if there may be one.
func (l *Log) History(ctx context.Context, realm, userID, cursor string, limit int) ([]session.Event, string, error) {
	user := format.InRealm(realm, userID)
	seal, partition := l.Scripts.CursorSeal("events", user), l.Scripts.UserPartition(user)
	after, err := seal.VerifyCursor(cursor, format.Position{}.String())
	if err != nil {
		return nil, "", err
	}
	events, room := []session.Event{}, session.MaxPageBytes
	for began, first := time.Now(), true; room > 0 && time.Since(began) < searchTime; first = false {
		// One more than the page holds shows whether another page follows.
		reply, err := l.Scripts.Read(ctx, script.Call{Partition: partition},
			script.ReadInputs{Position: after, User: user, Count: limit + 1 - len(events), Bytes: room})
		chunk, err := l.decodeChunk(partition, reply, err)
		if err != nil {
			return nil, "", err
		}
		if first && cursor != "" && chunk.Lost != 0 {
			return nil, "", session.Errorf(session.ErrInvalid, "cursor is stale: the log has dropped events that followed it; start again without one")
		}
		for _, entry := range chunk.Entries {
			if len(events) == limit {
				return events, seal.Sign(after), nil
			}
			events, after = append(events, entry.Event), entry.Position.String()
		}
		if chunk.AtEnd {
			return events, "", nil
		}
		after, room = chunk.Reached.String(), room-chunk.Bytes
	}
	return events, seal.Sign(after), nil
}

// Trim enforces retention and budget on a partition whose state shows that appends have not.
func (l *Log) Trim(ctx context.Context, state *format.State) error {
	// A negative reach means that the clock was set back, which a trim has to note in the state.
	reach, retention := state.Reach(), l.Scripts.LogRetention
	due := reach < 0 || reach > retention || reach > format.LogKeep && state.Bytes() > l.Scripts.PartitionBudget()
	for due && retention > 0 {
		reply, err := l.Scripts.Trim(ctx, script.Call{Partition: state.Partition, Impatient: true})
		if err != nil {
			return err
		}
		due = !reply.Finished
	}
	return nil
}

// TrimRegularly trims every partition from time to time until ctx ends, so that a quiet log ages
// out where no janitor runs. What fails is tried again the next time.
func (l *Log) TrimRegularly(ctx context.Context) {
	for interval := min(max(l.Scripts.LogRetention/10, time.Second), 10*time.Second); pause.For(ctx, interval); {
		for _, state := range l.QueryStates(ctx, StateQuery{Quickly: true}) {
			_ = l.Trim(ctx, &state)
		}
	}
}
