package eventlog

import (
	"context"
	"time"

	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store/format"
	"github.com/sojourn-sessions/sojourn/internal/store/script"
)

// HistoryQuery asks for a page of the events that the log still holds about a user.
type HistoryQuery struct {
	Realm, UserID string
	Cursor        string
	Limit         int
	NewestFirst   bool
	// These two need NewestFirst.
	SessionID session.ID // if set, the events are that session's, whoever its user is
	Index     *Index     // if set, it spares the search of the user's partition
}

// History is a page of events.
type History struct {
	Events        []session.Event
	Next          string       // the cursor of the next page, if there may be one
	CompleteSince session.Time // from which the log lacks no event
	State         format.State // of the partition
}

var errStaleCursor = session.Errorf(session.ErrInvalid, "cursor is stale: the log has dropped events that followed it; start again without one")

// History searches for a limited time, so a page may be short or empty although more follow.
func (l *Log) History(ctx context.Context, query HistoryQuery) (page History, err error) {
	user := format.InRealm(query.Realm, query.UserID)
	seal, start, partition := l.Scripts.CursorSeal("events", user), format.Position{}.String(), l.Scripts.UserPartition(user)
	if query.NewestFirst {
		seal, start = l.Scripts.CursorSeal("newest events"+string(query.SessionID), user), ""
	}
	if query.SessionID != "" {
		partition = l.Scripts.SessionPartition(query.SessionID)
	}
	position, err := seal.VerifyCursor(query.Cursor, start)
	if err != nil {
		return History{}, err
	}

	bytesLeft, atEnd := session.MaxPageBytes, false
	for began, first := time.Now(), true; !atEnd && bytesLeft > 0 && time.Since(began) < searchTime; first = false {
		room := query.Limit - len(page.Events)
		chunk, err := l.readHistory(ctx, &query, partition, position, room+1, bytesLeft) // one more shows whether another page follows
		if err != nil {
			return History{}, err
		} else if first && query.Cursor != "" && chunk.Lost != 0 {
			return History{}, errStaleCursor
		}
		for _, entry := range chunk.Entries[:min(room, len(chunk.Entries))] {
			page.Events, position = append(page.Events, entry.Event), entry.Position.String()
		}
		if len(chunk.Entries) > room {
			break
		}
		position, atEnd, bytesLeft = chunk.Reached.String(), chunk.AtEnd, bytesLeft-chunk.Bytes
	}
	if !atEnd {
		page.Next = seal.Sign(position)
	}

	// The state is read last, so that it also shows a trim during the search.
	state := l.QueryStates(ctx, StateQuery{Partitions: []int{partition}, Completeness: true})[0]
	page.State, page.CompleteSince = state, state.CompleteSince()
	return page, state.Err
}

func (l *Log) readHistory(ctx context.Context, query *HistoryQuery, partition int, position string, count, bytes int) (Chunk, error) {
	user := format.InRealm(query.Realm, query.UserID)
	call := script.Call{Partition: partition, Caller: session.Caller{Realm: query.Realm}}
	if !query.NewestFirst {
		reply, err := l.Scripts.Read(ctx, call, script.ReadInputs{Position: position, User: user, Count: count, Bytes: bytes})
		return l.decodeChunk(partition, reply, err)
	}
	var known candidates
	if query.Index != nil && query.SessionID == "" {
		known = query.Index.candidates(partition, user, position, count)
	}
	reply, err := l.Scripts.ReadBack(ctx, call, script.ReadBackInputs{
		Before: position, Floor: known.floor.String(), User: user, Session: query.SessionID, Count: count, Bytes: bytes, Candidates: known.positions,
	})
	if reply.AtEnd && known.more {
		reply.AtEnd, reply.Reached = false, known.positions[len(known.positions)-1]
	}
	return l.decodeChunk(partition, script.ReadReply(reply), err)
}
