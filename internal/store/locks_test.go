package store

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/internal/session"
)

func TestAConditionalUnlockSparesALockThatHasChanged(t *testing.T) {
	t.Parallel()
	ctx, s := t.Context(), openShared(t)
	lock := func(reason string, duration time.Duration) *session.Lock {
		_, err := s.Lock(ctx, actor, "alice", reason, duration)
		require.NoError(t, err)
		held, err := s.GetLock(ctx, realm, "alice")
		require.NoError(t, err)
		return held
	}
	stale, current := lock("reset", time.Hour), lock("fraud", 0)

	require.ErrorIs(t, s.Unlock(ctx, actor, "alice", stale), session.ErrLockChanged)
	require.NoError(t, s.Unlock(ctx, actor, "alice", current))
	require.NoError(t, s.Unlock(ctx, actor, "alice", current), "a repeat")
	_, err := s.GetLock(ctx, realm, "alice")
	require.ErrorIs(t, err, session.ErrNotFound)
}
