package store

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store/format"
	"github.com/sojourn-sessions/sojourn/internal/store/script"
)

// Import makes a session that another system's token opens, and reports whether this call made it.
// A repeat changes nothing. createdAt and lastSeenAt may be zero, for now. It replaces nothing, so it ignores
// what the login says about that.
//
// The token's alias is claimed first, which fixes the session's id, user and absolute deadline.
// From the alias alone a repeat cannot tell "not made yet" from "made and ended", so the script that
// makes the session also leaves a marker beside it.
func (s *Store) Import(ctx context.Context, caller session.Caller, token session.Token, login Login, createdAt, lastSeenAt session.Time) (*session.Session, bool, error) {
	aliasPartition, digest := s.placeAlias(caller.Realm, token)
	partition := aliasPartition
	if login.UserID != "" {
		partition = s.UserPartition(format.InRealm(caller.Realm, login.UserID))
	}
	claim := format.Alias{ID: session.NewID(partition, s.Partitions()), Owner: format.Digest(login.UserID)}
	claimed, err := s.scripts.Claim(ctx, script.Call{Partition: aliasPartition}, script.ClaimInputs{
		Name: format.AliasKey + digest, Claim: claim.Claim(), Created: createdAt, Lifetime: login.Policy.AbsoluteTimeout(),
	})
	if err != nil {
		return nil, false, err
	}
	alias, err := format.DecodeAlias(claimed.Alias)
	switch {
	case err != nil:
		return nil, false, err
	case alias.Owner == format.CancelledOwner:
		return nil, false, errCancelled
	case alias.Owner != claim.Owner:
		return nil, false, session.ErrTokenInUse
	}

	// An earlier claim may have had a shorter policy, and the session must not outlive its alias.
	login.Policy.AbsoluteTimeoutSeconds = min(login.Policy.AbsoluteTimeoutSeconds, int(alias.AbsoluteExpiresAt.Sub(alias.CreatedAt)/time.Second))
	// A refusal leaves the link, as it does the alias, since a parallel import may have made the session.
	if err := s.link(ctx, login.planned(caller.Realm, alias.ID), login.Policy.AbsoluteTimeout()); err != nil {
		return nil, false, err
	}
	inputs := login.inputs(caller.Realm, token.WithID(alias.ID))
	inputs.Marker, inputs.Created, inputs.Seen = format.ImportKey+digest, alias.CreatedAt, lastSeenAt
	inputs.RestsOn = cmp.Or(login.Origin.AuthenticatedAt, min(createdAt, lastSeenAt), createdAt, lastSeenAt) // zero stands for a time not given
	reply, err := s.runCreate(ctx, caller, inputs)
	if err == nil && reply.FirstID != "" && reply.FirstID != alias.ID {
		err = session.ErrSessionEnded // Redis lost the first alias, so the token no longer leads to its session
	}
	made, err := decode(alias.ID, reply.Record, err)
	return made, reply.FirstID == "", err
}

// cancelledFor is the least time for which a cancelled token is refused.
const cancelledFor = 24 * time.Hour

var errCancelled = session.Errorf(session.ErrSessionEnded, "the import of this token has been cancelled")

// CancelImport ends another system's token: the session that it opens ends, and an import of it is refused,
// also one that is under way. No step makes a session, so a call that fails midway leaves none behind.
func (s *Store) CancelImport(ctx context.Context, caller session.Caller, token session.Token) error {
	partition, digest := s.placeAlias(caller.Realm, token)
	claim := format.Alias{ID: session.NewID(partition, s.Partitions()), Owner: format.CancelledOwner}
	claimed, err := s.scripts.CancelAlias(ctx, script.Call{Partition: partition, Durable: true}, script.CancelAliasInputs{
		Name: format.AliasKey + digest, Claim: claim.Claim(), Lifetime: cancelledFor,
	})
	if err != nil {
		return err
	}
	alias, err := format.DecodeAlias(claimed.Alias)
	if err != nil || alias.Owner == format.CancelledOwner {
		return err
	}
	// An import has claimed the alias, and may or may not have made its session.
	inputs := script.CancelImportInputs{Marker: format.ImportKey + digest, ID: alias.ID, KeptUntil: alias.AbsoluteExpiresAt}
	if err := s.scripts.CancelImport(ctx, script.Call{Session: alias.ID, Durable: true}, inputs); err != nil {
		return err
	}
	// A logout follows renewals, but no longer knows a token after two rotations.
	if ended, err := s.Logout(ctx, caller, token.WithID(alias.ID)); ended || err != nil {
		return err
	}
	return session.KeepUnavailable(s.revoke(ctx, caller, script.RevokeInputs{ID: alias.ID, Reason: "logout"}))
}

// extendImport keeps an imported token's alias and marker for a session that is about to get a later deadline.
func (s *Store) extendImport(ctx context.Context, realm string, token session.Token, id session.ID, lifetime time.Duration) error {
	partition, digest := s.placeAlias(realm, token)
	extend := func(key string) error {
		return s.scripts.Command(ctx, "pexpire", key, (lifetime + linkSlack).Milliseconds(), "gt")
	}
	return cmp.Or(extend(s.In(s.SessionPartition(id), format.ImportKey+digest)), extend(s.In(partition, format.AliasKey+digest)))
}

// placeAlias returns the partition of a foreign token's alias, and the digest that names it.
func (s *Store) placeAlias(realm string, token session.Token) (partition int, digest string) {
	digest = format.Digest(format.InRealm(realm, format.HashOf(token)))
	return s.UserPartition(digest), digest
}

// SessionOfToken returns the id of the session to which a token leads, without checking the token.
func (s *Store) SessionOfToken(ctx context.Context, realm string, token session.Token) (session.ID, error) {
	token, err := s.resolve(ctx, realm, token)
	return token.ID(), err
}

// resolve gives a foreign token the id of its session, and returns one of Sojourn's own as it is.
func (s *Store) resolve(ctx context.Context, realm string, token session.Token) (session.Token, error) {
	if token.ID() != "" {
		return token, nil
	}
	partition, digest := s.placeAlias(realm, token)
	raw, _, err := s.get(ctx, s.In(partition, format.AliasKey+digest))
	if errors.Is(err, redis.Nil) {
		return token, session.ErrSessionNotFound
	} else if err != nil {
		return token, err
	}
	alias, err := format.DecodeAlias(raw)
	return token.WithID(alias.ID), err
}
