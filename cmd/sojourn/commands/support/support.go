// Package support prints a user's sessions and history, and a realm's locks, as tables or as the API's JSON.
package support

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/sojourn-sessions/sojourn/internal/describe"
	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store"
	"github.com/sojourn-sessions/sojourn/internal/store/eventlog"
	"github.com/sojourn-sessions/sojourn/internal/wire"
)

const pageSize = 1000

// Report is a list in both of its forms.
type Report struct {
	JSON any

	header []string
	rows   [][]string
	footer string // for no rows, it stands alone
}

// PrintTable writes each cell as one line without control characters, since users chose most of them.
func (r Report) PrintTable(w io.Writer) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	if len(r.rows) > 0 {
		fmt.Fprintln(table, strings.Join(r.header, "\t"))
	}
	for _, row := range r.rows {
		for i, cell := range row {
			row[i] = cmp.Or(cell, "-")
		}
		fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	if r.footer != "" {
		fmt.Fprintln(table, r.footer)
	}
	return table.Flush()
}

func localTime(t session.Time) string {
	return time.UnixMilli(int64(t)).Format("2006-01-02 15:04:05 MST")
}

func deviceOf(s *session.Session) (name, address string) {
	if s == nil {
		return "", ""
	} else if s.Client.UserAgent != "" {
		name = describe.Line(describe.Device(s.Client.UserAgent))
	}
	return name, describe.Line(s.Client.IP)
}

// Sessions lists a user's live sessions, newest first.
func Sessions(ctx context.Context, sessions *store.Store, realm, userID string, withValues bool) (Report, error) {
	report := Report{header: []string{"SESSION", "DEVICE", "ADDRESS", "METHOD", "SIGNED IN", "LAST USED"}}
	shown := []*wire.Session{}
	for cursor, first := "", true; first || cursor != ""; first = false {
		page, next, err := sessions.List(ctx, realm, userID, cursor, pageSize, func(s *session.Session) int { return len(s.Attributes) })
		if err != nil {
			return Report{}, err
		}
		for _, s := range page {
			name, address := deviceOf(s)
			report.rows = append(report.rows, []string{string(s.ID), name, address, describe.Line(describe.SignIn(s)), localTime(s.AuthenticatedAt), localTime(s.LastSeenAt)})
			if shown = append(shown, wire.SessionOf(s)); !withValues {
				shown[len(shown)-1].WithholdValues()
			}
		}
		cursor = next
	}
	if len(shown) == 0 {
		report.footer = "That user has no live session in the realm " + realm + "."
	}
	report.JSON = map[string]any{"sessions": shown}
	return report, nil
}

// History lists what the log holds of a user, oldest first.
func History(ctx context.Context, sessions *store.Store, realm, userID string, withValues bool) (Report, error) {
	report := Report{header: []string{"TIME", "SESSION", "DEVICE", "ADDRESS", "EVENT"}}
	shown, query := []wire.Event{}, eventlog.HistoryQuery{Realm: realm, UserID: userID, Limit: pageSize}
	var page eventlog.History
	for first := true; first || page.Next != ""; first, query.Cursor = false, page.Next {
		var err error
		if page, err = sessions.Log.History(ctx, query); err != nil {
			return Report{}, err
		}
		for i := range page.Events {
			event := &page.Events[i]
			sentence := describe.Event(event).String()
			for _, why := range describe.Why(event) {
				sentence += " “" + describe.Line(why) + "”"
			}
			name, address := deviceOf(event.Session)
			report.rows = append(report.rows, []string{localTime(describe.Time(event)), string(event.SessionID), name, address, sentence})
			if shown = append(shown, wire.EventOf(event)); !withValues {
				shown[len(shown)-1].WithholdValues()
			}
		}
	}
	report.footer = "Nothing is missing since " + localTime(page.CompleteSince) + ". Earlier events may be."
	if len(shown) == 0 {
		report.footer = "The log has no event of that user in the realm " + realm + ". " + report.footer
	}
	report.JSON = map[string]any{"events": shown, "completeSince": page.CompleteSince}
	return report, nil
}

// Locks lists the locks in force, newest first.
func Locks(ctx context.Context, sessions *store.Store, realm string) (Report, error) {
	report := Report{header: []string{"USER", "SINCE", "UNTIL", "REASON"}}
	shown := []*wire.Lock{}
	for cursor, first := "", true; first || cursor != ""; first = false {
		page, next, err := sessions.Locks(ctx, realm, cursor, pageSize)
		if err != nil {
			return Report{}, err
		}
		for _, lock := range page {
			report.rows = append(report.rows, []string{describe.ID(lock.UserID), localTime(lock.LockedAt), Until(lock), describe.Line(lock.Reason)})
			shown = append(shown, (*wire.Lock)(lock))
		}
		cursor = next
	}
	if len(shown) == 0 {
		report.footer = "Nobody is locked in the realm " + realm + "."
	}
	report.JSON = map[string]any{"locks": shown}
	return report, nil
}

// Until says when a lock ends.
func Until(lock *session.Lock) string {
	if lock.ExpiresAt == 0 {
		return "no end"
	}
	return localTime(lock.ExpiresAt)
}
