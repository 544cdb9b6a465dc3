// Package janitor ends expired sessions, keeps the indexes and the log clean, and posts webhooks.
// Every step is one atomic script, so replicas need to agree on nothing: they share the
// partitions only to share the cost, and any may die at any moment.
//
// Each job is a type of its own: membership, sweeper, listener, scanner, backlogWatcher and webhook.Sender.
package janitor

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/sojourn-sessions/sojourn/internal/pause"
	"github.com/sojourn-sessions/sojourn/internal/store"
	"github.com/sojourn-sessions/sojourn/internal/store/upkeep"
	"github.com/sojourn-sessions/sojourn/services/janitor/webhook"
)

// Config is a janitor's settings.
type Config struct {
	SweepInterval time.Duration
	ScanInterval  time.Duration
	ScanRate      int // keys a second
	Notifications bool
	Webhooks      []webhook.Endpoint
}

// New wires the jobs of one replica together, and does no I/O. The function that it returns waits
// for the store to be opened, and then runs the jobs until ctx ends. A value on evictions means that
// Redis has evicted keys, without saying which.
func New(config Config, s *store.Store, evictions <-chan struct{}, logger *slog.Logger, registry prometheus.Registerer) func(context.Context) {
	log, metrics, limiter := newRetryLog(logger), newMetrics(registry), newLimiter()
	members := &membership{upkeep: s.Upkeep, log: logger, partitions: s.Partitions()}
	scanner := &scanner{
		upkeep: s.Upkeep, members: members, log: log, metrics: metrics, evictions: evictions,
		interval: config.ScanInterval, rate: config.ScanRate, linger: s.Config().Linger,
		requested: newInbox[struct{}](1), gaps: newInbox[gap](1),
	}
	sweeper := &sweeper{
		store: s, members: members, scanner: scanner, limiter: limiter, log: log, metrics: metrics,
		interval: config.SweepInterval, missingLog: rate.Sometimes{Interval: time.Minute},
	}
	backlogs := &backlogWatcher{store: s, members: members, log: log, metrics: metrics}
	s.Recovery.OnUnnamedLoss = scanner.requestScan
	jobs := []func(context.Context){members.run, sweeper.run, backlogs.run, scanner.runRegularly, scanner.runOnRequests, scanner.runOnGaps, scanner.followEvictions, s.Log.TrimRegularly}
	if config.Notifications {
		listener := &listener{upkeep: s.Upkeep, members: members, limiter: limiter, log: log, metrics: metrics, evicted: scanner.requestScan}
		jobs = append(jobs, listener.run)
	}
	for _, endpoint := range config.Webhooks {
		sender := webhook.NewSender(endpoint, s, logger, registry)
		jobs = append(jobs, sender.Run)
		sweeper.senders = append(sweeper.senders, sender)
	}

	return func(ctx context.Context) {
		for !s.Opened() {
			if !pause.For(ctx, 50*time.Millisecond) {
				return
			}
		}
		members.join(ctx)
		var running sync.WaitGroup
		for _, job := range jobs {
			running.Go(func() { job(ctx) })
		}
		running.Wait()
	}
}

// limiter bounds how many sessions the janitor's scripts in flight handle between them. Redis
// runs one thing at a time, so this bounds how long a validation waits behind the janitor.
type limiter struct{ sessions *semaphore.Weighted }

func newLimiter() limiter { return limiter{semaphore.NewWeighted(upkeep.ReapBatch)} }

// run waits until there is room for a script that handles about that many sessions, and runs it.
func (l limiter) run(ctx context.Context, sessions int64, script func() error) error {
	weight := min(max(sessions, 2), upkeep.ReapBatch)
	if err := l.sessions.Acquire(ctx, weight); err != nil {
		return err
	}
	defer l.sessions.Release(weight)
	return script()
}

// retryLog is a logger that can also report failures which will be tried again.
type retryLog struct {
	*slog.Logger
	throttle *rate.Sometimes
}

func newRetryLog(log *slog.Logger) retryLog {
	return retryLog{log, &rate.Sometimes{Interval: 10 * time.Second}}
}

// failure logs err, if any, but seldom enough not to fill the log while Redis is down.
func (l retryLog) failure(ctx context.Context, message string, err error) {
	if err != nil && ctx.Err() == nil {
		l.throttle.Do(func() { l.Warn(message, "error", err) })
	}
}
