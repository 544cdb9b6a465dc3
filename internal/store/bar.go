package store

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store/format"
	"github.com/sojourn-sessions/sojourn/internal/store/script"
)

// barName names a provider's session by its sid, or else by its subject and the provider's
// own time of the authentication. Without that too, it names all the subject's sessions.
func barName(realm string, upstream session.Upstream, authTime string) string {
	name := "sid\x00" + upstream.SID
	if upstream.SID == "" {
		name = "subject\x00" + upstream.Subject + "\x00" + authTime
	}
	return format.InRealm(realm, "\x03"+format.Digest(upstream.Issuer+"\x00"+name)) // no user's id holds a control character
}

func wholeSubject(upstream session.Upstream) session.Upstream {
	return session.Upstream{Issuer: upstream.Issuer, Subject: upstream.Subject}
}

// bar outlasts a failover, as a revocation does.
func (s *Store) bar(ctx context.Context, caller session.Caller, name string, at session.Time, kept time.Duration) error {
	return s.scripts.Bar(ctx, s.revocationCall(caller, name), script.BarInputs{Name: name, Time: at, Kept: kept})
}

// BarUpstream records that a provider's session, or all of a subject's, count as ended at a time.
func (s *Store) BarUpstream(ctx context.Context, caller session.Caller, upstream session.Upstream, at session.Time, kept time.Duration) error {
	return s.bar(ctx, caller, barName(caller.Realm, upstream, ""), at, kept)
}

// BarDevice is BarUpstream for the provider's session on which a gateway's session rests.
func (s *Store) BarDevice(ctx context.Context, caller session.Caller, device *session.Session, at session.Time) error {
	name := barName(caller.Realm, device.Upstream, device.Attributes.Text(session.AuthTimeAttribute))
	return s.bar(ctx, caller, name, max(at, device.AuthenticatedAt), s.Catalog.NotBeforeTime())
}

// IsBarred reports whether the provider's session of a gateway's login has been ended since the user authenticated.
func (s *Store) IsBarred(ctx context.Context, realm string, login session.Authentication, attributes session.Attributes) (bool, error) {
	ofDevice := barName(realm, login.Upstream, attributes.Text(session.AuthTimeAttribute))
	for _, name := range []string{ofDevice, barName(realm, wholeSubject(login.Upstream), "")} {
		if endedAt, err := s.notBefore(ctx, realm, name); err != nil || endedAt != 0 && login.AuthenticatedAt <= endedAt {
			return err == nil, err
		}
	}
	return false, nil
}

// notBefore reads the format.NotBeforeKey of a user or of a bar. It returns zero if there is none.
func (s *Store) notBefore(ctx context.Context, realm, name string) (session.Time, error) {
	stored, err := s.getIn(ctx, realm, s.UserPartition(name), s.OfUser(format.NotBeforeKey, name))
	if errors.Is(err, redis.Nil) {
		return 0, nil
	}
	at, _ := strconv.ParseInt(stored.value, 10, 64) // 0 after an error
	return session.Time(at), err
}

// RevokeOtherDevices ends the other sessions of a session's subject at its provider. It first bars every
// authentication up to a time, so that a browser whose session has timed out is kept out too.
func (s *Store) RevokeOtherDevices(ctx context.Context, caller session.Caller, kept *session.Session, at session.Time) error {
	subject := wholeSubject(kept.Upstream)
	barErr := s.BarUpstream(ctx, caller, subject, at, s.Catalog.NotBeforeTime())
	_, err := s.revokeLinked(ctx, caller, session.Origin{Authentication: session.Authentication{Upstream: subject}}, script.RevokeLinkedInputs{
		Reason: "admin", Issuer: subject.Issuer, Subject: subject.Subject, Except: kept.ID,
	})
	return errors.Join(barErr, err)
}
