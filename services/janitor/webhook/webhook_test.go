package webhook

import (
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/internal/redis/redisconn"
	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store"
	"github.com/sojourn-sessions/sojourn/internal/store/format"
	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
)

func TestRetryAfterIsSecondsOrADate(t *testing.T) {
	t.Parallel()
	now := time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	for value, want := range map[string]time.Duration{
		"20": 20 * time.Second, "1.5": 1500 * time.Millisecond, "99999999999999999999": time.Hour,
		"": 0, "0": 0, "-5": 0, "soon": 0, "NaN": 0,
		"Tue, 01 Jan 2030 12:01:00 GMT":   time.Minute,
		"Tuesday, 01-Jan-30 12:01:00 GMT": time.Minute,
		"Tue, 01 Jan 2030 11:00:00 GMT":   0,
		"Fri, 31 Dec 9999 23:59:59 GMT":   time.Hour,
	} {
		assert.Equal(t, want, retryAfter(http.Header{"Retry-After": {value}}, now), value)
	}
	slowClock := http.Header{"Date": {"Tue, 01 Jan 2030 11:00:00 GMT"}, "Retry-After": {"Tue, 01 Jan 2030 11:00:20 GMT"}}
	assert.Equal(t, 20*time.Second, retryAfter(slowClock, now))
}

func TestPausesDoubleAndVary(t *testing.T) {
	t.Parallel()
	for failures, longest := range map[int]time.Duration{1: time.Second, 3: 4 * time.Second, 6: 30 * time.Second, 1000: 30 * time.Second} {
		seen := map[time.Duration]bool{}
		for range 100 {
			pause := pauseAfter(failures)
			require.True(t, longest*2/3 <= pause && pause <= longest, pause)
			seen[pause] = true
		}
		assert.Greater(t, len(seen), 50)
	}
}

func TestSecretFilesAsPeopleWriteThem(t *testing.T) {
	t.Parallel()
	read := func(text string) (secrets, error) {
		path := filepath.Join(t.TempDir(), "secret")
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		return readSecrets(path)
	}
	one, two := secrets{[]byte("old")}, secrets{[]byte("old"), []byte("new")}
	for text, want := range map[string]secrets{
		"b2xk": one, "whsec_b2xk\n": one, "\ufeff\"whsec_b2xk\"\r\n": one, "whsec_b2xk\n# whsec_bmV3\n": one,
		"whsec_b2xk\nwhsec_bmV3": two, "whsec_b2xk\r\n\r\n whsec_bmV3\r\n": two, "whsec_b2xk whsec_bmV3": two, "'whsec_b2xk', 'whsec_bmV3'": two,
	} {
		got, err := read(text)
		require.NoError(t, err, text)
		assert.Equal(t, want, got, text)
	}
	for text, cause := range map[string]string{
		"\r\n": "empty", "whsec_": "base64", "whsec_b2xk\nwhsec_b2xk!": "base64", "whsec_b2xk\nbmV3": "one line", "whsec_b2xkwhsec_bmV3": "base64",
		"changeme": "placeholder", "whsec_b2xk, 'whsec_xxxx'": "placeholder", "${SECRET}\r\n": "placeholder", "whsec_$(openssl rand -base64 32)": "placeholder",
	} {
		_, err := read(text)
		require.ErrorContains(t, err, cause, text)
		assert.NotContains(t, err.Error(), "b2xk")
	}
}

func storeConfig() store.Config {
	return store.Config{KeyPrefix: redistest.Prefix(), Partitions: 1, Linger: time.Hour}
}

// openStore returns what one janitor has: a connection of its own, and the webhook's subscription.
func openStore(t *testing.T, config store.Config) (*store.Store, *format.Subscription) {
	t.Helper()
	conn, err := redisconn.New(redisconn.Options{URL: redistest.Shared(t, redistest.Standalone).URL})
	require.NoError(t, err)
	s, err := store.New(conn, config)
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	require.NoError(t, s.Open(t.Context()))
	sub, err := s.Log.Subscribe(t.Context(), session.DefaultRealm, "webhook:stock", nil, "now")
	require.NoError(t, err)
	return s, sub
}

