package store

import (
	"context"
	"encoding/json"
	"flag"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/internal/redis/redisconn"
	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store/eventlog"
	"github.com/sojourn-sessions/sojourn/internal/store/format"
	"github.com/sojourn-sessions/sojourn/internal/store/upkeep"
	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
)

const realm = session.DefaultRealm

var actor = session.Caller{Name: "shop", Realm: realm}

// TestMain seeds the property tests. The command line is parsed afterwards, so -rapid.seed wins.
func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.nofailfile", "true")
	m.Run()
}

func testConfig() Config {
	return Config{KeyPrefix: redistest.Prefix(), Partitions: 4, Linger: time.Hour, LogRetention: time.Hour, LogBudget: 1 << 20, Recovers: true}
}

// unopened returns a store that has not spoken to Redis yet.
func unopened(t testing.TB, server *redistest.Server, config Config) *Store {
	t.Helper()
	conn, err := redisconn.New(redisconn.Options{URL: server.URL, SentinelMaster: server.SentinelMaster})
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	s, err := New(conn, config)
	require.NoError(t, err)
	return s
}

func open(t testing.TB, server *redistest.Server, config Config) *Store {
	t.Helper()
	s := unopened(t, server, config)
	require.NoError(t, s.Open(t.Context()))
	return s
}

// openShared returns an empty store on the shared standalone server.
func openShared(t testing.TB) *Store {
	t.Helper()
	return open(t, redistest.Shared(t, redistest.Standalone), testConfig())
}

func attributes(t require.TestingT, object string) (a session.Attributes) {
	require.NoError(t, json.Unmarshal([]byte(object), &a))
	return a
}

func login(t testing.TB, s *Store, user string) Created {
	t.Helper()
	created, err := s.Create(t.Context(), actor, Login{UserID: user, Policy: session.DefaultPolicy("default")})
	require.NoError(t, err)
	return created
}

func logout(t require.TestingT, s *Store, token session.Token) {
	_, err := s.Logout(context.Background(), actor, token)
	require.NoError(t, err)
}

// consume does the janitor's reading of every log.
func consume(t testing.TB, s *Store) {
	t.Helper()
	for partition := range s.Partitions() {
		for state := s.Log.ReadStates(t.Context(), partition)[0]; state.Unread() != 0; state = s.Log.ReadStates(t.Context(), partition)[0] {
			_, err := s.Upkeep.Consume(t.Context(), &state)
			require.NoError(t, err)
		}
	}
}

func faults(t testing.TB, s *Store, fix bool) map[string]int {
	t.Helper()
	found := map[string]int{}
	require.NoError(t, s.Upkeep.Repair(t.Context(), upkeep.Scan{}, fix, func(kind string) { found[kind]++ }))
	return found
}

// story tells the entries by type and reason.
func story(events []session.Event) (told []string) {
	for _, event := range events {
		if event.Reason != "" {
			event.Type += " " + event.Reason
		}
		told = append(told, event.Type)
	}
	return told
}

// pullAll pulls and acknowledges what a subscription has waiting.
func pullAll(t testing.TB, s *Store, sub *format.Subscription) (events []session.Event) {
	t.Helper()
	delivery, err := s.Log.Pull(t.Context(), sub, s.Log.ReadProgress(t.Context(), sub), 1000)
	require.NoError(t, err)
	for _, batch := range delivery.Batches {
		require.Zero(t, batch.Lost)
		for _, entry := range batch.Entries {
			events = append(events, entry.Event)
		}
	}
	require.NoError(t, s.Log.Ack(t.Context(), sub, delivery.AckToken()))
	return events
}

// awaitSweep sweeps a user's partition until that reaps one session.
func awaitSweep(t testing.TB, s *Store, user string) {
	t.Helper()
	require.Eventually(t, func() bool {
		swept, err := s.Upkeep.Sweep(t.Context(), s.UserPartition(user))
		return assert.NoError(t, err) && len(swept.Delays) == 1
	}, time.Minute, 50*time.Millisecond)
}

// weightless lets only the count end a page of sessions.
func weightless(*session.Session) int { return 0 }

func oldestEvents(ctx context.Context, log *eventlog.Log, user string, limit int) ([]session.Event, error) {
	history, err := log.History(ctx, eventlog.HistoryQuery{Realm: realm, UserID: user, Limit: limit})
	return history.Events, err
}
