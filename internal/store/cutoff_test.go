package store

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store/format"
	"github.com/sojourn-sessions/sojourn/internal/store/script"
	"github.com/sojourn-sessions/sojourn/internal/store/upkeep"
	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
)

func revokeEveryone(t *testing.T, s *Store, caller session.Caller) {
	t.Helper()
	_, err := s.Upkeep.RevokeEveryone(t.Context(), caller, upkeep.Scan{})
	require.NoError(t, err)
}

func TestACutoffEndsEveryUseOfASessionBeforeAnyScan(t *testing.T) {
	t.Parallel()
	s, ctx := openShared(t), t.Context()
	single := session.DefaultPolicy("single")
	single.MaxSessionsPerUser, single.OnLimit = 1, session.Reject
	old, err := s.Create(ctx, actor, Login{UserID: "alice", Policy: single, Attributes: attributes(t, `{"role": "admin"}`)})
	require.NoError(t, err)
	staff := session.Caller{Name: "office", Realm: "staff"}
	clerk, err := s.Create(ctx, staff, Login{UserID: "alice", Policy: single})
	require.NoError(t, err)

	for p := range s.Partitions() {
		require.NoError(t, s.scripts.CutOff(ctx, script.Call{Partition: p}, script.CutOffInputs{Scope: realm}))
	}

	for name, use := range map[string]func() error{
		"validate": func() error { _, err := s.Validate(ctx, actor, old.Token, true); return err },
		"get":      func() error { _, err := s.Get(ctx, actor, old.Session.ID); return err },
		"refresh":  func() error { _, err := s.Refresh(ctx, actor, old.Token); return err },
		"patch":    func() error { _, err := s.Patch(ctx, actor, old.Token, Change{}); return err },
		"rotate":   func() error { _, _, err := s.Rotate(ctx, actor, old.Token, 0); return err },
		"renew": func() error {
			_, err := s.Renew(ctx, actor, old.Token, Renewal{Change: Change{IdempotencyKey: "once"}})
			return err
		},
	} {
		require.ErrorIs(t, use(), session.ErrSessionNotFound, name)
	}
	listed, _, err := s.List(ctx, realm, "alice", "", 10, func(*session.Session) int { return 1 })
	require.NoError(t, err)
	assert.Empty(t, listed)
	next, err := s.Create(ctx, actor, Login{UserID: "alice", Policy: single, Replaces: &old.Token})
	require.NoError(t, err, "it no longer counts towards the limit")
	assert.Empty(t, next.Session.Attributes)
	assert.True(t, isLive(t, s, next.Token))
	_, err = s.Validate(ctx, staff, clerk.Token, false)
	require.NoError(t, err, "another realm's")

	events, err := oldestEvents(ctx, s.Log, "alice", 10)
	require.NoError(t, err)
	require.Len(t, events, 3)
	assert.Equal(t, []string{session.Revoked, "admin", session.RevokeActor}, []string{events[1].Type, events[1].Reason, events[1].Actor})
}

func TestACutoffRefusesAnAuthenticationOfUnknownAgeForThirtyDays(t *testing.T) {
	t.Parallel()
	const day, unknown = 24 * time.Hour, session.Time(1)
	now := session.TimeOf(time.Now())
	for _, c := range []struct {
		cutoff, authenticated session.Time
		want                  error
	}{
		{now.Add(-29 * day), unknown, session.ErrSessionEnded},
		{now.Add(-31 * day), unknown, nil},
		{now.Add(-31 * day), now.Add(-32 * day), session.ErrSessionEnded},
	} {
		s := openShared(t)
		state := s.In(s.UserPartition(format.InRealm(realm, "alice")), format.StateKey)
		require.NoError(t, s.Conn().Client().HSet(t.Context(), state, format.StateCutoffs, fmt.Sprintf("%s=%d ", realm, c.cutoff)).Err())
		origin := session.Origin{Authentication: session.Authentication{AuthenticatedAt: c.authenticated}}
		later := open(t, redistest.Shared(t, redistest.Standalone), s.Config())
		_, err := later.Create(t.Context(), actor, Login{UserID: "alice", Policy: session.BuiltInPolicy(), Origin: origin})
		require.ErrorIs(t, err, c.want, c)
	}
}

func TestAProcessWithoutASubscriptionKnowsOfACutoffWhenTheCommandEnds(t *testing.T) {
	t.Parallel()
	command := openShared(t)
	service := open(t, redistest.Shared(t, redistest.Standalone), command.Config())
	token := login(t, service, "alice").Token
	key, client := service.Record(token.ID()), service.Conn().Client()
	record := client.Get(t.Context(), key).Val()

	revokeEveryone(t, command, actor)

	require.NoError(t, client.Set(t.Context(), key, record, 0).Err(), "as if the scan had missed it")
	assert.False(t, isLive(t, service, token))
}
