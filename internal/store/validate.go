package store

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/sojourn-sessions/sojourn/internal/redis/redisconn"
	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store/format"
	"github.com/sojourn-sessions/sojourn/internal/store/script"
)

// Validate returns the live session that token opens. It is one read, plus one write in each
// touch interval; if that write cannot be made, the read's answer stands. An imported token, and a
// miss, each cost one more read. Every read ends within redisconn.Timeout, whatever ctx allows.
func (s *Store) Validate(ctx context.Context, caller session.Caller, token session.Token, slide bool) (*session.Session, error) {
	return s.byToken(ctx, caller, token, func(token session.Token) (*session.Session, error) {
		found, err := s.find(ctx, caller, token.ID(), format.HashOf(token), slide)
		if err != nil {
			return nil, err
		}
		return s.present(ctx, caller, found, token)
	})
}

// present notes that a token has come back, if it is that of a browser's new login. A spare session is valid
// only once that is written, because the policy's limit may end it.
func (s *Store) present(ctx context.Context, caller session.Caller, found *session.Session, token session.Token) (*session.Session, error) {
	if !found.Unpresented && !found.Spare {
		return found, nil
	}
	call := script.Call{Session: found.ID, Caller: caller, Durable: found.Spare, NoRetry: !found.Spare}
	inputs := script.PresentInputs{ID: found.ID, Hash: format.HashOf(token)}
	timeout := touchTimeout
	if found.Spare {
		timeout = redisconn.Timeout
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var reply script.PresentReply
	policy, err := s.policyOf(ctx, found)
	if err == nil {
		inputs.MaxSessions, inputs.Rejects = policy.MaxSessionsPerUser, policy.OnLimit == session.Reject
		reply, err = s.scripts.Present(ctx, call, inputs)
	}
	if errors.Is(err, session.ErrUnavailable) && !found.Spare {
		return found, nil
	}
	return decode(found.ID, reply.Record, err)
}

// Get returns a live session by id, and never slides it.
func (s *Store) Get(ctx context.Context, caller session.Caller, id session.ID) (*session.Session, error) {
	return s.find(ctx, caller, id, "", false)
}

// Follow returns the live session that has an id, or that had it until a renewal within format.RepeatTime.
func (s *Store) Follow(ctx context.Context, caller session.Caller, id session.ID, slide bool) (*session.Session, error) {
	for {
		found, err := s.find(ctx, caller, id, "", slide)
		if !errors.Is(err, session.ErrSessionNotFound) {
			return found, err
		}
		marker, _, failure := s.get(ctx, s.In(s.SessionPartition(id), format.SuccessorKey+string(id)))
		successor, renewed := session.ParseID(marker[:min(len(marker), session.IDLength)])
		if !renewed {
			return nil, cmp.Or(session.KeepUnavailable(failure), err)
		}
		id = successor
	}
}

// find is readLive, and touches the session if that is due.
func (s *Store) find(ctx context.Context, caller session.Caller, id session.ID, hash string, slide bool) (*session.Session, error) {
	r, err := s.readLive(ctx, caller, id, hash)
	if err != nil {
		return nil, err
	}
	isDue := r.at.Sub(r.LastSeenAt) >= session.TouchInterval(r.IdleTimeoutSeconds)
	if !isDue || !slide && r.UserID == "" {
		s.recent.add(r)
		return &r.Session, nil
	}
	touched, err := s.touch(ctx, caller, r, slide)
	if errors.Is(err, session.ErrUnavailable) {
		return &r.Session, nil
	}
	return touched, err
}

// reading is a live session as one read found it.
type reading struct {
	format.Record
	raw  string       // the record as it is stored
	hash string       // of the token that opened it, if any
	at   session.Time // Redis's clock
}

// readLive reads a session of the caller's realm by its token's hash, or by id alone if hash is empty.
func (s *Store) readLive(ctx context.Context, caller session.Caller, id session.ID, hash string) (*reading, error) {
	began := time.Now()
	stored, err := s.getIn(ctx, caller.Realm, s.SessionPartition(id), s.Record(id))
	if errors.Is(err, redis.Nil) {
		return nil, session.ErrSessionNotFound
	} else if err != nil {
		return nil, err
	}
	r := &reading{raw: stored.value, hash: hash, at: stored.at}
	if r.Record, err = format.DecodeRecord(id, r.raw); err != nil {
		return nil, err
	}
	if r.Realm != caller.Realm {
		return nil, session.ErrSessionNotFound
	}
	match := format.CurrentToken
	if hash != "" {
		match = r.Match(hash, r.at)
	}

	hasEnded := r.at >= r.ExpiresAt || r.CreatedAt <= stored.cutoff.At
	switch {
	case hasEnded, match == format.NoToken, match == format.StaleToken && r.Flags&format.RevokeOnReuse == 0:
		return nil, session.ErrSessionNotFound
	case match == format.StaleToken:
		ctx, cancel := context.WithDeadline(ctx, began.Add(redisconn.Timeout))
		defer cancel()
		// The script ends the session, because its policy forbids the reuse of a token.
		_, err := s.scripts.Touch(ctx, script.Call{Session: id, Caller: caller, Durable: true}, script.TouchInputs{ID: id, Hash: hash, Mode: "check"})
		return nil, cmp.Or(err, session.ErrSessionNotFound)
	}
	return r, nil
}

// storedValue is a key's value, with what a verdict on it needs.
type storedValue struct {
	value  string
	at     session.Time // Redis's clock
	cutoff format.Cutoff
}

// getIn is get for a key whose value is a verdict. It also returns the cutoff of a realm's sessions in the key's partition.
func (s *Store) getIn(ctx context.Context, realm string, partition int, key string) (storedValue, error) {
	// A partition that is not ready is read again after a check of its node. That takes two if one was under way.
	for checksLeft := 2; ; checksLeft-- {
		wasNotReady := s.Recovery.Ready(partition, false)
		raw, now, err := s.get(ctx, key)
		if errors.Is(err, session.ErrUnavailable) {
			return storedValue{}, err
		}
		cutoff, notReady := s.Recovery.Cutoff(partition, realm, false)
		if notReady = cmp.Or(wasNotReady, notReady); notReady == nil || checksLeft == 0 {
			return storedValue{raw, now, cutoff}, cmp.Or(session.Unavailable(notReady), err)
		}
		s.scripts.Conn.Recheck(ctx, key)
	}
}

// get reads a string and Redis's clock. It returns redis.Nil if the key is known to be missing.
func (s *Store) get(ctx context.Context, key string) (string, session.Time, error) {
	opened := s.Opened()
	if !s.Ready() {
		return "", 0, script.ErrNotOpen
	}
	cmd := redis.NewStringCmd(ctx, "get", key)
	switch now, err := s.scripts.Conn.Read(ctx, key, cmd); {
	case redis.HasErrorPrefix(err, "WRONGTYPE"):
		return "", 0, format.ErrUnreadable
	case err != nil:
		return "", 0, session.Unavailable(err)
	case cmd.Err() != nil && !opened: // with a wrong partition count, it would be missing too
		return "", 0, script.ErrNotOpen
	default:
		return cmd.Val(), session.TimeOf(now), cmd.Err()
	}
}
