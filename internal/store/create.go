package store

import (
	"cmp"
	"context"
	"errors"

	"github.com/sojourn-sessions/sojourn/internal/redis/redisconn"
	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store/format"
	"github.com/sojourn-sessions/sojourn/internal/store/script"
)

// Login asks for a session.
type Login struct {
	UserID     string // empty for an anonymous session
	Policy     session.Policy
	Client     session.Client
	Attributes session.Attributes // a valid patch, on top of any that carry over
	Origin     session.Origin
	Privacy    session.Privacy

	Replaces        *session.Token
	RequireReplaced bool // make nothing unless Replaces is live
	DropAttributes  bool // carry none over from Replaces
	// IdempotencyKey, if set, makes the login safe to repeat for format.RepeatTime.
	IdempotencyKey string

	// Browser marks a login by the browser's protocol. lua/lib/clicks.lua explains its double clicks, which
	// Replaces identifies even if it is dead. With RequireReplaced it is a renewal, which a logout follows.
	Browser bool

	// restsOn, unless zero, is the time of an earlier authentication. A revocation of the user since then refuses the login.
	restsOn session.Time
	// continues says that it is a user's change of privilege, or begins or ends an impersonation.
	continues bool
}

// Created is a new session and the only copy of its token.
type Created struct {
	Token   session.Token
	Session *session.Session
	Carried bool
}

var errTokenRotated = session.Errorf(session.ErrSessionEnded, "the session of that Idempotency-Key has had its token rotated")

// Create makes a session, and ends the one that it replaces. A refused create changes nothing.
// A repeat of one with an idempotency key returns the same token, and finishes whatever was left.
func (s *Store) Create(ctx context.Context, caller session.Caller, login Login) (Created, error) {
	var old session.Token // with an empty id if there is none to replace
	if login.Replaces != nil {
		var err error
		if old, err = s.resolve(ctx, caller.Realm, *login.Replaces); session.KeepUnavailable(err) != nil {
			return Created{}, err
		}
	}
	login.restsOn = login.Origin.AuthenticatedAt
	if err := s.inheritOrigin(ctx, caller, &login, old); err != nil {
		return Created{}, err
	}
	partition := s.partitionFor(ctx, caller.Realm, login, old)
	created, err := s.createIn(ctx, partition, caller, login, old)
	isNewVisitor := login.UserID == "" && old.ID() == ""
	if isNewVisitor && redisconn.IsDialError(err) && ctx.Err() == nil {
		// Nothing was sent, and this may have been the first sign that the shard is down. A check tells.
		_ = s.scripts.Conn.Check(ctx, s.In(partition, format.LogKey))
		if other := s.partitionFor(ctx, caller.Realm, login, old); !s.isUp(ctx, partition) && s.isUp(ctx, other) {
			return s.createIn(ctx, other, caller, login, old)
		}
	}
	return created, err
}

func (s *Store) createIn(ctx context.Context, partition int, caller session.Caller, login Login, old session.Token) (Created, error) {
	id := session.NewID(partition, s.Partitions())
	token, salt := session.NewToken(id), ""
	if login.IdempotencyKey != "" {
		salt = script.Random(format.SaltBytes)
		token = session.DeriveToken(id, login.IdempotencyKey, salt)
	}
	created, err := s.whileLinked(ctx, login.planned(caller.Realm, id), login.Policy.AbsoluteTimeout(), func() (Created, error) {
		return s.create(ctx, caller, login, token, salt, old)
	})
	if errors.Is(err, session.ErrUnavailable) && login.IdempotencyKey == "" {
		go s.abandon(context.WithoutCancel(ctx), caller, id)
	}
	return created, err
}

// inheritOrigin gives a change of privilege the origin of the session that it replaces. It is no new
// authentication, and must not take the session out of reach of the provider's logout.
// A browser's change from one user to another begins or ends an impersonation.
func (s *Store) inheritOrigin(ctx context.Context, caller session.Caller, login *Login, old session.Token) error {
	if !login.RequireReplaced || old.ID() == "" {
		return nil
	}
	found, err := s.find(ctx, caller, old.ID(), format.HashOf(old), false)
	if err != nil {
		return session.KeepUnavailable(err) // the script tells an ended session from a repeat
	}
	authentication := found.Updated(login.Origin.Authentication, 0)
	isImpersonation := login.Browser && found.UserID != ""
	switch {
	case login.UserID == found.UserID:
		found.Label = cmp.Or(login.Origin.Label, found.Label)
		login.Origin, login.restsOn = found.Origin, 0
	case !isImpersonation:
		return nil
	case login.UserID == found.Impersonator:
		// The impersonator was last known to be logged in just before then. A revocation in that very millisecond came later.
		login.restsOn = found.CreatedAt - 1
	default:
		login.Origin.Impersonator, login.restsOn = cmp.Or(found.Impersonator, found.UserID), 0
	}
	login.Origin.Authentication, login.continues = authentication, true
	return nil
}

// partitionFor places an anonymous session where a repeat will look for it, or else beside the
// session that it replaces, so that one script can do both.
func (s *Store) partitionFor(ctx context.Context, realm string, login Login, old session.Token) int {
	switch {
	case login.UserID != "":
		return s.UserPartition(format.InRealm(realm, login.UserID))
	case old.ID() == "":
		return s.partitionForVisitor(ctx, cmp.Or(login.marker(realm), script.Random(8)))
	case login.IdempotencyKey != "":
		return s.UserPartition(login.marker(realm))
	}
	return s.SessionPartition(old.ID())
}

