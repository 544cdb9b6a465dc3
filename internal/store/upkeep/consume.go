package upkeep

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	"github.com/redis/go-redis/v9"

	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store/format"
	"github.com/sojourn-sessions/sojourn/internal/store/script"
)

// Consumed is what one step through a partition's log passed.
type Consumed struct {
	Gap        bool     // events were dropped before they were read, or the log was rewound
	EndReasons []string // one for each ending
	// ReapedByRequests counts those of the endings that were expiries which API calls found in passing.
	ReapedByRequests int
}

// Consume reads one batch of a partition's log from the position in its state, updates the schedule and moves
// that position in Redis. It returns script.ErrStale if the position had moved already.
//
// The entries are read and sorted here, because handing them to a script would cost Redis as much again.
func (u *Upkeep) Consume(ctx context.Context, state *format.State) (c Consumed, err error) {
	from, to := state.Consumed(), state.Head // with nothing to read, all up to the head has been dropped
	count := min(consumeBatch, 1+batchBytes*state.Events()/max(state.Bytes(), 1))
	key := u.Scripts.In(state.Partition, format.LogKey)
	cmd := redis.NewXMessageSliceCmd(ctx, "xrange", key, "("+from.String(), "+", "count", max(count, 1))
	if _, err := u.Scripts.Conn.Read(ctx, key, cmd); err != nil {
		return c, session.Unavailable(err)
	}
	if entries := cmd.Val(); len(entries) > 0 {
		to = format.ParsePosition(entries[len(entries)-1].ID)
		c.Gap = format.ParsePosition(entries[0].ID).Sequence != from.Sequence+1
	} else {
		c.Gap = to.Sequence != from.Sequence
	}

	var created, shortened, ended []string
	var linked []*session.Session
	for _, entry := range cmd.Val() {
		field := func(name string) string { text, _ := entry.Values[name].(string); return text }
		member := field("session") + field("user")
		switch eventType := field("type"); {
		case eventType == session.Revoked || eventType == session.Expired:
			ended = append(ended, member)
			c.EndReasons = append(c.EndReasons, field("reason"))
			if field("detail") == "request" {
				c.ReapedByRequests++
			}
			if record, _ := format.DecodeRecord(session.ID(field("session")), field("data")); record.Flags&format.Linked != 0 {
				linked = append(linked, &record.Session)
			}
		case eventType == session.Created:
			created = append(created, deadlineIn(field("data"), state.Now), member)
		case field("detail") == "shortened":
			shortened = append(shortened, deadlineIn(field("data"), state.Now), member)
		}
	}
	err = u.Scripts.Consume(ctx, asJanitor(state.Partition), script.ConsumeInputs{
		From: from.String(), To: to.String(), Gap: c.Gap,
		Created: len(created) / 2, Shortened: len(shortened) / 2, Items: slices.Concat(created, shortened, ended),
	})
	if err != nil {
		return Consumed{}, err
	}
	_ = script.Each(len(linked), func(i int) error { u.Unlink(ctx, linked[i]); return nil })
	return c, nil
}

// deadlineIn returns the deadline in an event's data. If that cannot be read, the sweep looks at the
// session's record at once.
func deadlineIn(data string, now session.Time) string {
	record, _ := format.DecodeRecord("", data)
	return strconv.FormatInt(int64(cmp.Or(record.ExpiresAt, now)), 10)
}

// Unlink takes a session that has ended, or was never made, off its links. It reports no
// error, since a link that cannot be reached now expires after the session's absolute deadline.
func (u *Upkeep) Unlink(ctx context.Context, s *session.Session) {
	for _, link := range u.Scripts.Links(s.Realm, s.Origin) {
		_ = u.Scripts.Command(ctx, "zrem", u.Scripts.In(link.Partition, link.Name), format.LinkMember(s))
	}
}
