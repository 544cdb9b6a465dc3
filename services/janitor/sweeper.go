package janitor

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/sojourn-sessions/sojourn/internal/pause"
	"github.com/sojourn-sessions/sojourn/internal/store"
	"github.com/sojourn-sessions/sojourn/internal/store/eventlog"
	"github.com/sojourn-sessions/sojourn/internal/store/format"
	"github.com/sojourn-sessions/sojourn/internal/store/script"
	"github.com/sojourn-sessions/sojourn/internal/store/upkeep"
	"github.com/sojourn-sessions/sojourn/services/janitor/webhook"
)

// sweeper keeps the schedule of each partition that this replica owns. It consumes the log into the
// schedule and reaps the sessions that are due, each only where the state shows work.
type sweeper struct {
	store    *store.Store
	members  *membership
	scanner  *scanner          // is told of partitions that have lost keys or events
	senders  []*webhook.Sender // are given each reading of the states, which shows them where there are new events
	budget   budget
	log      retryLog
	metrics  *metrics
	interval time.Duration // between two sweeps; the log is consumed at least once a second

	backlogged sync.Map // the partitions whose last sweep left sessions that are due
	missingLog rate.Sometimes
}

func (s *sweeper) run(ctx context.Context) {
	interval := min(s.interval, time.Second)
	var began, swept time.Time
	for pause.For(ctx, time.Until(began.Add(interval))) {
		began = time.Now()
		sweep := began.Sub(swept) > s.interval-interval/2
		if finished := s.runOnce(ctx, sweep, began.Add(interval)); finished && sweep {
			swept = began
		}
	}
}

// runOnce works until nothing is left or the time is up, and reports whether it finished in time.
// It reaps only if sweep is set.
func (s *sweeper) runOnce(ctx context.Context, sweep bool, until time.Time) (finished bool) {
	var states []format.State
	if owned := s.members.owned(); len(owned) > 0 {
		states = s.store.Log.QueryStates(ctx, eventlog.StateQuery{Partitions: owned, Quickly: true})
	}
	s.log.failure(ctx, "cannot read a partition", format.FirstError(states))
	s.metrics.partitions.set(states)
	for _, sender := range s.senders {
		sender.Observe(states)
	}

	var running sync.WaitGroup
	reached := len(states) == 0
	for i := range states {
		if state := &states[i]; state.Err == nil {
			reached = true
			running.Go(func() { s.log.failure(ctx, "cannot tend a partition", s.runPartition(ctx, *state, sweep, until)) })
		}
	}
	running.Wait()
	if reached {
		s.metrics.lastRun.SetToCurrentTime()
	}
	return time.Now().Before(until)
}

// runPartition first consumes what is new, because a sweep that finds the log consumed need not have
// its own end events read back. After that it prefers sweeping. It takes two steps even when the time
// is up, so that a long log cannot stop all sweeping, nor a long schedule all consuming.
func (s *sweeper) runPartition(ctx context.Context, state format.State, sweep bool, until time.Time) error {
	state.Fields = maps.Clone(state.Fields) // consuming changes them, and the gauges and the webhooks have them too
	unread := state.Unread()                // negative if a failover has rewound the log
	_, due := state.Overdue()
	if due = due && sweep; !due {
		s.backlogged.Delete(state.Partition)
	}
	for step := 0; (unread != 0 || due) && (step < 2 || time.Now().Before(until)); step++ {
		var err error
		if !due || step == 0 && unread != 0 {
			err = s.budget.spend(ctx, unread/2, func() error {
				consumed, err := s.consume(ctx, &state)
				unread, due = state.Unread(), sweep && consumed.Due >= 0 && consumed.Due <= state.Now
				return err
			})
		} else {
			due, err = s.sweep(ctx, state.Partition)
		}
		if errors.Is(err, script.ErrStale) { // another janitor, or a reaping, has moved the position
			break
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (s *sweeper) consume(ctx context.Context, state *format.State) (upkeep.Consumed, error) {
	unreadFor := state.Now.Sub(state.Consumed().At) // before Consume moves the position
	consumed, err := s.store.Upkeep.Consume(ctx, state)
	s.countEndings(state.Partition, consumed.EndReasons)
	s.metrics.reaped.WithLabelValues(byRequest).Add(float64(consumed.ReapedByRequests))
	if consumed.Gap {
		s.scanner.noteGap(state.Partition, unreadFor)
	}
	return consumed, err
}

// countEndings is told of an end event by whichever script moved the janitor's position past it.
func (s *sweeper) countEndings(partition int, reasons []string) {
	for _, reason := range reasons {
		s.metrics.ended.WithLabelValues(reason).Inc()
		if reason == "lost" || reason == "unindexed" { // without INFO or notifications, the only sign of an eviction
			s.missingLog.Do(func() {
				s.log.Warn("a session's keys were missing: Redis evicted them, or no janitor ran for the linger time", "reason", reason)
			})
			s.scanner.suspect(partition)
		}
	}
}

func (s *sweeper) hasBacklog(partition int) bool {
	_, found := s.backlogged.Load(partition)
	return found
}

// sweep reaps one batch, and reports whether more sessions are due.
func (s *sweeper) sweep(ctx context.Context, partition int) (more bool, err error) {
	expected := int64(upkeep.ReapBatch / 2)
	if s.hasBacklog(partition) {
		expected = upkeep.ReapBatch
	}
	err = s.budget.spend(ctx, expected, func() error {
		swept, err := s.store.Upkeep.Sweep(ctx, partition)
		more = swept.More
		s.metrics.countReaped(bySweep, swept.Delays)
		s.countEndings(partition, swept.EndReasons)
		return err
	})
	if more {
		s.backlogged.Store(partition, true)
	} else {
		s.backlogged.Delete(partition)
	}
	return more, err
}
