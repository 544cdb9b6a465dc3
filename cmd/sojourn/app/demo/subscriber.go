package demo

import (
	"context"
	"time"

	"github.com/sojourn-sessions/sojourn/internal/pause"
	"github.com/sojourn-sessions/sojourn/internal/session"
)

// subscribe reads the site's endings every few seconds, so that its subscription has a small backlog.
func (s *site) subscribe(ctx context.Context) {
	log := s.store.Log
	sub, err := log.Subscribe(ctx, s.realm, "audit-trail", session.Types{session.Revoked, session.Expired}, "now")
	for err == nil && pause.For(ctx, 3*time.Second) {
		if delivery, err := log.Pull(ctx, sub, log.ReadProgress(ctx, sub), 1000); err == nil && len(delivery.Batches) > 0 {
			_ = log.Ack(ctx, sub, delivery.AckToken()) // if it fails, the batch comes again
		}
	}
}
