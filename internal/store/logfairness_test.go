package store

import (
	"crypto/sha1"
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store/format"
	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
)

func TestABurstInAFullLogDropsOldEventsAndNotItsNeighbours(t *testing.T) {
	t.Parallel()
	ctx, config := t.Context(), testConfig()
	config.Partitions, config.LogBudget, config.LogRetention = 16, 2<<20, 24*time.Hour
	s := open(t, redistest.Shared(t, redistest.Standalone), config)
	clock := &steppedClock{}
	s.Conn().Client().AddHook(clock)
	logBytes := func() (bytes int64) {
		for _, state := range s.Log.ReadStates(ctx) {
			bytes += state.Bytes()
		}
		return bytes
	}
	large, neighbour := sizedLogin(t, 20_000), ""
	clock.seconds.Store(-3000)
	for i := 0; neighbour == "" || logBytes() < config.LogBudget-50_000; i++ {
		if large.UserID = "user" + strconv.Itoa(i); s.UserPartition(large.UserID) == s.UserPartition("alice") {
			neighbour = large.UserID
			continue
		}
		_, err := s.Create(ctx, actor, large)
		require.NoError(t, err)
	}
	clock.seconds.Store(-70)
	for range 10 {
		logout(t, s, login(t, s, neighbour).Token)
	}
	token := login(t, s, "alice").Token
	for range 10 {
		_, err := s.Patch(ctx, actor, token, Change{Attributes: large.Attributes})
		require.NoError(t, err)
	}
	clock.seconds.Store(0)

	require.NoError(t, s.Log.Trim(ctx))

	assert.LessOrEqual(t, logBytes(), config.LogBudget)
	assert.Greater(t, logBytes(), config.LogBudget*3/4)
	events, err := oldestEvents(ctx, s.Log, neighbour, 100)
	require.NoError(t, err)
	assert.Len(t, events, 20)
}

func TestAUserWhoseSessionFloodsCanLogInElsewhere(t *testing.T) {
	t.Parallel()
	ctx, s := t.Context(), open(t, redistest.Shared(t, redistest.Standalone), onePartition())
	token, large := login(t, s, "alice").Token, sizedLogin(t, 65_000)
	untilRefused := func(write func() error) {
		for range 1000 {
			if err := write(); err != nil {
				require.ErrorIs(t, err, session.ErrRateLimited)
				return
			}
		}
		require.FailNow(t, "no write was refused")
	}

	for range 5 {
		untilRefused(func() error {
			_, err := s.Patch(ctx, actor, token, Change{Attributes: large.Attributes})
			return err
		})
		login(t, s, "alice")
	}

	large.UserID = "alice"
	untilRefused(func() error {
		_, err := s.Create(ctx, actor, large)
		return err
	})
}

// A bucket holds whole milliseconds, and under a large budget a small event is worth a fraction of one.
func TestSmallEventsCountForTheirSizeUnderALargeBudget(t *testing.T) {
	t.Parallel()
	ctx, server, config := t.Context(), redistest.Shared(t, redistest.Standalone), onePartition()
	const allowance, events = 16 << 30, 200
	s := open(t, server, config)
	s.scripts.Allowance.Store(allowance)
	token := login(t, s, "alice").Token
	later := s.Log.ReadStates(ctx)[0].Now + session.Time(format.WriterWindow.Milliseconds()*3/4)
	bucket := s.In(0, fmt.Sprintf("%sw%x", format.WriterKey, sha1.Sum([]byte("alice"))))
	require.NoError(t, server.Client.HSet(ctx, s.In(0, format.StateKey), format.StateBusyUntil, int64(later)).Err())
	require.NoError(t, server.Client.Do(ctx, "set", bucket, "", "pxat", int64(later)).Err())

	for range events {
		_, err := s.Patch(ctx, actor, token, Change{Attributes: sizedLogin(t, 100).Attributes})
		require.NoError(t, err)
	}

	assert.Len(t, server.Client.Keys(ctx, s.In(0, format.WriterKey+"*")).Val(), 1)
	added := server.Client.PExpireTime(ctx, bucket).Val().Milliseconds() - int64(later)
	assert.Less(t, added, int64(events/10), "each is worth about a hundredth of a millisecond")
}

func TestAWebhookThatChangesItsRealmStillCountsItsBacklogAndLoss(t *testing.T) {
	t.Parallel()
	ctx, s := t.Context(), open(t, redistest.Shared(t, redistest.Standalone), onePartition())
	staff := session.Caller{Name: "desk", Realm: "staff"}
	write := func(caller session.Caller, n int) {
		for range n {
			_, err := s.Create(ctx, caller, sizedLogin(t, 1))
			require.NoError(t, err)
		}
	}
	write(actor, 5)
	_, err := s.Log.Subscribe(ctx, "", "webhook:audit", nil, "now")
	require.NoError(t, err)
	write(staff, 3)

	sub, err := s.Log.Subscribe(ctx, staff.Realm, "webhook:audit", nil, "now")
	require.NoError(t, err)

	backlog, _ := sub.Total(s.Log.ReadProgress(ctx, sub))
	assert.EqualValues(t, 3, backlog)
	login(t, shifted(t, s, 2*time.Hour), "alice") // its append drops what is past the retention
	delivery, err := s.Log.Pull(ctx, sub, s.Log.ReadProgress(ctx, sub), 10)
	require.NoError(t, err)
	require.Len(t, delivery.Batches, 1)
	assert.EqualValues(t, 3, delivery.Batches[0].Lost)
}
