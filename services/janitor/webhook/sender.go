package webhook

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store"
	"github.com/sojourn-sessions/sojourn/internal/store/eventlog"
	"github.com/sojourn-sessions/sojourn/internal/store/format"
)

const workers = 8

// Sender posts one endpoint's events: in order within each partition, and several partitions at a time.
type Sender struct {
	endpoint   Endpoint
	store      *store.Store
	log        *slog.Logger
	client     *http.Client
	backoff    *backoff
	states     chan []format.State
	partitions []partition
	accepted   atomic.Int64 // counts the posts that succeeded
	tooLarge   atomic.Int64 // the least size that is known to get a 413, or 0
	retrying   atomic.Bool  // a worker posts the events that are set aside

	shortSecret                             atomic.Bool // as last read, so that the warning comes once
	storeLog, postLog, goneLog, fullLog     rate.Sometimes
	posted, failed, lost, skipped, setAside prometheus.Counter
	disabled, awaitingRetry                 prometheus.Gauge
}

// partition is what a sender remembers of one.
type partition struct {
	caughtUp place        // where the webhook was last seen at the head of the log; only Run touches it
	taken    atomic.Bool  // by a worker
	failures atomic.Int64 // of its first waiting event, in a row

	// Only the worker that has taken the partition may touch these.
	failing     failingEvent
	postedEarly struct{ id, user string } // the event that lookAhead has delivered
}

// place is a position of one subscription, which its field names.
type place struct {
	field    string
	position format.Position
}

// NewSender does no I/O.
func NewSender(endpoint Endpoint, s *store.Store, log *slog.Logger, registry prometheus.Registerer) *Sender {
	log = log.With("webhook", endpoint.Name)
	with := promauto.With(prometheus.WrapRegistererWith(prometheus.Labels{"webhook": endpoint.Name}, registry))
	deliveries := with.NewCounterVec(prometheus.CounterOpts{Name: "sojourn_webhook_deliveries_total", Help: "Posts to a webhook."}, []string{"result"})
	return &Sender{
		endpoint: endpoint, store: s, log: log,
		client:     newClient(),
		backoff:    &backoff{catalog: s.Catalog, urlHash: fmt.Sprintf("%.8x", sha256.Sum256([]byte(endpoint.URL)))},
		states:     make(chan []format.State, 1),
		partitions: make([]partition, s.Partitions()),
		storeLog:   rate.Sometimes{Interval: 10 * time.Second},
		postLog:    rate.Sometimes{Interval: 30 * time.Second},
		goneLog:    rate.Sometimes{Interval: 10 * time.Minute},
		fullLog:    rate.Sometimes{Interval: 10 * time.Minute},
		posted:     deliveries.WithLabelValues("ok"),
		failed:     deliveries.WithLabelValues("error"),
		lost:       with.NewCounter(prometheus.CounterOpts{Name: "sojourn_webhook_lost_events_total", Help: "Events dropped from the log before they were posted."}),
		skipped:    with.NewCounter(prometheus.CounterOpts{Name: "sojourn_webhook_skipped_events_total", Help: "Events passed over at an operator's request."}),
		disabled:   with.NewGauge(prometheus.GaugeOpts{Name: "sojourn_webhook_disabled", Help: "1 while nothing is posted, because the endpoint answered 410."}),
		setAside:   with.NewCounter(prometheus.CounterOpts{Name: "sojourn_webhook_set_aside_total", Help: "Refused events that their partitions went on without."}),

		awaitingRetry: with.NewGauge(prometheus.GaugeOpts{Name: "sojourn_webhook_set_aside_events", Help: "Events that are set aside, and not yet accepted."}),
	}
}

// Observe gives the sender the newest states of the partitions that it serves. It never blocks:
// states that the sender has not looked at yet are replaced.
func (s *Sender) Observe(states []format.State) {
	if i := slices.IndexFunc(states, func(state format.State) bool { return state.Err == nil }); i >= 0 {
		s.backoff.setClock(states[i].Now)
	}
	select {
	case <-s.states:
	default:
	}
	s.states <- states
}

