package store

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store/format"
	"github.com/sojourn-sessions/sojourn/internal/store/upkeep"
)

func TestKeysHoldNoBracesOfAUserButThoseOfFormat1StillCount(t *testing.T) {
	t.Parallel()
	s, ctx := openShared(t), t.Context()
	client, user := s.Conn().Client(), "{7}a}{"
	token := login(t, s, user).Token
	lock(t, s, user+"x")
	for _, key := range client.Keys(ctx, s.Prefix+":*").Val() {
		assert.Regexp(t, `^[^{}]*\{\w+\}[^{}]*$`, key)
	}
	assert.True(t, isLocked(t, s, user+"x"))
	noFault := func(kind string) { t.Errorf("the scan found a fault: %s", kind) }
	consume(t, s)
	require.NoError(t, s.Upkeep.Repair(ctx, upkeep.Scan{}, true, noFault))

	for kind, name := range map[string]string{format.IndexKey: user, format.LockKey: user + "x"} {
		require.NoError(t, client.Rename(ctx, s.OfUser(kind, name), s.In(s.UserPartition(name), kind+name)).Err())
	}
	require.NoError(t, s.Upkeep.Repair(ctx, upkeep.Scan{}, true, noFault))
	assert.True(t, isLive(t, s, token))
	assert.True(t, isLocked(t, s, user+"x"))
	_, err := s.Create(ctx, actor, Login{UserID: user + "x", Policy: session.DefaultPolicy("default")})
	require.ErrorIs(t, err, session.ErrUserLocked)
	require.NoError(t, s.Unlock(ctx, actor, user+"x", nil))
	assert.False(t, isLocked(t, s, user+"x"))
	login(t, s, user)
	revoked, err := s.RevokeUser(ctx, actor, user, "")
	require.NoError(t, err)
	assert.Equal(t, 2, revoked)
}
