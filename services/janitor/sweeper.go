package janitor

import (
	"context"
	"errors"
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
	limiter  limiter
	log      retryLog
	metrics  *metrics
	interval time.Duration // between two sweeps; the log is consumed at least once a second

	lastRead   map[int]format.State // by partition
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
		states = s.store.Log.QueryStates(ctx, eventlog.StateQuery{Partitions: owned, FailFast: true})
	}
	s.log.failure(ctx, "cannot read a partition", format.FirstError(states))
	s.setGauges(states)
	for _, sender := range s.senders {
		sender.Observe(states)
	}

	var running sync.WaitGroup
	reached := len(states) == 0
	for i := range states {
		if state := &states[i]; state.Err == nil {
			reached = true
			running.Go(func() {
				// ErrStale means that another janitor is working on the partition.
				if err := s.runPartition(ctx, *state, sweep, until); !errors.Is(err, script.ErrStale) {
					s.log.failure(ctx, "cannot sweep a partition", err)
				}
			})
		}
	}
	running.Wait()
	if reached {
		s.metrics.lastRun.SetToCurrentTime()
	}
	return time.Now().Before(until)
}

// setGauges uses the older state of a partition that did not answer, so that its sessions still count.
func (s *sweeper) setGauges(states []format.State) {
	var live, lag, bytes, events int64
	var overdue, reach time.Duration
	earlier := s.lastRead
	s.lastRead = make(map[int]format.State, len(states))
	for _, state := range states {
		if older, found := earlier[state.Partition]; state.Err != nil && found {
			state = older
		}
		s.lastRead[state.Partition] = state
		live += state.Armed()
		lag += max(state.Unread(), 0)
		bytes += state.Bytes()
		events += state.Events()
		late, _ := state.Overdue()
		overdue, reach = max(overdue, late), max(reach, state.Reach())
	}
	s.metrics.live.Set(float64(live))
	s.metrics.lag.Set(float64(lag))
	s.metrics.overdue.Set(overdue.Seconds())
	s.metrics.logBytes.Set(float64(bytes))
	s.metrics.logEvents.Set(float64(events))
	s.metrics.logReach.Set(reach.Seconds())
	s.metrics.partitions.Set(float64(len(states)))
}

// runPartition consumes and sweeps one batch each by turns, so that a long log cannot stop all sweeping, nor a long
// schedule all consuming. It leaves events that arrive meanwhile to the next run, unless it has to sweep anyway.
func (s *sweeper) runPartition(ctx context.Context, state format.State, sweep bool, until time.Time) error {
	firstHead := state.Head.Sequence
	// Usually few sessions are due, so two partitions may have their first sweeps at once.
	for expectedDue := int64(upkeep.ReapBatch / 2); ; expectedDue = upkeep.ReapBatch {
		if unread := state.Unread(); unread != 0 { // negative if a failover has rewound the log
			if err := s.limiter.run(ctx, unread/2, func() error { return s.consume(ctx, &state) }); err != nil {
				return err
			}
			if state = s.readState(ctx, state.Partition); state.Err != nil {
				return state.Err
			}
		}
		_, due := state.Overdue()
		if due && sweep {
			if err := s.limiter.run(ctx, expectedDue, func() error { return s.sweep(ctx, state.Partition) }); err != nil {
				return err
			}
			if state = s.readState(ctx, state.Partition); state.Err != nil {
				return state.Err
			}
		} else if state.Unread() == 0 || state.Consumed().Sequence >= firstHead {
			return nil
		}
		if time.Now().After(until) {
			return nil
		}
	}
}

func (s *sweeper) readState(ctx context.Context, partition int) format.State {
	return s.store.Log.ReadStates(ctx, partition)[0]
}

func (s *sweeper) consume(ctx context.Context, state *format.State) error {
	consumed, err := s.store.Upkeep.Consume(ctx, state)
	s.metrics.reaped.WithLabelValues(byRequest).Add(float64(consumed.ReapedByRequests))
	if consumed.Gap {
		s.scanner.noteGap(state.Partition, state.Now.Sub(state.Consumed().At))
	}
	for _, reason := range consumed.EndReasons {
		s.metrics.ended.WithLabelValues(reason).Inc()
		if reason == "lost" || reason == "unindexed" { // other keys of the partition may be missing too
			s.missingLog.Do(func() {
				s.log.Warn("a session's keys were missing: Redis evicted them, or no janitor ran for the linger time", "reason", reason)
			})
			s.scanner.requestScan(state.Partition)
		}
	}
	return err
}

func (s *sweeper) sweep(ctx context.Context, partition int) error {
	swept, err := s.store.Upkeep.Sweep(ctx, partition)
	s.metrics.countReaped(bySweep, swept.Delays)
	return err
}
