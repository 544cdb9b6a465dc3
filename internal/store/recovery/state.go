package recovery

import (
	"context"
	"strconv"

	"github.com/redis/go-redis/v9"

	"github.com/sojourn-sessions/sojourn/internal/redis/redisconn"
	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store/format"
	"github.com/sojourn-sessions/sojourn/internal/store/script"
)

// State is what a partition has noted about its history. The fields of format/journal.go explain each.
type State struct {
	Partition                    int
	Err                          error
	Now, RepairedAt, AbandonedAt session.Time

	unsettledAt          session.Time
	history              string
	since, last, covered int64
	cutoffs, stamp       string
}

var stateFields = []string{
	format.StateHistory, format.StateHistorySince, format.StateJournalLast, format.StateJournalCovered, format.StateUnsettledAt,
	format.StateRepairedAt, format.StateAbandonedAt, format.StateCutoffs, format.StateStamp,
}

// ReadStates reads the states of some partitions. A key of another type counts as an empty state.
func ReadStates(ctx context.Context, scripts *script.Runner, partitions []int) []State {
	states := make([]State, len(partitions))
	hashes := scripts.Conn.ReadHashes(ctx, scripts.InEach(partitions, format.StateKey), stateFields, redisconn.Timeout)
	for i, partition := range partitions {
		hash := hashes[i]
		number := func(field string) int64 {
			n, _ := strconv.ParseInt(hash.Fields[field], 10, 64) // an absent field is 0
			return n
		}
		states[i] = State{
			Partition: partition, Now: session.TimeOf(hash.Now), unsettledAt: session.Time(number(format.StateUnsettledAt)),
			RepairedAt: session.Time(number(format.StateRepairedAt)), AbandonedAt: session.Time(number(format.StateAbandonedAt)),
			history: hash.Fields[format.StateHistory], since: number(format.StateHistorySince),
			last: number(format.StateJournalLast), covered: number(format.StateJournalCovered),
			cutoffs: hash.Fields[format.StateCutoffs], stamp: hash.Fields[format.StateStamp],
		}
		if !redis.HasErrorPrefix(hash.Err, "WRONGTYPE") {
			states[i].Err = hash.Err
		}
	}
	return states
}

// States reads the state of every partition.
func (r *Recovery) States(ctx context.Context) []State {
	return ReadStates(ctx, r.scripts, r.scripts.AllPartitions())
}
