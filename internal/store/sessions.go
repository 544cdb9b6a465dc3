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

// byToken does something to the session of a token, be that Sojourn's own or an imported one.
func (s *Store) byToken(ctx context.Context, caller session.Caller, token session.Token, do func(token session.Token) (*session.Session, error)) (*session.Session, error) {
	token, err := s.resolve(ctx, caller.Realm, token)
	if err != nil {
		return nil, err
	}
	found, err := do(token)
	if err != nil {
		return nil, s.explainMiss(ctx, caller.Realm, token, err)
	}
	return found, nil
}

// Refresh slides a session's idle deadline now, with an event.
func (s *Store) Refresh(ctx context.Context, caller session.Caller, token session.Token) (*session.Session, error) {
	return s.byToken(ctx, caller, token, func(token session.Token) (*session.Session, error) {
		reply, err := s.scripts.Touch(ctx, script.Call{Session: token.ID(), Caller: caller},
			script.TouchInputs{ID: token.ID(), Hash: format.HashOf(token), Mode: "refresh"})
		refreshed, err := decode(token.ID(), reply.Record, err)
		if err != nil {
			return nil, err
		}
		return s.present(ctx, caller, refreshed, token)
	})
}

// Rotate gives a session a new token. For the grace time the old one still works, and rotating
// it again returns the same new one.
func (s *Store) Rotate(ctx context.Context, caller session.Caller, token session.Token, grace time.Duration) (next session.Token, rotated *session.Session, err error) {
	rotated, err = s.byToken(ctx, caller, token, func(token session.Token) (*session.Session, error) {
		id, salt := token.ID(), script.Random(format.SaltBytes)
		reply, err := s.scripts.Rotate(ctx, script.Call{Session: id, Caller: caller, Durable: true},
			script.RotateInputs{ID: id, Hash: format.HashOf(token), NextHash: format.HashOf(token.Next(salt)), Salt: salt, Grace: grace})
		if err != nil {
			return nil, err
		}
		granted, err := grant(token.Next(reply.Salt), reply.Record)
		if err != nil {
			return nil, err
		}
		next = granted.Token
		return s.present(ctx, caller, granted.Session, next)
	})
	return next, rotated, err
}

// Logout ends the session of a token, or of its previous one however old, and follows a renewal.
// It reports whether there was one. An ended session is no error.
func (s *Store) Logout(ctx context.Context, caller session.Caller, token session.Token) (ended bool, err error) {
	if token, err = s.resolve(ctx, caller.Realm, token); err == nil {
		err = s.revoke(ctx, caller, script.RevokeInputs{ID: token.ID(), Reason: "logout", Hash: format.HashOf(token)})
	}
	return err == nil, session.KeepUnavailable(err)
}

// LogoutAtLogin is Logout for a cookie that a login leaves behind, which is usually dead. So it waits for replicas
// only if it has ended a session. It spares a session of the user keptUserID, unless that is empty.
func (s *Store) LogoutAtLogin(ctx context.Context, caller session.Caller, token session.Token, keptUserID string) error {
	token, err := s.resolve(ctx, caller.Realm, token)
	if err != nil {
		return session.KeepUnavailable(err)
	}
	inputs := script.RevokeInputs{ID: token.ID(), Reason: "logout", Hash: format.HashOf(token)}
	if keptUserID != "" {
		inputs.NotOwner = format.InRealm(caller.Realm, keptUserID)
	}
	ended, err := s.runRevoke(ctx, script.Call{Caller: caller}, inputs)
	if err == nil {
		err = s.awaitReplicas(ctx, caller, ended)
	}
	return session.KeepUnavailable(err)
}

// awaitReplicas is for a script that turned out to end a session, and so did not wait itself. WAIT confirms only this
// node's writes, so the call that waits also checks that the session is gone here, in case a failover came between.
func (s *Store) awaitReplicas(ctx context.Context, caller session.Caller, ended session.ID) error {
	if !s.scripts.Conn.WaitsForReplicas(ctx, s.Record(ended), s.scripts.WaitReplicas) {
		return nil
	}
	_, err := s.scripts.Touch(ctx, script.Call{Session: ended, Caller: caller, Durable: true}, script.TouchInputs{ID: ended, Mode: "check"})
	if errors.Is(err, session.ErrSessionNotFound) {
		return nil
	}
	return cmp.Or(err, session.Unavailable(errors.New("a failover undid the ending")))
}

// Revoke ends a session by id. An ended session is no error.
func (s *Store) Revoke(ctx context.Context, caller session.Caller, id session.ID) error {
	return session.KeepUnavailable(s.revokeDevice(ctx, caller, script.RevokeInputs{ID: id, Reason: "admin"}))
}

// RevokeRefused is Revoke for a session that its identity provider has refused to continue.
func (s *Store) RevokeRefused(ctx context.Context, caller session.Caller, id session.ID) error {
	return session.KeepUnavailable(s.revoke(ctx, caller, script.RevokeInputs{ID: id, Reason: "upstream"}))
}

// Displace is Revoke for an application that limits a user's sessions itself. The token then gives ErrDisplaced.
func (s *Store) Displace(ctx context.Context, caller session.Caller, id session.ID) error {
	return session.KeepUnavailable(s.revoke(ctx, caller, script.RevokeInputs{ID: id, Reason: "limit", Displaced: true}))
}

// RevokeOwned ends a session by id, or returns ErrSessionNotFound unless it is live and the user's.
func (s *Store) RevokeOwned(ctx context.Context, caller session.Caller, userID string, id session.ID) error {
	return s.revokeDevice(ctx, caller, script.RevokeInputs{ID: id, Reason: "admin", Owner: format.InRealm(caller.Realm, userID)})
}

// revokeDevice first bars the authentication of a gateway's session, or else the provider would sign that browser
// straight back in. The session is ended even if that fails, and the caller hears of the failure.
func (s *Store) revokeDevice(ctx context.Context, caller session.Caller, inputs script.RevokeInputs) error {
	r, err := s.readLive(ctx, caller, inputs.ID, "")
	if err != nil || r.Application != session.GatewayActor || inputs.Owner != "" && inputs.Owner != format.InRealm(r.Realm, r.UserID) {
		return s.revoke(ctx, caller, inputs)
	}
	err = s.BarDevice(ctx, caller, &r.Session, r.at)
	return cmp.Or(err, s.revoke(ctx, caller, inputs))
}

func (s *Store) revoke(ctx context.Context, caller session.Caller, inputs script.RevokeInputs) error {
	_, err := s.runRevoke(ctx, script.Call{Caller: caller, Durable: true}, inputs)
	return err
}

// runRevoke runs lua/revoke.lua, and again for each user that the browser has just become. It returns the last id that it tried.
func (s *Store) runRevoke(ctx context.Context, call script.Call, inputs script.RevokeInputs) (session.ID, error) {
	for {
		call.Session = inputs.ID
		reply, err := s.scripts.Revoke(ctx, call, inputs)
		if err != nil || reply.SwitchedTo == "" {
			return inputs.ID, err
		}
		inputs.ID, inputs.Hash, inputs.Follows = reply.SwitchedTo, "", true
	}
}
