package store

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store/format"
	"github.com/sojourn-sessions/sojourn/internal/store/script"
)

// barName names a provider's session by its sid. Without one, the subject and the second of the authentication
// name it. Without a time either, the name stands for all the subject's sessions.
func barName(realm string, a session.Authentication) string {
	name := "sid\x00" + a.Upstream.SID
	if a.Upstream.SID == "" {
		name = fmt.Sprintf("subject\x00%s\x00%d", a.Upstream.Subject, a.AuthenticatedAt/1000)
	}
	return format.InRealm(realm, "\x03"+format.Digest(a.Upstream.Issuer+"\x00"+name)) // no user's id holds a control character
}

// BarAuthentication records that a provider's session, as barName tells it, counts as ended at a time.
// The record outlasts a failover, as a revocation does.
func (s *Store) BarAuthentication(ctx context.Context, caller session.Caller, ended session.Authentication, at session.Time, kept time.Duration) error {
	name := barName(caller.Realm, ended)
	return s.scripts.Bar(ctx, s.revocationCall(caller, name), script.BarInputs{Name: name, Time: max(at, ended.AuthenticatedAt), Kept: kept})
}

// IsBarred reports whether the provider's session of an authentication has been ended since that took place.
func (s *Store) IsBarred(ctx context.Context, realm string, a session.Authentication) (bool, error) {
	for _, name := range []string{barName(realm, a), barName(realm, wholeSubject(a))} {
		stored, err := s.getIn(ctx, realm, s.UserPartition(name), s.OfUser(format.NotBeforeKey, name))
		if errors.Is(err, redis.Nil) {
			continue
		} else if err != nil {
			return false, err
		}
		if endedAt, _ := strconv.ParseInt(stored.value, 10, 64); a.AuthenticatedAt <= session.Time(endedAt) {
			return true, nil
		}
	}
	return false, nil
}

// RevokeOtherDevices ends the other sessions of a session's subject at its provider. It first bars every
// authentication up to a time, so that a browser whose session has timed out is kept out too.
func (s *Store) RevokeOtherDevices(ctx context.Context, caller session.Caller, kept *session.Session, at session.Time) error {
	subject := wholeSubject(kept.Authentication)
	barErr := s.BarAuthentication(ctx, caller, subject, at, s.Catalog.NotBeforeTime())
	_, err := s.revokeLinked(ctx, caller, session.Origin{Authentication: subject}, script.RevokeLinkedInputs{
		Reason: "admin", Issuer: subject.Upstream.Issuer, Subject: subject.Upstream.Subject, Except: kept.ID,
	})
	return errors.Join(barErr, err)
}

func wholeSubject(a session.Authentication) session.Authentication {
	return session.Authentication{Upstream: session.Upstream{Issuer: a.Upstream.Issuer, Subject: a.Upstream.Subject}}
}
