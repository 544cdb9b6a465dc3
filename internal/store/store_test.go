package store

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store/format"
	"github.com/sojourn-sessions/sojourn/internal/store/upkeep"
	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
)

func TestEveryChangeOfAUserIsAnEventInOrder(t *testing.T) {
	t.Parallel()
	redistest.Each(t, func(t *testing.T, server *redistest.Server) {
		ctx, s := t.Context(), open(t, server, testConfig())
		sub, err := s.Log.Subscribe(ctx, realm, "audit", nil, "now")
		require.NoError(t, err)

		first, second := login(t, s, "alice"), login(t, s, "alice")
		_, err = s.Patch(ctx, actor, first.Token, Change{Attributes: attributes(t, `{"cart":[]}`), Versions: []int64{1}})
		require.NoError(t, err)
		token, rotated, err := s.Rotate(ctx, actor, first.Token, 0)
		require.NoError(t, err)
		_, err = s.Validate(ctx, actor, first.Token, true)
		require.ErrorIs(t, err, session.ErrSessionNotFound)
		valid, err := s.Validate(ctx, actor, token, true)
		require.NoError(t, err)
		assert.Equal(t, rotated, valid)

		page, cursor, err := s.List(ctx, realm, "alice", "", 1, weightless)
		require.NoError(t, err)
		assert.Equal(t, []*session.Session{second.Session}, page)
		page, cursor, err = s.List(ctx, realm, "alice", cursor, 1, weightless)
		require.NoError(t, err)
		assert.Equal(t, []*session.Session{rotated}, page)
		assert.Empty(t, cursor)

		_, err = s.Refresh(ctx, actor, token)
		require.NoError(t, err)
		logout(t, s, token)
		revoked, err := s.Lock(ctx, actor, "alice", "fraud", 0)
		require.NoError(t, err)
		assert.Equal(t, 1, revoked)
		require.NoError(t, s.Unlock(ctx, actor, "alice", nil))

		events := pullAll(t, s, sub)
		assert.Equal(t, []string{
			"session.created", "session.created", "session.updated", "session.rotated", "session.refreshed",
			"session.revoked logout", "session.revoked locked", "user.locked fraud", "user.unlocked fraud",
		}, story(events))
		assert.Empty(t, pullAll(t, s, sub))
		history, err := oldestEvents(ctx, s.Log, "alice", 100)
		require.NoError(t, err)
		assert.Equal(t, events, history)
	})
}

func TestTheSweepReapsWhatTheLogArmed(t *testing.T) {
	t.Parallel()
	redistest.Each(t, func(t *testing.T, server *redistest.Server) {
		ctx, s := t.Context(), open(t, server, testConfig())
		policy := session.DefaultPolicy("brief")
		policy.IdleTimeoutSeconds = 1
		created, err := s.Create(ctx, actor, Login{UserID: "alice", Policy: policy})
		require.NoError(t, err)
		consume(t, s)
		awaitSweep(t, s, "alice")

		history, err := oldestEvents(ctx, s.Log, "alice", 100)
		require.NoError(t, err)
		require.Equal(t, []string{"session.created", "session.expired idle"}, story(history))
		assert.Equal(t, created.Session, history[1].Session)
		assert.GreaterOrEqual(t, history[1].Time, created.Session.ExpiresAt)
		base := s.In(s.UserPartition("alice"), "")
		assert.Equal(t, []string{base + format.LogKey, base + format.StateKey}, server.Keys(t, base+"*"))
	})
}

func TestRepairNamesEachDamageAndMendsItOnlyOnRequest(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		command, key, fault string
		lives               bool
	}{
		"no index":          {"del", "index", upkeep.FaultUnindexed, false},
		"no record":         {"del", "record", upkeep.FaultDeadEntry, false},
		"no schedule":       {"del", "schedule", upkeep.FaultUnarmed, true},
		"no state":          {"del", "state", upkeep.FaultNoState, true},
		"no timer":          {"del", "timer", upkeep.FaultNoExpiry, true},
		"an eternal index":  {"persist", "index", upkeep.FaultNoExpiry, true},
		"an eternal record": {"persist", "record", upkeep.FaultNoExpiry, true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ctx, s := t.Context(), openShared(t)
			token := login(t, s, "alice").Token
			consume(t, s)
			require.Empty(t, faults(t, s, false))

			base, id := s.In(s.UserPartition("alice"), ""), string(token.ID())
			key := map[string]string{"index": format.IndexKey + "alice", "record": format.RecordKey + id, "timer": format.TimerKey + id, "schedule": format.ScheduleKey, "state": format.StateKey}[c.key]
			require.Equal(t, int64(1), s.Conn().Client().Do(ctx, c.command, base+key).Val())

			assert.Equal(t, map[string]int{c.fault: 1}, faults(t, s, false))
			assert.Equal(t, map[string]int{c.fault: 1}, faults(t, s, true))
			assert.Empty(t, faults(t, s, false))
			_, err := s.Validate(ctx, actor, token, false)
			assert.Equal(t, c.lives, err == nil, "validation said %v", err)
		})
	}
}

