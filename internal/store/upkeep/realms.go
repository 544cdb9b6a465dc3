package upkeep

import (
	"context"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store/format"
	"github.com/sojourn-sessions/sojourn/internal/store/script"
)

// VisitRealms scans the store, and calls visit with the realm of each session and lock, from several goroutines.
func (u *Upkeep) VisitRealms(ctx context.Context, scan Scan, visit func(realm string)) error {
	return u.scan(ctx, scan, func(partition int, names []string) error {
		return script.Each(len(names), func(i int) error {
			if user, isLock := strings.CutPrefix(names[i], format.LockKey); isLock {
				realm, _ := format.SplitRealm(user)
				visit(realm)
			} else if id, isRecord := strings.CutPrefix(names[i], format.RecordKey); isRecord {
				key := u.Scripts.In(partition, names[i])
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
	})
}
