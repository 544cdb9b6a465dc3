package eventlog

import (
	"context"
	"hash/maphash"
	"slices"
	"strings"
	"sync"

	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store/format"
	"github.com/sojourn-sessions/sojourn/internal/store/script"
)

const (
	// followBytes keeps each read of a long log short, because validations wait behind it.
	followBytes = 16 << 10
	// maxSimilar bounds the events that SimilarUsers reads in each partition.
	maxSimilar = 8
)

// Index follows the logs, and keeps in memory where each user's events are. It only says where to look:
// every answer comes from Redis, and what it has yet to read is searched there. It is safe for concurrent use.
type Index struct {
	log  *Log
	seed maphash.Seed

	mu         sync.RWMutex
	partitions []indexedLog
}

// indexedLog has one slot for each event up to its head. Sequence numbers have no holes, so a slot's place gives its number.
type indexedLog struct {
	head  format.Position
	slots []slot
}

// slot is the time in an event's id, followed by 16 bits of a hash of its user.
type slot int64

func (l *indexedLog) position(i int) format.Position {
	return format.Position{At: session.Time(l.slots[i] >> 16), Sequence: l.head.Sequence - int64(len(l.slots)-1-i)}
}

// NewIndex returns an index that is empty until Follow is called.
func (l *Log) NewIndex() *Index {
	return &Index{log: l, seed: maphash.MakeSeed(), partitions: make([]indexedLog, l.Scripts.Config.Partitions)}
}

// hash ignores case, so that SimilarUsers can use it too.
func (x *Index) hash(user string) uint16 {
	return uint16(maphash.String(x.seed, strings.ToLower(user))) //nolint:gosec // 16 bits are wanted
}

// Follow reads a little more of a partition's log, unless its state shows nothing new. After a failover or a wipe it
// begins again, so it may return an event twice. Calls for one partition must not overlap.
func (x *Index) Follow(ctx context.Context, state *format.State) (Chunk, error) {
	indexed := x.partitions[state.Partition] // only this call changes it
	isLacking, err := x.lacksOldEvents(ctx, &indexed, state)
	if err != nil {
		return Chunk{}, err
	} else if isLacking {
		x.put(state.Partition, indexedLog{})
		return Chunk{}, nil
	}
	chunk := Chunk{AtEnd: true}
	if indexed.head != state.Head {
		if chunk, err = x.log.Read(ctx, state.Partition, indexed.head, followBytes); err != nil {
			return Chunk{}, err
		}
		indexed.head = chunk.Reached
	}
	if chunk.Lost != 0 || len(chunk.Entries) == 0 && len(indexed.slots) > 0 && indexed.head != x.partitions[state.Partition].head {
		indexed.slots = nil // the log no longer has those events
	}
	if chunk.Lost < 0 {
		indexed, chunk = indexedLog{}, Chunk{Lost: chunk.Lost}
	}
	for _, entry := range chunk.Entries {
		indexed.slots = append(indexed.slots, slot(entry.Position.At)<<16|slot(x.hash(format.InRealm(entry.Event.Realm, entry.Event.UserID))))
	}
	held := indexed.head.Sequence - (state.Head.Sequence - state.Events())
	indexed.slots = indexed.slots[len(indexed.slots)-int(max(0, min(held, int64(len(indexed.slots))))):]
	x.put(state.Partition, indexed)
	return chunk, nil
}

// lacksOldEvents reports whether the log holds events below the first slot, as it does when Redis has lost a trim.
// A state may be older than a trim that the index has seen, so the log's first event decides.
func (x *Index) lacksOldEvents(ctx context.Context, indexed *indexedLog, state *format.State) (bool, error) {
	dropped := indexed.head.Sequence - int64(len(indexed.slots))
	if state.Head.Sequence-state.Events() >= dropped {
		return false, nil
	}
	first, err := x.log.Read(ctx, state.Partition, format.Position{}, 1)
	return len(first.Entries) > 0 && first.Entries[0].Position.Sequence <= dropped, err
}

func (x *Index) put(partition int, indexed indexedLog) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.partitions[partition] = indexed
}

func (x *Index) snapshot(partition int) indexedLog {
	x.mu.RLock()
	defer x.mu.RUnlock()
	return x.partitions[partition]
}

// TimeAfter returns when the event that follows a position was written, if the index has come that far.
func (x *Index) TimeAfter(partition int, position format.Position) (session.Time, bool) {
	indexed := x.snapshot(partition)
	i := max(0, int64(len(indexed.slots))-(indexed.head.Sequence-position.Sequence))
	if i >= int64(len(indexed.slots)) {
		return 0, false
	}
	return indexed.position(int(i)).At, true
}

// candidates is where a user's events may be, up to a floor. The zero value has the whole log searched.
type candidates struct {
	floor     format.Position
	positions []string // newest first
	more      bool     // there are older ones
}

func (x *Index) candidates(partition int, user, before string, count int) candidates {
	indexed, hash, below := x.snapshot(partition), x.hash(user), format.ParsePosition(before).Sequence
	found := candidates{floor: indexed.head}
	for i, s := range slices.Backward(indexed.slots) {
		if uint16(s) != hash || before != "" && indexed.position(i).Sequence >= below { //nolint:gosec // the hash is the low 16 bits
			continue
		} else if found.more = len(found.positions) == count; found.more {
			break
		}
		found.positions = append(found.positions, indexed.position(i).String())
	}
	return found
}

// SimilarUsers returns those of a realm's users with an event in the index whose ids differ from this one in case at most.
func (x *Index) SimilarUsers(ctx context.Context, realm, userID string) ([]string, error) {
	found := make([][]string, len(x.partitions))
	err := script.Each(len(found), func(p int) error {
		for _, text := range x.candidates(p, format.InRealm(realm, userID), "", maxSimilar).positions {
			position := format.ParsePosition(text)
			position.Sequence--
			reply, err := x.log.Scripts.Read(ctx, script.Call{Partition: p}, script.ReadInputs{Position: position.String(), Count: 1, Bytes: 1})
			chunk, err := x.log.decodeChunk(p, reply, err)
			if err != nil {
				return err
			}
			for _, entry := range chunk.Entries {
				if entry.Event.Realm == realm && strings.EqualFold(entry.Event.UserID, userID) {
					found[p] = append(found[p], entry.Event.UserID)
				}
			}
		}
		return nil
	})
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(found...)))), err
}
