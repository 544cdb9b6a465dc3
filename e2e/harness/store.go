package harness

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
	"github.com/sojourn-sessions/sojourn/internal/testing/testproc"
)

// APIKey is the key, with every scope, of the APIs that a Store starts.
const APIKey = "the-api-key-of-the-end-to-end-tests"

// Store is one key prefix on a Redis. Its fields become SOJOURN_ variables of the
// processes it starts, so they may be changed beforehand, and a flag overrides each.
type Store struct {
	Redis      *redistest.Server
	Prefix     string
	URL        string   // Redis's, or a proxy's
	Key        string   // APIKey; empty for none
	Partitions int      // 16, which keeps an idle store cheap; 0 for the default
	Binary     string   // empty for Binary(t)
	Env        []string // further variables, as NAME=value

	t testing.TB
}

// NewStore returns an empty store whose processes end with the test.
func NewStore(t testing.TB, redis *redistest.Server) *Store {
	return &Store{Redis: redis, Prefix: redistest.Prefix(), URL: redis.URL, Key: APIKey, Partitions: 16, t: t}
}

// Each runs test on every topology, with an empty store and one API.
func Each(t *testing.T, test func(t *testing.T, store *Store, api API)) {
	t.Helper()
	redistest.Each(t, func(t *testing.T, server *redistest.Server) {
		store := NewStore(t, server)
		test(t, store, store.API())
	})
}

// Start starts any sojourn command on the store, and waits for nothing.
func (s *Store) Start(args ...string) *Process {
	s.t.Helper()
	settings := map[string]string{
		"REDIS_URL": s.URL, "REDIS_SENTINEL_MASTER": s.Redis.SentinelMaster, "REDIS_CA_FILE": s.Redis.CAFile,
		"KEY_PREFIX": s.Prefix, "API_KEY": s.Key, "LISTEN": ReserveAddr(s.t), "OPS_LISTEN": "127.0.0.1:0",
	}
	if s.Partitions != 0 {
		settings["PARTITIONS"] = strconv.Itoa(s.Partitions)
	}
	var env []string
	for name, value := range settings {
		if value != "" {
			env = append(env, "SOJOURN_"+name+"="+value)
		}
	}
	binary := s.Binary
	if binary == "" {
		binary = Binary(s.t)
	}
	return Start(s.t, binary, append(env, s.Env...), args...)
}

// ReserveAddr returns a loopback address on which nothing listens, and nothing else will.
func ReserveAddr(t testing.TB) string {
	t.Helper()
	port, err := testproc.Port()
	require.NoError(t, err)
	return fmt.Sprintf("127.0.0.1:%d", port)
}

// API is a running `sojourn api` and a client of it. A restart keeps its address.
type API struct {
	*Process
	Client
}

// API starts `sojourn api` and waits until it is ready.
func (s *Store) API(flags ...string) API {
	s.t.Helper()
	p := s.Start(append([]string{"api"}, flags...)...)
	p.AwaitReady()
	return API{Process: p, Client: NewClient(s.t, p.URL("api"), s.Key)}
}

// Janitor starts `sojourn janitor` and waits until it is ready.
func (s *Store) Janitor(flags ...string) *Process {
	s.t.Helper()
	p := s.Start(append([]string{"janitor"}, flags...)...)
	p.AwaitReady()
	return p
}

// Keys returns the store's keys that match a pattern after the prefix and hash tag, such as "u:alice".
func (s *Store) Keys(pattern string) []string {
	s.t.Helper()
	return s.Redis.Keys(s.t, s.Prefix+":{*}:"+pattern)
}

var fixedKey = regexp.MustCompile(`:\{meta\}:(meta|janitors)$|^[^{]*\{[^}]*\}:(log|state)$`)
var revocationKey = regexp.MustCompile(`^[^{]*\{[^}]*\}:b:`)

// Leftovers returns the store's keys other than the fixed ones, the logs, and the times of users' revocations, which last 30 days.
// Redis drops an empty sorted set, so a schedule that is not empty is among them.
func (s *Store) Leftovers() []string {
	s.t.Helper()
	primaries := s.Redis.Primaries(s.t)
	return slices.DeleteFunc(s.Redis.Keys(s.t, s.Prefix+"*"), func(key string) bool {
		expiresOn := func(n *redistest.Node) bool { return n.Client.TTL(context.Background(), key).Val() > 0 }
		return fixedKey.MatchString(key) || revocationKey.MatchString(key) && slices.ContainsFunc(primaries, expiresOn)
	})
}

// AwaitClean waits until there are no Leftovers, and otherwise says which remain.
func (s *Store) AwaitClean(patience time.Duration) error {
	s.t.Helper()
	return awaitNone(patience, s.Leftovers)
}

var markerKey = regexp.MustCompile(`^[^{]*\{[^}]*\}:[imaxhpfdnowrkjy]:`)

// AwaitOnlyMarkers is AwaitClean, but passes over the markers and aliases that will expire by themselves.
func (s *Store) AwaitOnlyMarkers(patience time.Duration) error {
	s.t.Helper()
	return awaitNone(patience, func() []string {
		left := s.Leftovers()
		for _, node := range s.Redis.Primaries(s.t) { // after a demotion, s.Redis.Client may reach none of them
			left = slices.DeleteFunc(left, func(key string) bool {
				const gone = -2 // it has expired since the scan
				ttl := node.Client.PTTL(context.Background(), key).Val()
				return markerKey.MatchString(key) && (ttl > 0 || ttl == gone)
			})
		}
		return left
	})
}

func awaitNone(patience time.Duration, keys func() []string) error {
	for deadline := time.Now().Add(patience); ; time.Sleep(200 * time.Millisecond) {
		left := keys()
		if len(left) == 0 {
			return nil
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("%d keys are left after %s, such as %q", len(left), patience, left[:min(len(left), 10)])
		}
	}
}

// RequireClean fails the test unless the store becomes clean.
func (s *Store) RequireClean() {
	s.t.Helper()
	require.NoError(s.t, s.AwaitClean(Patience))
}

// Now reads Redis's clock, by which sessions live.
func (s *Store) Now() time.Time {
	s.t.Helper()
	now, err := s.Redis.Primaries(s.t)[0].Client.Time(context.Background()).Result()
	require.NoError(s.t, err)
	return now
}

// AwaitTime waits until Redis's clock has passed an instant.
func (s *Store) AwaitTime(instant time.Time) {
	s.t.Helper()
	time.Sleep(instant.Sub(s.Now()) + 2*time.Millisecond)
}
