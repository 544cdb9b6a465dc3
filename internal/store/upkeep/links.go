package upkeep

import (
	"context"

	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store/format"
)

// Unlink takes a session that has ended, or was never made, off its links. It reports no
// error, since a link that cannot be reached now expires after the session's absolute deadline.
func (u *Upkeep) Unlink(ctx context.Context, s *session.Session) {
	for _, link := range u.Scripts.Links(s.Realm, s.Origin) {
		_ = u.Scripts.Command(ctx, "zrem", u.Scripts.In(link.Partition, link.Name), format.LinkMember(s))
	}
}
