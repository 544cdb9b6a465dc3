package upkeep

import (
	"context"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store/format"
)

// VisitRealms scans the store, and calls visit with the realm of each session and lock, from several goroutines.
func (u *Upkeep) VisitRealms(ctx context.Context, scan Scan, visit func(realm string)) error {
	return u.scan(ctx, scan, func(partition int, name string) error {
		if user, isLock := strings.CutPrefix(name, format.LockKey); isLock {
			realm, _ := format.SplitRealm(user)
			visit(realm)
		} else if id, isRecord := strings.CutPrefix(name, format.RecordKey); isRecord {
			key := u.Scripts.In(partition, name)
			get := redis.NewStringCmd(ctx, "get", key)
			if _, err := u.Scripts.Conn.Read(ctx, key, get); err != nil {
				return session.Unavailable(err)
			}
			if record, err := format.DecodeRecord(session.ID(id), get.Val()); err == nil { // it may have ended since the scan
				visit(record.Realm)
			}
		}
		return nil
	})
}
