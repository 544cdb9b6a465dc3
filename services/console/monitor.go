package console

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sojourn-sessions/sojourn/internal/pause"
	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store"
	"github.com/sojourn-sessions/sojourn/internal/store/eventlog"
	"github.com/sojourn-sessions/sojourn/internal/store/format"
)

const (
	followInterval = 500 * time.Millisecond
	// followsAtOnce bounds how many reads of the log a validation can wait behind.
	followsAtOnce = 2
	// maxLag is how far the monitor may be behind the log before the overview says so.
	maxLag = 5 * time.Second
)

// monitor reads the whole log once, and then each new event, so that no page has to.
type monitor struct {
	store *store.Store
	index *eventlog.Index

	mu            sync.Mutex
	activities    map[string]*activity // by realm
	counted       []format.Position    // by partition: the last event in the activities
	isKnown       []bool               // by partition: it has answered
	lostAt        session.Time         // when Redis was last found to have lost events
	completeSince session.Time         // from which no event is missing from the activities
	currentAt     time.Time            // when the last round that reached every log's end began
}

func newMonitor(sessions *store.Store) *monitor {
	return &monitor{
		store: sessions, index: sessions.Log.NewIndex(), counted: make([]format.Position, sessions.Partitions()),
		isKnown: make([]bool, sessions.Partitions()), activities: map[string]*activity{session.DefaultRealm: newActivity()},
	}
}

func (m *monitor) run(ctx context.Context) {
	for running := true; running; running = pause.For(ctx, followInterval) {
		m.runOnce(ctx)
	}
}

// runOnce brings every partition that answers up to date. The overview reports those that do not.
func (m *monitor) runOnce(ctx context.Context) {
	// The first reading is of the whole state, whose counters name the realms that have no event left.
	isFirst := !slices.Contains(m.isKnown, true)
	began, states := time.Now(), m.store.Log.QueryStates(ctx, eventlog.StateQuery{AllPositions: isFirst, Completeness: true, FailFast: !isFirst})
	var group errgroup.Group
	group.SetLimit(followsAtOnce)
	for i := range states {
		if state := &states[i]; state.Err == nil {
			group.Go(func() error { return m.follow(ctx, state) })
		}
	}
	if cmp.Or(group.Wait(), format.FirstError(states)) == nil {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.currentAt = began
	}
}

func (m *monitor) follow(ctx context.Context, state *format.State) error {
	for {
		chunk, err := m.index.Follow(ctx, state)
		if err != nil {
			return err
		}
		m.add(state, chunk)
		if chunk.AtEnd || chunk.Reached.Sequence >= state.Head.Sequence {
			return nil
		}
	}
}

func (m *monitor) add(state *format.State, chunk eventlog.Chunk) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.completeSince = max(m.completeSince, state.RestartedAt())
	if chunk.Lost < 0 {
		m.lostAt, m.completeSince = state.Now, max(m.completeSince, state.Now)
	} else if chunk.Lost > 0 || !m.isKnown[state.Partition] {
		m.isKnown[state.Partition], m.completeSince = true, max(m.completeSince, state.CompleteSince())
		for _, realm := range state.Realms() {
			m.activityOf(realm)
		}
	}
	counted := &m.counted[state.Partition]
	for i := range chunk.Entries {
		// After a failover the index reads a log again, and its new events may reuse sequence numbers.
		entry := &chunk.Entries[i]
		if cmp.Or(cmp.Compare(entry.Position.At, counted.At), cmp.Compare(entry.Position.Sequence, counted.Sequence)) > 0 {
			m.activityOf(entry.Event.Realm).add(&entry.Event)
			*counted = entry.Position
		}
	}
}

func (m *monitor) activityOf(realm string) *activity {
	if m.activities[realm] == nil {
		m.activities[strings.Clone(realm)] = newActivity()
	}
	return m.activities[realm]
}

// realms lists the default realm, and then the others by name.
func (m *monitor) realms() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	others := slices.DeleteFunc(slices.Sorted(maps.Keys(m.activities)), func(realm string) bool { return realm == session.DefaultRealm })
	return append([]string{session.DefaultRealm}, others...)
}

func (m *monitor) isActive(realm string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.activities[realm] != nil && m.activities[realm].hasEvents
}

// summary is what the monitor knows of one realm.
type summary struct {
	bars                  []counts
	Recent                []ending
	CompleteSince, LostAt session.Time
	IsBehind              bool
}

func (m *monitor) summarise(realm string, p period, start session.Time) summary {
	m.mu.Lock()
	defer m.mu.Unlock()
	known := cmp.Or(m.activities[realm], newActivity())
	return summary{known.bars(p, start), slices.Clone(known.recent), m.completeSince, m.lostAt, time.Since(m.currentAt) > maxLag}
}