// partitionForVisitor returns the first partition that is up, in an order that the seed fixes. So a repeat
// finds the first attempt's session, unless a shard has gone down or come back in between.
func (s *Store) partitionForVisitor(ctx context.Context, seed string) int {
	const tries = 32
	for candidate := seed; len(candidate) < len(seed)+tries; candidate += "+" {
		if partition := s.UserPartition(candidate); s.isUp(ctx, partition) {
			return partition
		}
	}
	return s.UserPartition(seed)
}

func (s *Store) isUp(ctx context.Context, partition int) bool {
	return s.scripts.Conn.IsUp(ctx, s.In(partition, format.LogKey))
}

// planned returns as much of the session as its links need.
func (l *Login) planned(realm string, id session.ID) *session.Session {
	return &session.Session{ID: id, Realm: realm, UserID: l.UserID, Origin: l.Origin}
}

func (l *Login) marker(realm string) string {
	if l.IdempotencyKey == "" {
		return ""
	}
	return format.LoginKey + format.Digest(format.InRealm(realm, l.UserID)+"\x00"+l.IdempotencyKey)
}

// inputs returns what lua/create.lua needs of every login and import.
func (l *Login) inputs(realm string, token session.Token) script.CreateInputs {
	planned := l.planned(realm, token.ID())
	planned.Client, planned.Attributes, planned.Private = l.Client, l.Attributes.Settings(), l.Privacy.Private
	planned.FinalPrefixes = session.Distinct(l.Origin.FinalPrefixes, []string{l.Privacy.FinalPrefix})
	user, template := format.InRealm(realm, l.UserID), format.NewTemplate(planned, l.Policy, format.HashOf(token))
	inputs := script.CreateInputs{
		ID: token.ID(), User: user, Flags: template.Flags, Rest: template.Rest, Event: template.Event,
		MaxSessions: l.Policy.MaxSessionsPerUser, Rejects: l.Policy.OnLimit == session.Reject,
		Proven: l.Origin.AuthenticatedAt, RestsOn: l.restsOn, Renewal: l.Browser && l.RequireReplaced, Continues: l.continues,
	}
	if l.Browser && !l.RequireReplaced && l.Replaces != nil {
		inputs.Click = format.ClickKey + format.Digest(user+"\x00"+l.Policy.Name+"\x00"+format.HashOf(*l.Replaces))
	}
	return inputs
}

func (s *Store) create(ctx context.Context, caller session.Caller, login Login, token session.Token, salt string, old session.Token) (Created, error) {
	inputs := login.inputs(caller.Realm, token)
	inputs.Marker, inputs.Salt, inputs.RequireOld = login.marker(caller.Realm), salt, login.RequireReplaced
	var refusal error
	switch {
	case old.ID() == "":
	case s.SessionPartition(old.ID()) == s.SessionPartition(token.ID()):
		inputs.OldID, inputs.OldHash, inputs.Carry = old.ID(), format.HashOf(old), !login.DropAttributes
		inputs.Removed = string(login.Attributes.Removals())
	default:
		refusal = s.planReplacement(ctx, caller, login, old, &inputs)
		if errors.Is(refusal, session.ErrUnavailable) {
			return Created{}, refusal
		}
		inputs.RequireOld = false          // the script cannot see another partition
		inputs.ReplayOnly = refusal != nil // a refused login may be the repeat of one that succeeded
	}

	reply, err := s.runCreate(ctx, caller, inputs)
	if errors.Is(err, session.ErrSessionNotFound) && old.ID() != "" {
		err = s.explainMiss(ctx, caller.Realm, old, cmp.Or(refusal, err))
	}
	if err != nil {
		return Created{}, err
	}
	if reply.FirstID != "" {
		token, inputs.Unfinished = session.DeriveToken(reply.FirstID, login.IdempotencyKey, reply.Salt), reply.Unfinished
	}
	created, err := grant(token, reply.Record)
	created.Carried = reply.Carried
	if err == nil && inputs.Unfinished != "" {
		created, err = s.finishReplacement(ctx, caller, created, inputs.Marker, inputs.Unfinished)
	}
	if err == nil && inputs.Click != "" && old.ID() != "" && !login.DropAttributes && !created.Carried {
		return s.carryForSecondClick(ctx, caller, created, login)
	}
	return created, err
}

// grant pairs a record that a script replied with and the token that was derived for it.
func grant(token session.Token, raw string) (Created, error) {
	made, err := format.DecodeRecord(token.ID(), raw)
	if err != nil {
		return Created{}, err
	}
	for _, derived := range []session.Token{token, token.Long()} {
		if made.Match(format.HashOf(derived), made.LastSeenAt) == format.CurrentToken {
			return Created{Token: derived, Session: &made.Session}, nil
		}
	}
	return Created{}, errTokenRotated
}

// runCreate runs lua/create.lua, and waits for replicas if that ended a user's session.
func (s *Store) runCreate(ctx context.Context, caller session.Caller, inputs script.CreateInputs) (script.CreateReply, error) {
	if inputs.RestsOn != 0 {
		inputs.Kept = s.Catalog.NotBeforeTime()
	}
	reply, err := s.scripts.Create(ctx, script.Call{Partition: s.SessionPartition(inputs.ID), Caller: caller}, inputs)
	if reply.Ended != "" {
		err = s.awaitReplicas(ctx, caller, reply.Ended)
	}
	return reply, err
}

// abandon tries to end a session that may exist though nobody was given its token. If it fails
// too, the session idles out.
func (s *Store) abandon(ctx context.Context, caller session.Caller, id session.ID) {
	ctx, cancel := context.WithTimeout(ctx, redisconn.Timeout)
	defer cancel()
	_, _ = s.scripts.Revoke(ctx, script.Call{Session: id, Caller: caller}, script.RevokeInputs{ID: id, Reason: "admin"})
}
