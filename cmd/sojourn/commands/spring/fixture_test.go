package spring_test

import (
	"context"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/cmd/sojourn/commands/spring"
	"github.com/sojourn-sessions/sojourn/internal/redis/redisconn"
	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
)

// repository writes keys as Spring Data Redis does. e2e/spring holds the audit to the real one.
type repository struct {
	t        *testing.T
	server   *redistest.Server
	conn     *redisconn.Conn
	keyspace string
}

func newRepository(t *testing.T, s *redistest.Server) repository {
	t.Helper()
	return repository{t, s, connect(t, s.URL, s), redistest.Prefix()}
}

func connect(t *testing.T, url string, s *redistest.Server) *redisconn.Conn {
	t.Helper()
	conn, err := redisconn.New(redisconn.Options{URL: url, SentinelMaster: s.SentinelMaster})
	require.NoError(t, err)
	require.NoError(t, conn.Connect(t.Context()))
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func (r repository) within(suffix string) repository {
	r.keyspace += suffix
	return r
}

// do runs a command on the key that is the keyspace followed by suffix.
func (r repository) do(command, suffix string, args ...any) {
	r.t.Helper()
	args = append([]any{command, r.keyspace + suffix}, args...)
	require.NoError(r.t, r.server.Client.Do(r.t.Context(), args...).Err())
}

func (r repository) save(id, user string) {
	r.t.Helper()
	for _, key := range []string{":" + id, ":" + id + ":phantom"} {
		r.do("hset", key, "_class", "com.example.Session", "id", id, "userId", user, "lastSeenAt", 1, "attributes.[a]", "b")
		r.do("expire", key, 3600)
	}
	r.do("sadd", "", id)
	r.do("sadd", ":userId:"+user, id)
	r.do("sadd", ":"+id+":idx", r.keyspace+":userId:"+user)
}

// leak leaves what a session does that expires with no listener.
func (r repository) leak(id, user string) {
	r.t.Helper()
	r.save(id, user)
	r.do("del", ":"+id)
}

// contents maps each key, less the keyspace, to its sorted members or fields.
func (r repository) contents() map[string][]string {
	r.t.Helper()
	contents := map[string][]string{}
	for _, key := range r.server.Keys(r.t, r.keyspace[:len(redistest.Prefix())]+"*") {
		items := r.server.Client.SMembers(r.t.Context(), key).Val()
		items = append(items, r.server.Client.HKeys(r.t.Context(), key).Val()...)
		slices.Sort(items)
		contents[key[min(len(key), len(r.keyspace)):]] = items
	}
	return contents
}

func (r repository) options(fix bool) spring.Options {
	return spring.Options{Keyspace: r.keyspace, Fix: fix, Rate: 1_000_000, Settle: 10 * time.Millisecond}
}

func (r repository) audit(fix bool) spring.Report {
	r.t.Helper()
	report, err := spring.Audit(r.t.Context(), r.conn, r.options(fix))
	require.NoError(r.t, err)
	return report
}

func found(report spring.Report) map[spring.Kind]int {
	counts := map[spring.Kind]int{}
	for _, f := range report.Findings {
		if f.Found != 0 {
			counts[f.Kind] = f.Found
		}
	}
	return counts
}

// before runs action once, just ahead of the audit's first pipeline that has the command for the key.
func (r repository) before(command, suffix string, action func()) {
	r.conn.Client().AddHook(pipelineHook{command, r.keyspace + suffix, sync.OnceFunc(action)})
}

type pipelineHook struct {
	command, key string
	action       func()
}

func (pipelineHook) DialHook(next redis.DialHook) redis.DialHook          { return next }
func (pipelineHook) ProcessHook(next redis.ProcessHook) redis.ProcessHook { return next }

func (h pipelineHook) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, commands []redis.Cmder) error {
		for _, c := range commands {
			if c.Name() == h.command && slices.Contains(c.Args(), any(h.key)) {
				h.action()
			}
		}
		return next(ctx, commands)
	}
}
