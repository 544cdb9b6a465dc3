package store

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store/script"
	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
)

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

	_, err = s.touch(t.Context(), actor, &reading{Record: record, raw: raw, at: record.ExpiresAt - 1}, true)

	require.ErrorIs(t, err, session.ErrSessionNotFound)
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
