package store

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store/format"
	"github.com/sojourn-sessions/sojourn/internal/store/upkeep"
	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
	"github.com/sojourn-sessions/sojourn/lua"
)

// shiftedClock is a go-redis hook under which the real scripts read Redis's clock wrong by an offset.
type shiftedClock time.Duration

func (shiftedClock) DialHook(next redis.DialHook) redis.DialHook          { return next }
func (shiftedClock) ProcessHook(next redis.ProcessHook) redis.ProcessHook { return next }

func (offset shiftedClock) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	const reading = `redis.call("TIME")`
	shifted := fmt.Sprintf(`(function(t) return {t[1] + %d, t[2]} end)(%s)`, time.Duration(offset)/time.Second, reading)
	const deadline = ">= partition_deadline" // a process that saw that clock would set it by that clock too
	shift := strings.NewReplacer(reading, shifted, deadline, fmt.Sprintf("%s + %d", deadline, time.Duration(offset).Milliseconds()))
	return func(ctx context.Context, cmds []redis.Cmder) error {
		for _, cmd := range cmds {
			for _, script := range lua.All() {
				if args := cmd.Args(); args[0] == "evalsha" && args[1] == script.SHA {
					args[0], args[1] = "eval", shift.Replace(script.Source)
				}
			}
		}
		return next(ctx, cmds)
	}
}

// shifted opens the same store again, with a clock that is wrong by an offset.
func shifted(t *testing.T, s *Store, offset time.Duration) *Store {
	t.Helper()
	again := open(t, redistest.Shared(t, redistest.Standalone), s.Config())
	again.Conn().Client().AddHook(shiftedClock(offset))
	return again
}

func loginAt(t *testing.T, s *Store, offset time.Duration) session.Token {
	t.Helper()
	return login(t, shifted(t, s, offset), "alice").Token
}

func TestRevokeEveryoneEndsWhatWasCreatedBeforeTheClockWasSetBack(t *testing.T) {
	t.Parallel()
	s := openShared(t)
	tokens := []session.Token{loginAt(t, s, 0), loginAt(t, s, time.Second), loginAt(t, s, 30*time.Second), loginAt(t, s, 24*time.Hour)}

	// The pause lets the clock pass the second session's time while the command runs.
	revoked, err := s.Upkeep.RevokeEveryone(t.Context(), actor, upkeep.Scan{Progress: func(keys int) { time.Sleep(time.Duration(min(keys, 1)) * 1100 * time.Millisecond) }})

	require.NoError(t, err)
	assert.EqualValues(t, len(tokens), revoked)
	for _, token := range tokens {
		_, err := s.Validate(t.Context(), actor, token, false)
		assert.ErrorIs(t, err, session.ErrSessionNotFound)
	}
}

func TestEventsBearTheTrueTimeAfterTheClockWasAhead(t *testing.T) {
	t.Parallel()
	s := openShared(t)
	loginAt(t, s, 24*time.Hour)
	created := login(t, s, "alice")

	events, err := oldestEvents(t.Context(), s.Log, "alice", 10)
	require.NoError(t, err)
	require.Len(t, events, 2)
	assert.Equal(t, created.Session.CreatedAt, events[1].Time)
}

func TestRetentionAndBudgetApplyAfterTheClockWasAhead(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		budget int64
		later  time.Duration
	}{"retention": {1 << 30, 2 * time.Hour}, "budget": {4, 2 * time.Minute}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			config := testConfig()
			config.LogBudget = c.budget
			s := open(t, redistest.Shared(t, redistest.Standalone), config)
			state := func() format.State { return s.Log.ReadStates(t.Context(), s.UserPartition("alice"))[0] }
			loginAt(t, s, 24*time.Hour)
			for range 40 {
				login(t, s, "alice")
			}
			before := state()
			require.EqualValues(t, 41, before.Events(), "nothing is old enough to go")

			loginAt(t, s, c.later)
			require.NoError(t, shifted(t, s, c.later).Log.Trim(t.Context()))

			after := state()
			assert.EqualValues(t, 1, after.Events())
		})
	}
}

func TestAQuietLogAgesOutAfterTheClockWasAhead(t *testing.T) {
	t.Parallel()
	config := testConfig()
	config.LogRetention = time.Second
	s := open(t, redistest.Shared(t, redistest.Standalone), config)
	loginAt(t, s, 24*time.Hour)

	require.Eventually(t, func() bool {
		state := s.Log.ReadStates(t.Context(), s.UserPartition("alice"))[0]
		return assert.NoError(t, s.Log.Trim(t.Context())) && state.Events() == 0
	}, time.Minute, 50*time.Millisecond)
}

func TestLeasesTakenWhileTheClockWasAheadDoNotLast(t *testing.T) {
	t.Parallel()
	ctx, s := t.Context(), openShared(t)
	sub, err := s.Log.Subscribe(ctx, realm, "audit", nil, "now")
	require.NoError(t, err)
	login(t, s, "alice")
	ahead := shifted(t, s, 24*time.Hour)
	leased, err := ahead.Log.Pull(ctx, sub, s.Log.ReadProgress(ctx, sub), 10)
	require.NoError(t, err)
	require.Len(t, leased.Batches, 1)
	_, err = ahead.Upkeep.Heartbeat(ctx, "dead", time.Minute)
	require.NoError(t, err)

	assert.Len(t, pullAll(t, s, sub), 1)
	running, err := s.Upkeep.Heartbeat(ctx, "alive", time.Minute)
	require.NoError(t, err)
	assert.Equal(t, []string{"alive"}, running)
}
