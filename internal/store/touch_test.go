package store

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store/format"
	"github.com/sojourn-sessions/sojourn/internal/store/script"
	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
)

// slide.lua is the quick twin of touch.lua.
func TestBothWaysOfSlidingStoreTheSameBytes(t *testing.T) {
	t.Parallel()
	server := redistest.Shared(t, redistest.Standalone)
	ctx, s := t.Context(), open(t, server, testConfig())
	earlier, client := shiftedOn(t, server, s.Config(), -time.Minute), server.Client
	rapid.Check(t, func(rt *rapid.T) {
		login := Login{UserID: rapid.SampledFrom([]string{"", "alice"}).Draw(rt, "user"), Policy: session.DefaultPolicy("default")}
		login.Policy.IdleTimeoutSeconds, login.Policy.AbsoluteTimeoutSeconds = rapid.IntRange(200, 999).Draw(rt, "idle"), rapid.IntRange(200, 999).Draw(rt, "absolute")
		login.Client.UserAgent = string(rapid.SliceOfN(rapid.Byte(), 0, 300).Draw(rt, "agent"))
		created, err := earlier.Create(ctx, actor, login)
		require.NoError(rt, err)
		id := created.Token.ID()
		key, timer := s.Record(id), s.In(s.SessionPartition(id), format.TimerKey+string(id))
		stored := func() []any {
			return []any{client.Get(ctx, key).Val(), client.PExpireTime(ctx, key).Val(), client.PExpireTime(ctx, timer).Val()}
		}
		record, raw := s.read(t, id)

		reply, err := s.scripts.Touch(ctx, script.Call{Session: id, Caller: actor}, script.TouchInputs{ID: id, Mode: "slide", Seen: record.LastSeenAt})
		touched, err := decode(id, reply.Record, err)
		require.NoError(rt, err)
		want := stored()
		require.NoError(rt, client.Set(ctx, key, raw, time.Hour).Err())
		require.NoError(rt, client.Set(ctx, timer, "0", time.Hour).Err())
		read := &reading{Record: record, raw: raw, at: touched.LastSeenAt}
		slid, err := s.slideInPlace(ctx, script.Call{Session: id, Caller: actor}, read)

		require.NoError(rt, err)
		assert.True(rt, slid)
		assert.Equal(rt, want, stored())
		assert.Equal(rt, *touched, read.Session)
	})
}

func TestASlideThatComesAfterTheDeadlineRevivesNothing(t *testing.T) {
	t.Parallel()
	s, policy := openShared(t), session.DefaultPolicy("default")
	policy.IdleTimeoutSeconds = 1
	created, err := s.Create(t.Context(), actor, Login{UserID: "alice", Policy: policy})
	require.NoError(t, err)
	record, raw := s.read(t, created.Token.ID())
	require.Eventually(t, func() bool {
		_, err := s.Get(t.Context(), actor, record.ID)
		return err != nil
	}, time.Minute, time.Millisecond)

	slid, err := s.slideInPlace(t.Context(), script.Call{Session: record.ID}, &reading{Record: record, raw: raw, at: record.ExpiresAt - 1})

	require.NoError(t, err)
	assert.False(t, slid)
	_, unchanged := s.read(t, record.ID)
	assert.Equal(t, raw, unchanged)
}

func TestValidationsThatFindASlideDueRunFewScripts(t *testing.T) {
	t.Parallel()
	ctx, server := t.Context(), redistest.Start(t, redistest.Options{})
	s := open(t, server, testConfig())
	token := login(t, shiftedOn(t, server, s.Config(), -2*time.Minute), "alice").Token
	validate := func(slide bool) func() {
		return func() {
			require.NoError(t, script.Each(50, func(int) error {
				_, err := s.Validate(ctx, actor, token, slide)
				return err
			}))
		}
	}

	assert.Zero(t, commands(t, server, validate(false))["evalsha"], "polling")
	assert.Less(t, commands(t, server, validate(true))["evalsha"], 10, "a page's parallel requests")
}