// replicas returns the backoffs of two janitors for one webhook, and the first one's connection.
func replicas(t *testing.T) (both [2]*backoff, sub *format.Subscription, conn *redisconn.Conn) {
	t.Helper()
	config := storeConfig()
	first, _ := openStore(t, config)
	second, sub := openStore(t, config)
	return [2]*backoff{{catalog: first.Catalog, urlHash: "a"}, {catalog: second.Catalog, urlHash: "a"}}, sub, first.Conn()
}

func endPause(d *format.Delivery, now session.Time) { d.Until = now.Add(-time.Second) }

func TestFailuresThatComeTogetherCountOnceAndOneProbeFollows(t *testing.T) {
	t.Parallel()
	both, sub, _ := replicas(t)
	for i := range 4 {
		both[i%2].failed(t.Context(), sub, "", errors.New("no answer"), false)
	}
	both[0].succeeded(t.Context(), sub, "") // a post that began before the failures
	both[0].update(t.Context(), sub, endPause)
	require.NoError(t, both[1].catalog.Refresh(t.Context()))
	require.Equal(t, 1, both[1].current(sub).Failures)

	var probes atomic.Int64
	var ticket atomic.Value
	var racing sync.WaitGroup
	for i := range 8 {
		racing.Go(func() {
			if probe, admitted := both[i%2].admit(t.Context(), sub); admitted {
				probes.Add(1)
				ticket.Store(probe)
			}
		})
	}
	racing.Wait()
	require.EqualValues(t, 1, probes.Load())

	both[0].succeeded(t.Context(), sub, ticket.Load().(string))
	require.NoError(t, both[1].catalog.Refresh(t.Context()))
	assert.Zero(t, both[1].current(sub))
}

func TestAnEventThatIsRefusedAgainDoesNotPauseTheEndpoint(t *testing.T) {
	t.Parallel()
	both, sub, _ := replicas(t)
	both[0].failed(t.Context(), sub, "", &refusalError{status: http.StatusRequestEntityTooLarge}, true)
	assert.Zero(t, both[0].current(sub))
}

func TestAJanitorKeepsTheBackoffToItselfWithoutTheMeta(t *testing.T) {
	t.Parallel()
	both, sub, conn := replicas(t)
	require.NoError(t, conn.Close())
	alone := both[0]

	alone.failed(t.Context(), sub, "", &refusalError{status: http.StatusTooManyRequests, retryAfter: time.Hour}, false)
	_, admitted := alone.admit(t.Context(), sub)
	require.False(t, admitted)

	alone.update(t.Context(), sub, endPause)
	probe, admitted := alone.admit(t.Context(), sub)
	require.True(t, admitted)
	alone.succeeded(t.Context(), sub, probe)
	assert.Zero(t, alone.current(sub))
}

func TestA410HoldsOnlyItsURLAndGoesWithTheSubscription(t *testing.T) {
	t.Parallel()
	both, sub, _ := replicas(t)
	both[0].failed(t.Context(), sub, "", &refusalError{status: http.StatusGone}, false)
	both[0].update(t.Context(), sub, endPause)
	_, admitted := both[0].admit(t.Context(), sub)
	assert.False(t, admitted)
	moved := &backoff{catalog: both[0].catalog, urlHash: "b"}
	_, admitted = moved.admit(t.Context(), sub)
	assert.True(t, admitted)

	meta := both[0].catalog
	require.NoError(t, meta.DropOrphanDeliveries(t.Context()))
	require.NotZero(t, meta.CachedDelivery(sub))
	require.NoError(t, meta.UpdateSubscription(t.Context(), sub.Name, func(*format.Subscription, session.Time) (*format.Subscription, error) { return nil, nil }))
	require.NoError(t, meta.DropOrphanDeliveries(t.Context()))
	assert.Zero(t, meta.CachedDelivery(sub))
}
