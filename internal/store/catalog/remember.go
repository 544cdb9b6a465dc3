package catalog

import (
	"context"
	"strconv"
	"time"

	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store/format"
)

// NotBeforeTime is how long a user's revocation must be kept, so that it outlasts every remember-me cookie.
func (c *Catalog) NotBeforeTime() time.Duration {
	seconds, _ := strconv.Atoi(c.cache.Load().fields[format.MetaRemember])
	return max(format.MinNotBeforeTime, time.Duration(seconds)*time.Second)
}

// Remember raises NotBeforeTime to the time for which an application remembers an authentication.
func (c *Catalog) Remember(ctx context.Context, seconds int) error {
	seconds = min(seconds, session.MaxTimeoutSeconds)
	if time.Duration(seconds)*time.Second <= c.NotBeforeTime() {
		return nil
	}
	return c.change(ctx, func() error {
		return update(ctx, c.meta, format.MetaRemember, func(stored *int, _ session.Time) (*int, error) {
			if stored != nil && *stored > seconds {
				return stored, nil
			}
			return &seconds, nil
		})
	})
}
