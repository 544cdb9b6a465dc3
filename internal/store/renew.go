package store

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store/format"
	"github.com/sojourn-sessions/sojourn/internal/store/script"
)

// Renewal is what changes beside a session's id and token. Its IdempotencyKey is required.
type Renewal struct {
	Change
	DropAttributes bool
	MaxSecondsLeft int                    // unless zero, it brings the absolute deadline forward to this long from now
	Label          string                 // unless empty, it takes the place of a user's session's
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
		Patch: string(renewal.Attributes), Drop: renewal.DropAttributes,
		Private: renewal.Privacy.Private, FinalPrefix: renewal.Privacy.FinalPrefix,
	}
	planned, lifetime, err := s.planRenewal(ctx, caller, renewal, &inputs)
	isVisitor := err == nil && planned.UserID == ""
	if errors.Is(err, session.ErrSessionNotFound) {
		planned = &session.Session{} // the script still runs, since this may be a repeat
	} else if err != nil {
		return Created{}, err
	}
	return s.whileLinked(ctx, planned, lifetime, func() (Created, error) {
		reply, err := s.scripts.Renew(ctx, script.Call{Partition: partition, Caller: caller, Durable: !isVisitor}, inputs)
		if err != nil {
			return Created{}, s.explainMiss(ctx, caller.Realm, token, err)
		}
		if reply.FirstID != "" {
			next = session.DeriveToken(reply.FirstID, renewal.IdempotencyKey, reply.Salt)
		}
		return grant(next, reply.Record)
	})
}

// planRenewal fills in the inputs that depend on the session as it is. It returns the session with its new id
// and origin, and how long that can last.
func (s *Store) planRenewal(ctx context.Context, caller session.Caller, renewal Renewal, inputs *script.RenewInputs) (*session.Session, time.Duration, error) {
	r, err := s.readLive(ctx, caller, inputs.ID, inputs.Hash)
	if err != nil {
		return nil, 0, err
	}
	granted, err := s.timeoutsFor(ctx, r, renewal.Change)
	if err != nil {
		return nil, 0, err
	}
	if renewal.MaxSecondsLeft != 0 {
		if renewal.LifetimeSeconds == 0 {
			granted.absolute = r.AbsoluteTimeoutSeconds()
		}
		granted.absolute = min(granted.absolute, r.absoluteEndingIn(renewal.MaxSecondsLeft))
	}
	r.ID = inputs.NewID
	inputs.Idle, inputs.Absolute = granted.idle, granted.absolute

	changesOrigin := !renewal.Authentication.IsZero() || renewal.Label != ""
	if changesOrigin && r.UserID != "" {
		if renewal.Authentication.AuthenticatedAt > r.at.Add(format.ClockSkew) {
			return nil, 0, session.ErrAuthenticatedInFuture
		}
		r.Authentication = r.Updated(renewal.Authentication, r.at)
		r.Label = cmp.Or(renewal.Label, r.Label)
		inputs.Fields, inputs.Linked = format.EncodeFields(r.Origin), r.IsLinked()
	}
	return &r.Session, granted.longestLeft(r), nil
}
