// Package feed lets many callers of one process wait for events at the cost of one reader.
package feed

import (
	"context"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/sojourn-sessions/sojourn/internal/redis/redisconn"
	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store"
	"github.com/sojourn-sessions/sojourn/internal/store/eventlog"
	"github.com/sojourn-sessions/sojourn/internal/store/format"
)

const (
	// One Redis call cannot block on streams in several slots, so the feed polls, and only while someone waits.
	pollInterval = 200 * time.Millisecond
	// gapPerPartition spaces the polls that new pulls and streams bring forward. However many of them
	// arrive, polling then takes a small share of Redis's time.
	gapPerPartition = 40 * time.Microsecond
)

// Feed serves long-polling pulls and live streams. It is safe for concurrent use.
type Feed struct {
	store      *store.Store
	encode     func(*session.Event) ([]byte, error)
	open       context.Context //nolint:containedctx // the feed's lifetime, which ends at Close
	close      context.CancelFunc
	newStreams streamQueue
	batchBytes *semaphore.Weighted // of the batches that are being fetched or sent

	mu       sync.Mutex
	pending  *poll               // the poll that is scheduled and has not begun
	latest   *poll               // of the polls that have ended, the one that began last
	lastPoll time.Time           // when the newest poll began
	pullers  map[string]*pullers // by the subscription's key
}

// poll is one reading of every partition's head, shared by all pulls and streams.
type poll struct {
	due   time.Time
	timer *time.Timer

	done   chan struct{} // closed once the fields below are set
	began  time.Time
	states []format.State
	err    error // set only if no partition answered
}

// New returns a feed that does nothing until it is used. encode gives an event as streams send it.
func New(s *store.Store, encode func(*session.Event) ([]byte, error)) *Feed {
	f := &Feed{store: s, encode: encode, batchBytes: semaphore.NewWeighted(maxBatchBytes), pullers: map[string]*pullers{}}
	f.open, f.close = context.WithCancel(context.Background())
	return f
}

// Close ends every stream, and has waiting pulls return empty.
func (f *Feed) Close() { f.close() }

// soonestPoll is nextPoll for a caller that has just arrived.
func (f *Feed) soonestPoll() *poll {
	return f.nextPoll(min(time.Duration(f.store.Partitions())*gapPerPartition, pollInterval))
}

// nextPoll returns a poll that begins after this call, and no sooner than gap after the newest one.
func (f *Feed) nextPoll(gap time.Duration) *poll {
	f.mu.Lock()
	defer f.mu.Unlock()
	due := f.lastPoll.Add(gap)
	if p := f.pending; p == nil {
		p = &poll{due: due, done: make(chan struct{})}
		p.timer, f.pending = time.AfterFunc(time.Until(due), func() { f.runPoll(p) }), p
	} else if due.Before(p.due) && p.timer.Stop() {
		p.due = due
		p.timer.Reset(time.Until(due))
	}
	return f.pending
}

func (f *Feed) runPoll(p *poll) {
	f.mu.Lock()
	p.began = time.Now()
	f.pending, f.lastPoll = nil, p.began
	f.mu.Unlock()

	ctx, cancel := context.WithTimeout(context.Background(), redisconn.Timeout)
	defer cancel()
	p.states, p.err = f.readStates(ctx, eventlog.StateQuery{HeadOnly: true})

	f.mu.Lock()
	if f.latest == nil || p.began.After(f.latest.began) {
		f.latest = p
	}
	f.mu.Unlock()
	close(p.done)
}

// latestPoll may be called once any poll has ended.
func (f *Feed) latestPoll() *poll {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.latest
}

// readStates passes over a silent node if another answers. It fails only if none does.
func (f *Feed) readStates(ctx context.Context, query eventlog.StateQuery) (states []format.State, err error) {
	for _, query.FailFast = range []bool{true, false} { // Redis may only be slow
		if states = f.store.Log.QueryStates(ctx, query); slices.ContainsFunc(states, func(s format.State) bool { return s.Err == nil }) {
			return states, nil
		}
	}
	return states, format.FirstError(states)
}
