package console

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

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

// noticeableDelay is how late the janitor may be before a timeline says that it may lack a timeout.
const noticeableDelay = 10 * time.Second

type timeline struct {
	Rows          []timelineRow
	OlderEvents   string // a cursor
	CompleteSince session.Time
	IsJanitorLate bool
	SoughtRows    []timelineRow // of a session that was searched for, if Rows has none
}

// HasSessionRows is false if the log knows the user only by their locks or erasures.
func (t timeline) HasSessionRows() bool {
	return slices.ContainsFunc(t.Rows, func(row timelineRow) bool { return row.SessionID != "" })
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
		if err != nil {
			return t, err
		}
		t = timeline{
			Rows: appendRows(t.Rows, history.Events), OlderEvents: history.Next, CompleteSince: history.CompleteSince,
			IsJanitorLate: c.janitorDelay(&history.State) > noticeableDelay,
		}
		if query.Cursor = history.Next; history.Next == "" || len(t.Rows) >= enoughRows {
			break
		}
	}
	slices.SortStableFunc(t.Rows, func(a, b timelineRow) int { return cmp.Compare(b.Time, a.Time) }) // a timeout is logged late
	return t, nil
}

// markSought highlights one session's rows. If newer events have buried them all, it reads them apart.
func (c *Console) markSought(ctx context.Context, realm, userID string, id session.ID, t *timeline) error {
	isShown := false
	for i := range t.Rows {
		t.Rows[i].IsSought = t.Rows[i].SessionID == id
		isShown = isShown || t.Rows[i].IsSought
	}
	if isShown || t.OlderEvents == "" {
		return nil
	}
	events, err := c.newestEvents(ctx, eventlog.HistoryQuery{Realm: realm, SessionID: id, Limit: eventsPerRead})
	t.SoughtRows = appendRows(nil, slices.DeleteFunc(events, func(e session.Event) bool { return e.UserID != userID }))
	return err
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
	row := timelineRow{Time: describe.Time(e), Sentence: describe.Event(e), Why: describe.Why(e), SessionID: e.SessionID, ReplacedBy: e.ReplacedBy, IsErased: e.Erased}
	if e.Type == session.Locked && e.ExpiresAt != 0 && e.ExpiresAt < session.TimeOf(time.Now()) {
		row.Sentence.Rest += " That time is over."
	}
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
	case e.Type == session.Locked, e.Type == session.Erased, e.Type == session.UserRevoked:
		row.Key = "locked"
	case e.Type == session.Updated, e.Type == session.Refreshed, e.Type == session.Rotated:
		row.uses = 1
	}
	return row
}