func TestALogoutThatWasLostWithTheLogAndTheStateGetsNoSecondEndEvent(t *testing.T) {
	t.Parallel()
	for name, resume := range map[string]func(*testing.T, *Store){
		"a scan comes first":  func(t *testing.T, s *Store) { require.Equal(t, 1, faults(t, s, true)[upkeep.FaultNoState]) },
		"a login comes first": func(t *testing.T, s *Store) { login(t, s, "alice") },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ctx, s := t.Context(), openShared(t)
			partition, first := s.UserPartition("alice"), login(t, s, "alice")
			for range 64 { // so that the first batch holds the creation and not the logout
				login(t, s, "alice")
			}
			logout(t, s, first.Token)
			_, err := s.Upkeep.Consume(ctx, &s.Log.ReadStates(ctx, partition)[0])
			require.NoError(t, err)
			require.Equal(t, "0", s.Log.ReadStates(ctx, partition)[0].Fields[format.StateDue], "the session is in doubt")
			require.NoError(t, s.Conn().Client().Del(ctx, s.In(partition, format.LogKey), s.In(partition, format.StateKey)).Err())

			resume(t, s)
			consume(t, s)
			swept, err := s.Upkeep.Sweep(ctx, partition)

			require.NoError(t, err)
			assert.Empty(t, swept.Delays)
		})
	}
}

func TestASessionNotifiedTwiceEndsOnce(t *testing.T) {
	t.Parallel()
	s, policy := openShared(t), session.DefaultPolicy("default")
	policy.IdleTimeoutSeconds = 1
	brief, err := s.Create(t.Context(), actor, Login{UserID: "alice", Policy: policy})
	require.NoError(t, err)
	ids := []session.ID{brief.Token.ID(), login(t, s, "alice").Token.ID(), brief.Token.ID()}
	require.Eventually(t, func() bool {
		reaped, err := s.Upkeep.Reap(t.Context(), s.UserPartition("alice"), ids)
		return assert.NoError(t, err) && len(reaped.Delays) > 0
	}, time.Minute, 50*time.Millisecond)

	events, err := oldestEvents(t.Context(), s.Log, "alice", 10)
	require.NoError(t, err)
	assert.Equal(t, []string{"session.created", "session.created", "session.expired idle"}, story(events))
}

func TestAnIndexLastsAsLongAsItsLongestSession(t *testing.T) {
	t.Parallel()
	s, policy := openShared(t), session.DefaultPolicy("default")
	key := s.In(s.UserPartition("alice"), format.IndexKey+"alice")
	var last session.Time
	for _, policy.AbsoluteTimeoutSeconds = range []int{2000, 9000, 3000} {
		created, err := s.Create(t.Context(), actor, Login{UserID: "alice", Policy: policy})
		require.NoError(t, err)
		last = max(last, created.Session.AbsoluteExpiresAt)
		assert.EqualValues(t, last.Add(time.Hour), s.Conn().Client().PExpireTime(t.Context(), key).Val().Milliseconds())
	}
}

func TestTheLogHoldsNoHashOfASecret(t *testing.T) {
	t.Parallel()
	s := openShared(t)
	first, second := login(t, s, "alice").Token, login(t, s, "alice").Token
	next, _, err := s.Rotate(t.Context(), actor, first, time.Minute)
	require.NoError(t, err)
	logout(t, s, second)
	_, err = s.RevokeUser(t.Context(), actor, "alice", "")
	require.NoError(t, err)

	entries := s.Conn().Client().XRange(t.Context(), s.In(s.UserPartition("alice"), format.LogKey), "-", "+").Val()
	require.Len(t, entries, 5)
	for _, token := range []session.Token{first, second, next} {
		assert.NotContains(t, fmt.Sprint(entries), format.HashOf(token))
	}
}

func TestAMetaThatIsEvictedAsSoonAsItIsRestoredStopsNoService(t *testing.T) {
	t.Parallel()
	ctx, server := t.Context(), redistest.Start(t, redistest.Options{Config: []string{"maxmemory-policy allkeys-random"}})
	s := open(t, server, testConfig())
	require.NoError(t, server.Client.ConfigSet(ctx, "maxmemory", "1").Err())

	err := s.Open(ctx)
	require.ErrorIs(t, err, session.ErrUnavailable)
	assert.False(t, IsFatal(err), err)
	assert.True(t, s.Opened())

	require.NoError(t, server.Client.ConfigSet(ctx, "maxmemory", "0").Err())
	require.NoError(t, s.Open(ctx))
}
