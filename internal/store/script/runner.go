// Package script runs the Lua scripts. Each has a function with typed inputs and a typed reply,
// which `make generate` writes from the script's header.
package script

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"github.com/sojourn-sessions/sojourn/internal/redis/redisconn"
	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store/format"
	"github.com/sojourn-sessions/sojourn/lua"
)

// The outcomes that only the store's own packages tell apart.
var (
	ErrBusy    = errors.New("the partition's batch is out")
	ErrStale   = errors.New("it has changed since it was read")
	ErrNotOpen = session.Unavailable(errors.New("it has not been opened yet"))
)

// refusals is what a script may reply in place of "ok".
var refusals = map[string]error{
	"not_found":        session.ErrSessionNotFound,
	"user_locked":      session.ErrUserLocked,
	"session_limit":    session.ErrSessionLimit,
	"version_mismatch": session.ErrVersionMismatch,
	"too_many_bytes":   session.ErrAttributeBytes,
	"too_many_keys":    session.ErrAttributeKeys,
	"ended":            session.ErrSessionEnded,
	"revoked":          session.Errorf(session.ErrSessionEnded, "the user's sessions were revoked after the authentication on which this one rests"),
	"too_old":          session.Errorf(session.ErrSessionEnded, "createdAt is longer ago than the policy's absolute timeout, so the session has ended"),
	"in_future":        session.Errorf(session.ErrInvalid, "createdAt is in the future"),
	"proven_in_future": session.ErrAuthenticatedInFuture,
	"rate_limited":     session.ErrRateLimited,
	"busy":             ErrBusy,
	"stale":            ErrStale,
	"late":             session.Unavailable(redisconn.ErrLate),
}

// Config describes a store.
type Config struct {
	KeyPrefix  string
	Partitions int
	// Linger is how long an expired record waits for a janitor.
	Linger time.Duration
	// LogRetention and LogBudget bound the log. A process whose retention is zero knows neither, and refuses no writer.
	LogRetention time.Duration
	LogBudget    int64
	// WaitReplicas must hold a revocation, lock or rotation before it is acknowledged. It may be redisconn.ConnectedReplicas.
	WaitReplicas int
	// Recovers has the process check each node's history, honour cutoffs and apply lost endings again.
	// Only one that neither gives a verdict nor ends a session may do without.
	Recovers bool
	// RefuseEviction keeps a service from using a node that may evict keys.
	RefuseEviction bool
	// MayRaiseFormat is set in the services that make sessions. Raising the format stops every process of an earlier
	// release, so it must wait until this one reports that it could serve in their place.
	MayRaiseFormat func() bool
	// Metrics is optional.
	Metrics prometheus.Registerer
}

// Journal remembers the entries of lua/lib/journal.lua, and knows the cutoffs.
type Journal interface {
	Remember(entry format.JournalEntry)
	// Cutoff returns an error while the partition may lack endings, and so must not be used.
	Cutoff(partition int, realm string, toWrite bool) (format.Cutoff, error)
}

// Runner runs scripts on the partitions of one store. It is safe for concurrent use.
type Runner struct {
	Config
	*format.Keys
	Conn    *redisconn.Conn
	Journal Journal
	// OnAppend is told, before a script's caller is, how many bytes the script has added to the log.
	OnAppend func(ctx context.Context, partition int, bytes int64)
	// Allowance is how many bytes of events one user or visitor may cause at once.
	Allowance atomic.Int64

	// Opened is set once the meta has confirmed the store's format and partition count.
	Opened atomic.Bool
	// Unconfirmed is set while the meta has never been read, though other shards answer. A session
	// that is found is then served. A miss proves nothing, since the partition count may be wrong.
	Unconfirmed atomic.Bool

	runs     *prometheus.CounterVec
	duration *prometheus.HistogramVec
}

// NewRunner takes a valid prefix and partition count.
func NewRunner(conn *redisconn.Conn, config Config) *Runner {
	return &Runner{
		Config: config, Keys: format.NewKeys(config.KeyPrefix, config.Partitions), Conn: conn,
		runs: promauto.With(config.Metrics).NewCounterVec(prometheus.CounterOpts{
			Name: "sojourn_scripts_total",
			Help: "Scripts sent to Redis. A refusal, such as an unknown session, counts as ok.",
		}, []string{"script", "result"}),
		duration: promauto.With(config.Metrics).NewHistogramVec(prometheus.HistogramOpts{
			Name:    "sojourn_script_duration_seconds",
			Help:    "Time from queueing a script to its reply.",
			Buckets: prometheus.ExponentialBuckets(0.00025, 2, 14),
		}, []string{"script"}),
	}
}

// Call says where and how to run a script.
type Call struct {
	Partition int
	// Session, if set, chooses the partition. The script must change nothing unless it finds that
	// session, because it may run while the store is Unconfirmed.
	Session  session.ID
	Caller   session.Caller // its name goes into the script's events, and its realm bounds what the script can find
	Durable  bool           // wait for Config.WaitReplicas
	NoRetry  bool           // fail rather than wait for a moving slot or a failover
	Recovery bool           // the script is a step of a recovery, so it runs on a partition that is not ready
}