// Run posts the events that the observed states show, until ctx ends.
func (s *Sender) Run(ctx context.Context) {
	_, _ = s.secrets() // warns of a short one now, rather than at the first event
	var pool errgroup.Group
	pool.SetLimit(workers)
	defer pool.Wait() //nolint:errcheck // they return none

	name := session.WebhookPrefix + s.endpoint.Name
	for subscribed := false; ; {
		var states []format.State
		select {
		case <-ctx.Done():
			return
		case states = <-s.states:
		}
		sub, err := s.store.Catalog.Subscription(ctx, name)
		if !subscribed || errors.Is(err, session.ErrNotFound) {
			sub, err = s.store.Log.Subscribe(ctx, s.endpoint.Realm, name, session.Types(s.endpoint.Types), "now")
			subscribed = err == nil
		}
		s.storeFailure(ctx, "cannot subscribe a webhook", err)
		if err == nil {
			// During a rollout another janitor may have stored another realm, which this receiver must not get.
			configured := *sub
			configured.Realm = s.endpoint.Realm
			s.reportDisabled(&configured)
			s.startWorkers(ctx, &pool, &configured, states)
			s.startRetries(ctx, &pool, &configured, states)
		}
	}
}

func (s *Sender) readProgress(ctx context.Context, sub *format.Subscription, partitions ...int) []format.State {
	return s.store.Log.QueryStates(ctx, eventlog.StateQuery{Partitions: partitions, Subscriptions: []*format.Subscription{sub}, FailFast: true})
}

// findWaiting returns the partitions that have events to post. It asks Redis only about those whose
// log has changed since the webhook was last seen to have caught up, so an idle webhook costs nothing.
func (s *Sender) findWaiting(ctx context.Context, sub *format.Subscription, states []format.State) (waiting []int) {
	var changed []int
	for i := range states {
		if states[i].Err == nil && s.partitions[states[i].Partition].caughtUp != (place{sub.Field, states[i].Head}) {
			changed = append(changed, states[i].Partition)
		}
	}
	if len(changed) == 0 {
		return nil
	}
	for _, state := range s.readProgress(ctx, sub, changed...) {
		switch progress := state.Progress(sub); {
		case state.Err != nil, progress.Leased:
		case progress.CaughtUp():
			s.partitions[state.Partition].caughtUp = place{sub.Field, state.Head}
		default:
			waiting = append(waiting, state.Partition)
		}
	}
	return waiting
}

// startWorkers gives a worker to each partition that has events waiting, for as long as the backoff allows.
func (s *Sender) startWorkers(ctx context.Context, pool *errgroup.Group, sub *format.Subscription, states []format.State) {
	if s.backoff.blocks(s.backoff.current(sub)) {
		return
	}
	waiting := s.findWaiting(ctx, sub, states)
	// The event that has failed least is the best probe: one that is refused for good would hide that the endpoint works.
	slices.SortFunc(waiting, func(a, b int) int {
		return cmp.Compare(s.partitions[a].failures.Load(), s.partitions[b].failures.Load())
	})

	for _, number := range waiting {
		delivery := s.backoff.current(sub)
		if s.backoff.blocks(delivery) {
			return
		}
		if !s.partitions[number].taken.CompareAndSwap(false, true) {
			continue
		}
		deliver := func() error {
			defer s.partitions[number].taken.Store(false)
			s.storeFailure(ctx, "cannot read a webhook's events", s.deliverPartition(ctx, sub, number))
			return nil
		}
		if delivery.Failures > 0 {
			_ = deliver() // only one probe may go out, so the other partitions wait for its outcome
		} else {
			pool.Go(deliver)
		}
	}
}

func (s *Sender) reportDisabled(sub *format.Subscription) {
	if s.backoff.current(sub).Gone != s.backoff.urlHash {
		s.disabled.Set(0)
		return
	}
	s.disabled.Set(1)
	s.goneLog.Do(func() {
		s.log.Warn("a webhook is disabled, because it answered 410; its events wait in the log", "remedy", "sojourn webhook resume --name "+s.endpoint.Name)
	})
}

func (s *Sender) storeFailure(ctx context.Context, message string, err error) {
	if err != nil && ctx.Err() == nil {
		s.storeLog.Do(func() { s.log.Warn(message, "error", err) })
	}
}
