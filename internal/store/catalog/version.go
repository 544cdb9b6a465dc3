package catalog

import (
	"context"
	"log/slog"
	"strconv"
	"time"

	"github.com/sojourn-sessions/sojourn/internal/pause"
	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store/format"
	"github.com/sojourn-sessions/sojourn/internal/store/script"
)

// earlierReleaseExit is how long a process of an earlier release may take to see a newer format and
// exit. It reads the meta twice a second. Until it has gone, it would call every new token unknown.
const earlierReleaseExit = 2 * time.Second

// ErrNotRaised keeps a gateway, and an API that cannot accept any caller yet, from opening a store of an earlier format.
var ErrNotRaised = session.Errorf(session.ErrUnavailable, "the store has an earlier format, which stays until an API of this release can accept a caller")

// Format is the version of the format that the store has.
func (c *Catalog) Format() string { return c.cache.Load().fields[format.MetaFormat] }

// ListLocksOnce calls list if the store may hold locks of format 1, which listed none. Only a service notes
// that this has been done, because only a service has waited for the earlier release to exit.
func (c *Catalog) ListLocksOnce(ctx context.Context, list func() error) error {
	fields := c.cache.Load().fields
	isRaised := fields[format.MetaFormat] != strconv.Itoa(format.FirstVersion)
	if isRaised && fields[format.MetaLocksListed] == fields[format.MetaRaisedAt] {
		return nil
	}
	if err := list(); err != nil || c.scripts.MayRaiseFormat == nil {
		return err
	}
	return c.change(ctx, func() error {
		return c.scripts.Command(ctx, "hset", format.MetaKey(c.meta.prefix), format.MetaLocksListed, fields[format.MetaRaisedAt])
	})
}

// raiseFormat brings a store of an earlier format up to today's, and returns the meta as it then is. It also
// keeps a starting API from serving while an earlier release may, whichever replica raised the format.
func (c *Catalog) raiseFormat(ctx context.Context, fields map[string]string, now session.Time) (_ map[string]string, err error) {
	if stored := fields[format.MetaFormat]; stored != "" && stored != strconv.Itoa(format.Version) {
		if !c.scripts.MayRaiseFormat() {
			return nil, ErrNotRaised
		}
		if err := script.RaiseFormat(ctx, c.meta.conn, format.MetaKey(c.meta.prefix)); err != nil {
			return nil, err
		}
		slog.Info("raised the store's format, so every process of an earlier release exits", "from", stored, "to", format.Version)
		if fields, now, err = c.meta.read(ctx); err != nil {
			return nil, err
		}
	}
	raisedAt, _ := strconv.ParseInt(fields[format.MetaRaisedAt], 10, 64) // 0 if it never rose
	left := earlierReleaseExit - max(now.Sub(session.Time(raisedAt)), 0)
	if left > 0 && !c.scripts.Opened.Load() && !pause.For(ctx, left) {
		return nil, session.Unavailable(ctx.Err())
	}
	return fields, nil
}
