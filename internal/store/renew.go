package store

import (
	"context"
	"errors"

	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store/format"
	"github.com/sojourn-sessions/sojourn/internal/store/script"
)

// Renewal is what changes beside a session's id and token. Its IdempotencyKey is required.
type Renewal struct {
	Change
	DropAttributes bool
	MaxSecondsLeft int                    // unless zero, it brings the absolute deadline forward to this long from now
	Authentication session.Authentication // the parts that are set take the place of the session's
}

// Renew gives a live session a new id and token. Of parallel renewals one wins, and the others get ErrReplaced.
func (s *Store) Renew(ctx context.Context, caller session.Caller, token session.Token, renewal Renewal) (Created, error) {
	token, err := s.resolve(ctx, caller.Realm, token)
	if err != nil {
		return Created{}, err
	}
	partition, salt := s.SessionPartition(token.ID()), script.Random(format.SaltBytes)
	next := session.DeriveToken(session.NewID(partition, s.Partitions()), renewal.IdempotencyKey, salt)
	inputs := script.RenewInputs{
		ID: token.ID(), Hash: format.HashOf(token), NewID: next.ID(), NewHash: format.HashOf(next),
		Marker: format.LoginKey + format.Digest(format.InRealm(caller.Realm, format.HashOf(token)+renewal.IdempotencyKey)), Salt: salt,
		Patch: string(renewal.Attributes), Drop: renewal.DropAttributes, MaxLeft: renewal.MaxSecondsLeft,
		Private: renewal.Privacy.Private, FinalPrefix: renewal.Privacy.FinalPrefix,
	}
	if renewal.IdleTimeoutSeconds != 0 || !renewal.Authentication.IsZero() {
		// If the session is gone, the script still runs, since this may be a repeat.
		if err := s.planRenewal(ctx, caller, renewal, &inputs); err != nil && !errors.Is(err, session.ErrSessionNotFound) {
			return Created{}, err
		}
	}
	reply, err := s.scripts.Renew(ctx, script.Call{Partition: partition, Caller: caller, Durable: true}, inputs)
	if err != nil {
		return Created{}, s.explainMiss(ctx, caller.Realm, token, err)
	}
	if reply.FirstID != "" {
		next = session.DeriveToken(reply.FirstID, renewal.IdempotencyKey, reply.Salt)
	}
	return grant(next, reply.Record)
}

// planRenewal fills in the inputs that depend on the session as it is.
func (s *Store) planRenewal(ctx context.Context, caller session.Caller, renewal Renewal, inputs *script.RenewInputs) error {
	found, err := s.find(ctx, caller, inputs.ID, inputs.Hash, false)
	if err != nil {
		return err
	}
	if inputs.Idle, err = s.idleTimeoutFor(ctx, found, renewal.Change); err != nil || renewal.Authentication.IsZero() {
		return err
	}
	clock, err := s.scripts.Clock(ctx, script.Call{Session: found.ID})
	if err != nil {
		return err
	} else if renewal.Authentication.AuthenticatedAt > clock.Now.Add(format.ClockSkew) {
		return session.ErrAuthenticatedInFuture
	}
	found.Authentication = found.Updated(renewal.Authentication, clock.Now)
	inputs.Fields = format.EncodeFields(found.Origin)
	return s.linkUpstream(ctx, caller.Realm, found.UserID, renewal.Authentication.Upstream, found.AbsoluteExpiresAt.Sub(clock.Now))
}
