package eventlog

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/sojourn-sessions/sojourn/internal/store/format"
	"github.com/sojourn-sessions/sojourn/internal/store/script"
)

// trimsAtOnce bounds how many trims a validation can wait behind.
const trimsAtOnce = 32

// TrimRegularly calls Trim until ctx ends. What fails is tried again the next time.
func (l *Log) TrimRegularly(ctx context.Context) {
	ticker := time.NewTicker(min(max(l.Scripts.LogRetention/10, time.Second), 10*time.Second))
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		case <-l.trimSoon:
		}
		_ = l.Trim(ctx)
	}
}

// TrimSoon makes TrimRegularly act now, as it must when a node's maxmemory has changed.
func (l *Log) TrimSoon() {
	select {
	case l.trimSoon <- struct{}{}:
	default:
	}
}

// Trim applies the retention, the store's budget and each node's memory limit to the partitions that answer.
func (l *Log) Trim(ctx context.Context) error {
	var logs []partitionLog
	var failures []error
	for _, state := range l.QueryStates(ctx, StateQuery{Quickly: true}) {
		log := logOf(&state)
		// A negative reach means that the clock was set back, which a trim has to note in the state.
		if reach := state.Reach(); reach < 0 || reach > l.Scripts.LogRetention {
			failures = append(failures, l.trim(ctx, &log, math.MaxInt64, 0))
		}
		logs = append(logs, log)
	}
	return errors.Join(append(failures, l.fit(ctx, logs, l.Scripts.LogBudget, format.LogKeep), l.fitNodes(ctx, logs))...)
}

// partitionLog is what is known of one partition's log. One that did not answer counts as empty.
type partitionLog struct {
	partition int
	bytes     int64
}

func logOf(state *format.State) partitionLog {
	return partitionLog{state.Partition, state.Bytes()}
}

func totalBytes(logs []partitionLog) (total int64) {
	for _, log := range logs {
		total += log.bytes
	}
	return total
}

// fit drops nothing while the logs are within room. Otherwise it trims them to a little less, so that they can
// take some events before the next trim, and notes their new sizes. Events younger than minAge stay.
func (l *Log) fit(ctx context.Context, logs []partitionLog, room int64, minAge time.Duration) (err error) {
	if totalBytes(logs) <= room {
		return nil
	}
	room -= room / 16
	sizes := make([]int64, len(logs))
	for i, log := range logs {
		sizes[i] = log.bytes
	}
	kept := shares(sizes, room)
	var over []int
	for i, log := range logs {
		if log.bytes > kept[i] {
			over = append(over, i)
		}
	}
	// A trim drops whole events, so the logs that are furthest over their share may free enough for all.
	slices.SortFunc(over, func(a, b int) int { return cmp.Compare(sizes[b]-kept[b], sizes[a]-kept[a]) })
	for batch := range slices.Chunk(over, trimsAtOnce) {
		if totalBytes(logs) <= room {
			break
		}
		err = errors.Join(err, script.Each(len(batch), func(i int) error { return l.trim(ctx, &logs[batch[i]], kept[batch[i]], minAge) }))
	}
	return err
}

func (l *Log) trim(ctx context.Context, log *partitionLog, size int64, minAge time.Duration) error {
	for {
		reply, err := l.Scripts.Trim(ctx, script.Call{Partition: log.partition, Impatient: true}, script.TrimInputs{Size: int(size), MinAge: minAge})
		if err != nil {
			return err
		}
		if log.bytes = int64(reply.Size); reply.Finished {
			return nil
		}
	}
}
