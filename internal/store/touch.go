package store

import (
	"context"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store/format"
	"github.com/sojourn-sessions/sojourn/internal/store/script"
)

// touchTimeout is how long a validation, which has its answer, waits for its write.
const touchTimeout = 300 * time.Millisecond

// indexKey names the index that must hold a session. It is empty if the session is anonymous.
func (s *Store) indexKey(r *reading) string {
	if r.UserID == "" {
		return ""
	}
	return s.OfUser(format.IndexKey, format.InRealm(r.Realm, r.UserID))
}

// touch confirms that a session that was just read may live on, and slides it if asked to. The
// usual cases have cheaper ways. Whatever those cannot settle is left to lua/touch.lua.
func (s *Store) touch(ctx context.Context, caller session.Caller, r *reading, slide bool) (*session.Session, error) {
	mode := "check"
	if slide {
		// A page sends its requests together. One of them slides the session, and the others need not.
		if _, taken := s.sliding.LoadOrStore(r.ID, nil); taken {
			return &r.Session, nil
		}
		defer s.sliding.Delete(r.ID)
		mode = "slide"
	}
	ctx, cancel := context.WithTimeout(ctx, touchTimeout)
	defer cancel()
	call := script.Call{Session: r.ID, Caller: caller, NoRetry: true}
	var settled bool
	var err error
	switch {
	case !slide:
		settled, err = s.isIndexed(ctx, r)
	case r.Flags&format.LogActivity == 0 && !r.HasSalt(): // no event to append, and no salt to drop
		settled, err = s.slideInPlace(ctx, call, r)
	}
	if settled || err != nil {
		return &r.Session, err
	}
	reply, err := s.scripts.Touch(ctx, call, script.TouchInputs{ID: r.ID, Hash: r.hash, Mode: mode, Seen: r.LastSeenAt})
	return decode(r.ID, reply.Record, err)
}

func (s *Store) isIndexed(ctx context.Context, r *reading) (bool, error) {
	key := s.indexKey(r)
	cmd := redis.NewStringCmd(ctx, "zrank", key, string(r.ID))
	if _, err := s.scripts.Conn.Read(ctx, key, cmd); err != nil {
		return false, session.Unavailable(err)
	}
	return cmd.Err() == nil, nil
}

// slideInPlace slides a session to the time of its reading. It reports false if the session has changed since.
func (s *Store) slideInPlace(ctx context.Context, call script.Call, r *reading) (bool, error) {
	slid, header := r.Record, r.raw[:format.HeaderBytes]
	slid.SetSeen(r.at)
	err := s.scripts.Slide(ctx, call, script.SlideInputs{
		ID: r.ID, IndexKey: s.indexKey(r), Header: header, Slid: format.EncodeNumbers(header, &slid),
		TimerUntil: slid.ExpiresAt - 1, RecordUntil: slid.ExpiresAt.Add(s.scripts.Linger),
	})
	if err != nil {
		return false, session.KeepUnavailable(err)
	}
	r.SetSeen(r.at)
	return true, nil
}
