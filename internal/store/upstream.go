package store

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store/format"
	"github.com/sojourn-sessions/sojourn/internal/store/script"
)

// A provider's logout names its own subject or sid, and not the user, whose partition holds the sessions.
// So a login first links each of the two to its user. A link only says where to look: the session's
// own fields decide whether it ends.

// linkSlack is how much longer than its session a link lasts, since it is written first.
const linkSlack = time.Minute

// placeLink returns the partition and the name of the link of an upstream's sid, or else of its subject.
func (s *Store) placeLink(realm string, upstream session.Upstream) (partition int, name string) {
	if upstream.SID != "" {
		upstream.Subject = ""
	}
	digest := format.Digest(format.InRealm(realm, upstream.Issuer+"\x00"+upstream.Subject+"\x00"+upstream.SID))
	return s.UserPartition(digest), format.UpstreamKey + digest
}

func (s *Store) linkUpstream(ctx context.Context, realm, userID string, upstream session.Upstream, lifetime time.Duration) error {
	for _, link := range []session.Upstream{{Subject: upstream.Subject}, {SID: upstream.SID}} {
		if link == (session.Upstream{}) {
			continue
		}
		link.Issuer = upstream.Issuer
		partition, name := s.placeLink(realm, link)
		inputs := script.LinkUpstreamInputs{Name: name, User: format.InRealm(realm, userID), Lifetime: lifetime + linkSlack}
		if err := s.scripts.LinkUpstream(ctx, script.Call{Partition: partition}, inputs); err != nil {
			return err
		}
	}
	return nil
}

// RevokeUpstream ends the sessions that have each part of the upstream that is set, and counts them.
func (s *Store) RevokeUpstream(ctx context.Context, caller session.Caller, upstream session.Upstream) (int, error) {
	if !s.Opened() {
		return 0, script.ErrNotOpen
	}
	key := s.In(s.placeLink(caller.Realm, upstream))
	linked := redis.NewStringSliceCmd(ctx, "zrange", key, 0, -1)
	if _, err := s.scripts.Conn.Read(ctx, key, linked); err != nil {
		return 0, session.Unavailable(err)
	}
	var revoked atomic.Int64
	err := script.Each(len(linked.Val()), func(i int) error {
		user := linked.Val()[i]
		reply, err := s.scripts.RevokeUpstream(ctx, script.Call{Partition: s.UserPartition(user), Caller: caller, Durable: true},
			script.RevokeUpstreamInputs{User: user, Issuer: upstream.Issuer, Subject: upstream.Subject, Sid: upstream.SID})
		revoked.Add(int64(reply.Revoked))
		return err
	})
	return int(revoked.Load()), err
}