// run passes the keys and settings that lua/lib/partition.lua expects, then the script's inputs.
func (r *Runner) run(ctx context.Context, script *lua.Script, c Call, inputs ...any) (reply, error) {
	opened := r.Opened.Load()
	if c.Session != "" {
		c.Partition = r.SessionPartition(c.Session)
	}
	if !opened && !c.Recovery && (c.Session == "" || !r.Unconfirmed.Load()) {
		return nil, ErrNotOpen
	}
	write := redisconn.Write{Key: r.In(c.Partition, format.LogKey), NoRetry: c.NoRetry}
	if c.Durable {
		write.Replicas = r.WaitReplicas
	}
	settings := format.Settings{
		DB: r.Conn.DB(), Linger: r.Linger, Retention: r.LogRetention, Allowance: r.Allowance.Load(), Caller: c.Caller,
	}
	_, _ = rand.Read(settings.Nonce[:]) // never fails
	packed := settings.Pack()
	write.BeforeSending = func(deadline time.Time, waits bool) {
		cutoff, notReady := r.Journal.Cutoff(c.Partition, c.Caller.Realm, !script.ReadOnly)
		if notReady != nil && !c.Recovery {
			// With its deadline past, the script cannot run. Sending it all the same finds the node that holds
			// the partition, has that node checked, and repeats the script afterwards.
			deadline = time.UnixMilli(0)
		}
		settings.Waits, settings.Deadline, settings.Cutoff = waits, session.TimeOf(deadline), cutoff
		copy(packed, settings.Pack())
	}
	write.Args = append(make([]any, 0, 6+len(inputs)), "evalsha", script.SHA, 2, write.Key, r.In(c.Partition, format.FenceKey), packed)
	write.Args = append(write.Args, inputs...)

	began, result := time.Now(), "ok"
	values, appended, err := send(ctx, r.Conn, script, write, r.Journal)
	if errors.Is(err, session.ErrUnavailable) {
		result = "error"
	} else if errors.Is(err, session.ErrSessionNotFound) && !opened {
		err = ErrNotOpen
	}
	r.runs.WithLabelValues(script.Name, result).Inc()
	r.duration.WithLabelValues(script.Name).Observe(time.Since(began).Seconds())
	if appended > 0 && !c.Recovery {
		r.OnAppend(ctx, c.Partition, appended)
	}
	return values, err
}

// Command runs one command on one key. It has no deadline in Redis, so it must be harmless if it lands late.
func (r *Runner) Command(ctx context.Context, name, key string, args ...any) error {
	_, err := r.Conn.Write(ctx, redisconn.Write{Key: key, Args: append([]any{name, key}, args...)})
	return session.Unavailable(err)
}

// runOnKey runs a script that touches one key, and so needs no fence.
func runOnKey(ctx context.Context, conn *redisconn.Conn, script *lua.Script, key string, inputs ...any) (reply, error) {
	values, _, err := send(ctx, conn, script, redisconn.Write{Key: key, Args: append([]any{"evalsha", script.SHA, 1, key}, inputs...)}, nil)
	return values, err
}

// send runs an EVALSHA, and sends the script itself to a node that lacks it.
// A script that ends anything needs a journal.
func send(ctx context.Context, conn *redisconn.Conn, script *lua.Script, write redisconn.Write, journal Journal) (values reply, appended int64, err error) {
	write.Script = script.Name
	value, err := conn.Write(ctx, write)
	if redis.HasErrorPrefix(err, "NOSCRIPT") {
		write.Args[0], write.Args[1] = "eval", script.Source
		value, err = conn.Write(ctx, write)
	}
	values = list[any](value)
	if as[string](values.at(0)) == "journal" {
		journal.Remember(format.JournalEntry(as[string](values.at(1))))
		values = list[any](values.at(2))
	}
	if appended = as[int64](values.at(0)); appended > 0 { // it stands for "ok"
		values[0] = "ok"
	}
	values, err = interpret(script, values, err)
	return values, appended, err
}

// interpret turns a script's own reply into its values or its refusal.
func interpret(script *lua.Script, values reply, err error) (reply, error) {
	switch outcome := as[string](values.at(0)); {
	case redis.HasErrorPrefix(err, "UNREADABLE"):
		return nil, format.ErrUnreadable
	case err != nil:
		return nil, session.Unavailable(fmt.Errorf("script %s: %w", script.Name, err))
	case outcome == "ok":
		return values[1:], nil
	case refusals[outcome] != nil:
		return nil, refusals[outcome]
	default:
		return nil, session.Unavailable(fmt.Errorf("script %s replied %q", script.Name, outcome))
	}
}

// Each calls do for 0 to n-1, enough at a time to fill a pipeline, and returns the first error.
func Each(n int, do func(i int) error) error {
	var group errgroup.Group
	group.SetLimit(256)
	for i := range n {
		group.Go(func() error { return do(i) })
	}
	return group.Wait()
}

// Random returns n random bytes.
func Random(n int) string {
	b := make([]byte, n)
	_, _ = rand.Read(b) // never fails
	return string(b)
}
