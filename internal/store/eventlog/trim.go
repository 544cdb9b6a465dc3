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
	var err error
	states := l.QueryStates(ctx, StateQuery{FailFast: true})
	if slices.ContainsFunc(states, func(state format.State) bool { return state.IsErasing() }) {
		l.OnErasing()
	}
	logs := logsOf(states)
	for i := range logs {
		// A negative reach means that the clock was set back, which a trim has to note in the state.
		if log := &logs[i]; log.reach < 0 || log.reach > l.Scripts.LogRetention {
			err = errors.Join(err, l.trim(ctx, log, math.MaxInt64, 0))
		}
	}
	err = errors.Join(err, l.fit(ctx, logs, l.Scripts.LogBudget, format.LogKeep))
	return errors.Join(err, l.checkNodes(ctx))
}

// partitionLog is what is known of one partition's log. One that did not answer counts as empty.
type partitionLog struct {
	partition int
	bytes     int64
	reach     time.Duration // the age of its oldest event
}

func logsOf(states []format.State) (logs []partitionLog) {
	for _, state := range states {
		logs = append(logs, partitionLog{state.Partition, state.Bytes(), state.Reach()})
	}
	return logs
}

func sizesOf(logs []partitionLog) []int64 {
	sizes := make([]int64, len(logs))
	for i, log := range logs {
		sizes[i] = log.bytes
	}
	return sizes
}

func totalBytes(logs []partitionLog) (total int64) {
	for _, log := range logs {
		total += log.bytes
	}
	return total
}

// fit drops nothing while the logs are within limit. Otherwise it trims them to a little less, so that they can
// take some events before the next trim, and notes their new sizes. Events younger than minAge stay.
func (l *Log) fit(ctx context.Context, logs []partitionLog, limit int64, minAge time.Duration) error {
	if totalBytes(logs) <= limit {
		return nil
	}
	target, enough := limit-limit/16, limit-limit/32
	heavy := heavyLimit(sizesOf(logs), target)
	err := l.trimEach(ctx, logs, slices.Repeat([]int64{heavy}, len(logs)), target, minAge)

	// After a burst, a partition's share of the bytes can be less than the burst itself, and cutting to it would drop
	// all that the neighbours wrote before. So old events go first: each round halves the age below which events stay.
	var keepAge time.Duration
	for _, log := range logs {
		keepAge = max(keepAge, log.reach/2)
	}
	for ; keepAge > max(minAge, time.Second) && totalBytes(logs) > enough; keepAge /= 2 {
		kept := shares(sizesOf(logs), target)
		for i, log := range logs {
			if log.reach <= keepAge {
				kept[i] = log.bytes // a trim would drop nothing
			}
		}
		err = errors.Join(err, l.trimEach(ctx, logs, kept, target, keepAge))
	}
	if totalBytes(logs) <= enough {
		return err
	}
	return errors.Join(err, l.trimEach(ctx, logs, shares(sizesOf(logs), target), target, minAge))
}

// trimEach trims each log to the bytes that it may keep, and stops early once all together are within target.
func (l *Log) trimEach(ctx context.Context, logs []partitionLog, kept []int64, target int64, minAge time.Duration) (err error) {
	var over []int
	for i, log := range logs {
		if log.bytes > kept[i] {
			over = append(over, i)
		}
	}
	// A trim drops whole events, so the logs that are furthest over their share may free enough for all.
	slices.SortFunc(over, func(a, b int) int { return cmp.Compare(logs[b].bytes-kept[b], logs[a].bytes-kept[a]) })
	for batch := range slices.Chunk(over, trimsAtOnce) {
		if totalBytes(logs) <= target {
			break
		}
		err = errors.Join(err, script.Each(len(batch), func(i int) error { return l.trim(ctx, &logs[batch[i]], kept[batch[i]], minAge) }))
	}
	return err
}

func (l *Log) trim(ctx context.Context, log *partitionLog, size int64, minAge time.Duration) error {
	for {
		reply, err := l.Scripts.Trim(ctx, script.Call{Partition: log.partition, NoRetry: true}, script.TrimInputs{Size: int(size), MinAge: minAge})
		log.bytes, log.reach = int64(reply.Size), reply.Reach
		if err != nil || reply.Finished {
			return err
		}
	}
}
