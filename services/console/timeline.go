package console

import (
	"context"
	"fmt"

	"github.com/sojourn-sessions/sojourn/internal/describe"
	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store/eventlog"
)

// A timeline reads on until it has enough rows, since many events may fold into one.
const (
	eventsPerRead = 50
	enoughRows    = 25
	maxReads      = 20
)

type timeline struct {
	Rows          []timelineRow
	OlderEvents   string // a cursor
	CompleteSince session.Time
}

type timelineRow struct {
	Time                  session.Time
	Key                   string // of its colour; empty for routine use
	Sentence              describe.Sentence
	Why                   []string
	Device, Address       string
	SessionID, ReplacedBy session.ID
	IsErased, IsSought    bool

	uses int // how many events of routine use it stands for
}

func (c *Console) readTimeline(ctx context.Context, realm, userID, cursor string) (t timeline, _ error) {
	query := eventlog.HistoryQuery{Realm: realm, UserID: userID, Cursor: cursor, Limit: eventsPerRead, NewestFirst: true, Index: c.monitor.index}
	for range maxReads {
		history, err := c.store.Log.History(ctx, query)
		t = timeline{appendRows(t.Rows, history.Events), history.Next, history.CompleteSince}
		if query.Cursor = history.Next; err != nil || history.Next == "" || len(t.Rows) >= enoughRows {
			return t, err
		}
	}
	return t, nil
}

// appendRows folds each run of changes and refreshes into one row, so that they do not bury an ending.
func appendRows(rows []timelineRow, events []session.Event) []timelineRow {
	for i := range events {
		row := rowOf(&events[i])
		if i > 0 && events[i].Remark == events[i-1].Remark && events[i].Time == events[i-1].Time && events[i].SessionID != "" {
			row.Why = nil // one request has ended several sessions, and its note stands once
		}
		if len(rows) == 0 || row.uses == 0 || rows[len(rows)-1].uses == 0 {
			rows = append(rows, row)
			continue
		}
		last := &rows[len(rows)-1]
		last.uses++
		last.Sentence = describe.Sentence{Lead: fmt.Sprintf("In use, with %d changes up to this time.", last.uses)}
		if last.SessionID != row.SessionID {
			last.SessionID = ""
		}
	}
	return rows
}

func rowOf(e *session.Event) timelineRow {
	row := timelineRow{Time: e.Time, Sentence: describe.Event(e), Why: describe.Why(e), SessionID: e.SessionID, ReplacedBy: e.ReplacedBy, IsErased: e.Erased}
	if e.Session != nil {
		row.Address = e.Session.Client.IP
		if e.Session.Client.UserAgent != "" {
			row.Device = describe.Device(e.Session.Client.UserAgent)
		}
	}
	switch {
	case describe.IsLogin(e), e.Type == session.Unlocked:
		row.Key = "login"
	case describe.IsLogout(e):
		row.Key = allSeries[seriesOfEnding(e.Reason)].Key
	case e.Type == session.Locked, e.Type == session.Erased:
		row.Key = "locked"
	case e.Type == session.Updated, e.Type == session.Refreshed, e.Type == session.Rotated:
		row.uses = 1
	}
	return row
}
