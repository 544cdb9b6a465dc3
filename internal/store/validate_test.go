package store

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store/format"
)

func (s *Store) read(t *testing.T, id session.ID) (format.Record, string) {
	t.Helper()
	raw, _, err := s.get(t.Context(), s.Record(id))
	require.NoError(t, err)
	r, err := format.DecodeRecord(id, raw)
	require.NoError(t, err)
	return r, raw
}

// beginValidation does a validation's read, and returns its write.
func beginValidation(t *testing.T, s *Store, token session.Token) func() (*session.Session, error) {
	t.Helper()
	r, raw := s.read(t, token.ID())
	now := session.TimeOf(s.Conn().Client().Time(t.Context()).Val())
	return func() (touched *session.Session, err error) {
		for err = session.ErrUnavailable; errors.Is(err, session.ErrUnavailable) && t.Context().Err() == nil; { // a busy machine outlasts its patience
			touched, err = s.touch(t.Context(), actor, &reading{r, raw, format.HashOf(token), now}, true)
		}
		return touched, err
	}
}

func TestAValidationsWriteUndoesNothingThatCameAfterItsRead(t *testing.T) {
	t.Parallel()
	s, ctx := openShared(t), t.Context()
	loggedOut, rotated, patched := login(t, s, "alice").Token, login(t, s, "alice").Token, login(t, s, "alice").Token
	afterLogout, afterRotation, afterPatch := beginValidation(t, s, loggedOut), beginValidation(t, s, rotated), beginValidation(t, s, patched)

	logout(t, s, loggedOut)
	_, err := afterLogout()
	require.ErrorIs(t, err, session.ErrSessionNotFound)
	assert.Zero(t, s.Conn().Client().Exists(ctx, s.Record(loggedOut.ID())).Val())

	_, _, err = s.Rotate(ctx, actor, rotated, 0)
	require.NoError(t, err)
	_, err = afterRotation()
	require.ErrorIs(t, err, session.ErrSessionNotFound)

	_, err = s.PatchByID(ctx, actor, patched.ID(), Change{Attributes: attributes(t, `{"a": 1}`)})
	require.NoError(t, err)
	touched, err := afterPatch()
	require.NoError(t, err)
	assert.Equal(t, attributes(t, `{"a": 1}`), touched.Attributes)
}

func TestAValidationsWriteMovesTheExpiryOfRecordAndTimer(t *testing.T) {
	t.Parallel()
	s := openShared(t)
	created := login(t, s, "alice")
	var slid *session.Session
	require.Eventually(t, func() (later bool) {
		slid, _ = beginValidation(t, s, created.Token)()
		return slid.LastSeenAt > created.Session.LastSeenAt
	}, time.Minute, time.Millisecond)

	held, _ := s.read(t, slid.ID)
	assert.Equal(t, held.Session, *slid)
	expiry := func(key string) session.Time {
		return session.Time(s.Conn().Client().PExpireTime(t.Context(), key).Val().Milliseconds())
	}
	key := s.Record(slid.ID)
	assert.Equal(t, slid.ExpiresAt.Add(time.Hour), expiry(key))
	assert.Equal(t, slid.ExpiresAt-1, expiry(strings.Replace(key, "}:"+format.RecordKey, "}:"+format.TimerKey, 1)))
}

func TestAValidationsWriteDropsASpentSalt(t *testing.T) {
	t.Parallel()
	s := openShared(t)
	next, _, err := s.Rotate(t.Context(), actor, login(t, s, "alice").Token, time.Second)
	require.NoError(t, err)
	require.Eventually(t, func() bool {
		_, err := beginValidation(t, s, next)()
		held, _ := s.read(t, next.ID())
		return assert.NoError(t, err) && len(held.Secrets) == format.SaltAt
	}, time.Minute, 50*time.Millisecond)
}
