package eventlog

import (
	"context"
	"slices"
	"time"

	"github.com/sojourn-sessions/sojourn/internal/redis/redisconn"
	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store/format"
	"github.com/sojourn-sessions/sojourn/internal/store/script"
)

// failFastTimeout is how long a FailFast query waits for a silent node.
const failFastTimeout = 500 * time.Millisecond

// StateQuery says what to read of the partitions' states. The zero value reads format.StateSummary
// of every partition.
type StateQuery struct {
	// Partitions are those to read; all if it is empty.
	Partitions []int
	// Subscriptions adds their positions, which State.Progress needs.
	Subscriptions []*format.Subscription
	// AllPositions adds every position, even those of deleted subscriptions. It is too costly for polling.
	AllPositions bool
	// Completeness adds what State.CompleteSince needs.
	Completeness bool
	// HeadOnly reads State.Head in place of the summary.
	HeadOnly bool
	// FailFast soon gives up on a silent node. It is for work that can go on without that node.
	FailFast bool
}

// fields returns nil for the whole hash.
func (q *StateQuery) fields() []string {
	if q.AllPositions {
		return nil
	}
	fields := slices.Clip(format.StateSummary)
	if q.HeadOnly {
		fields = []string{format.StateHead}
	}
	if q.Completeness {
		fields = append(fields, format.StateCompleteness...)
	}
	for _, sub := range q.Subscriptions {
		fields = append(fields, sub.StateFields()...)
	}
	return slices.Compact(slices.Sorted(slices.Values(fields)))
}

// ReadStates reads the summary of the given partitions, or of all if there are none.
func (l *Log) ReadStates(ctx context.Context, partitions ...int) []format.State {
	return l.QueryStates(ctx, StateQuery{Partitions: partitions})
}

// QueryStates returns one state for each partition asked for, in their order.
func (l *Log) QueryStates(ctx context.Context, query StateQuery) []format.State {
	partitions, timeout := query.Partitions, redisconn.Timeout
	if len(partitions) == 0 {
		partitions = l.Scripts.AllPartitions()
	}
	if query.FailFast {
		timeout = failFastTimeout
	}
	states, keys := make([]format.State, len(partitions)), l.Scripts.InEach(partitions, format.StateKey)
	for i, p := range partitions {
		states[i] = format.State{Partition: p, Err: script.ErrNotOpen}
	}
	if !l.Scripts.Opened.Load() {
		return states
	}
	for i, hash := range l.Scripts.Conn.ReadHashes(ctx, keys, query.fields(), timeout) {
		states[i].Err = session.Unavailable(hash.Err)
		if hash.Err == nil {
			states[i].Now, states[i].Fields = session.TimeOf(hash.Now), hash.Fields
			states[i].Head = format.ParsePosition(hash.Fields[format.StateHead])
		}
	}
	return states
}

// ReadProgress reads every partition's summary, and the positions of the subscriptions.
func (l *Log) ReadProgress(ctx context.Context, subs ...*format.Subscription) []format.State {
	return l.QueryStates(ctx, StateQuery{Subscriptions: subs})
}
