package eventlog

import (
	"context"
	"errors"
	"maps"
	"math"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/sojourn-sessions/sojourn/internal/redis/redisconn"
	"github.com/sojourn-sessions/sojourn/internal/store/format"
	"github.com/sojourn-sessions/sojourn/internal/store/script"
)

// The logs on a node must stay below a quarter of its maxmemory, but no script can see more than one of them.
// So they are trimmed at a fifth, and each process measures them again before it can have filled the difference.
const (
	memoryShare = 5
	// streamOverhead is what a stream takes beside its events: the unused parts of its first and last node.
	streamOverhead = 8 << 10
	// minLimit is what the logs on a node may always take.
	minLimit = 1 << 20
	// maxExcess is how far events that are too young for the budget may take a node's logs beyond it.
	maxExcess = 1 << 30
	// firstCheckAt is what a process appends to a node before it first measures the logs there.
	firstCheckAt = minLimit / 32

	// One user or visitor may write this part of the log's limit at once, and minAllowance in any case.
	allowanceShare = 10
	minAllowance   = 2 << 20
)

// node is what this process knows of the logs on one primary.
type node struct {
	addr      string
	maxMemory atomic.Int64 // 0 if it has none
	appended  atomic.Int64 // by this process, ever
	checkAt   atomic.Int64 // the value of appended at which to measure the logs again
}

// nodeOf returns nil while the partition has no primary.
func (l *Log) nodeOf(ctx context.Context, partition int) *node {
	addr, err := l.Scripts.Conn.PrimaryOf(ctx, l.Scripts.In(partition, format.LogKey))
	if err != nil {
		return nil
	}
	known, found := l.nodes.Load(addr)
	if !found {
		fresh := &node{addr: addr}
		fresh.checkAt.Store(firstCheckAt)
		known, _ = l.nodes.LoadOrStore(addr, fresh)
	}
	return known.(*node)
}

// noteAppend counts what a script has appended. When a check of that node's logs is due, the writer waits for
// it, so that writers cannot outrun the trimming.
func (l *Log) noteAppend(ctx context.Context, partition int, bytes int64) {
	n := l.nodeOf(ctx, partition)
	if n == nil || n.appended.Add(bytes) < n.checkAt.Load() {
		return
	}
	done := l.checks.DoChan(n.addr, func() (any, error) {
		// Other writers wait for the result, so it must not fail because this one's caller has left.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), redisconn.Timeout)
		defer cancel()
		return l.checkNode(ctx, n, l.partitionsByNode(ctx)[n])
	})
	select {
	case <-done:
	case <-ctx.Done():
	case <-time.After(failFastTimeout):
	}
}

func (l *Log) partitionsByNode(ctx context.Context) map[*node][]int {
	byNode := map[*node][]int{}
	for p := range l.Scripts.Config.Partitions {
		if n := l.nodeOf(ctx, p); n != nil {
			byNode[n] = append(byNode[n], p)
		}
	}
	return byNode
}

// checkNodes applies each node's limit, and sets the writers' allowance by the smallest.
func (l *Log) checkNodes(ctx context.Context) error {
	byNode := l.partitionsByNode(ctx)
	nodes := slices.Collect(maps.Keys(byNode))
	limits := make([]int64, len(nodes))
	err := script.Each(len(nodes), func(i int) (err error) {
		limits[i], err = l.checkNode(ctx, nodes[i], byNode[nodes[i]])
		return err
	})
	l.setAllowance(slices.Min(append(limits, l.Scripts.LogBudget)))
	return err
}

func (l *Log) setAllowance(limit int64) {
	l.Scripts.Allowance.Store(max(limit/allowanceShare, minAllowance))
}

// checkNode trims the logs on one node to its limit, however young their events are, and schedules the next check.
func (l *Log) checkNode(ctx context.Context, n *node, partitions []int) (limit int64, err error) {
	if len(partitions) == 0 { // they have moved to another node
		return 0, nil
	}
	appended := n.appended.Load()
	states := l.QueryStates(ctx, StateQuery{Partitions: partitions, FailFast: true})
	logs := logsOf(states)
	err = errors.Join(format.FirstError(states), l.readMaxMemory(ctx, n, partitions[0]))
	limit = l.limitOf(n, len(logs))
	err = errors.Join(err, l.fit(ctx, logs, limit, 0))

	// Other processes write too, so this one checks again after it has used an eighth of what is free.
	untilCheck := max((limit-totalBytes(logs))/8, limit/32)
	if err != nil {
		untilCheck = min(untilCheck, minLimit)
	}
	n.checkAt.Store(appended + untilCheck)
	return limit, err
}

// limitOf returns how many bytes that many logs may take on a node.
func (l *Log) limitOf(n *node, logs int) int64 {
	limit := int64(math.MaxInt64) // a command does not know the budget
	if l.Scripts.LogRetention > 0 {
		limit = l.Scripts.LogBudget + maxExcess
	}
	if share := n.maxMemory.Load() / memoryShare; share > 0 {
		limit = min(limit, max(share-streamOverhead*int64(logs), share/2, minLimit))
	}
	return limit
}

func (l *Log) readMaxMemory(ctx context.Context, n *node, partition int) error {
	ctx, cancel := context.WithTimeout(ctx, failFastTimeout)
	defer cancel()
	info := redis.NewInfoCmd(ctx, "info", "memory")
	if _, err := l.Scripts.Conn.Read(ctx, l.Scripts.In(partition, format.LogKey), info); err != nil {
		return err
	}
	limit, _ := strconv.ParseInt(info.Item("Memory", "maxmemory"), 10, 64) // a field that is left out is 0
	empty, _ := strconv.ParseInt(info.Item("Memory", "used_memory_startup"), 10, 64)
	if limit <= empty {
		limit = 0 // Redis would be full even without any data, so dropping events would let nobody log in
	}
	n.maxMemory.Store(limit)
	return nil
}
