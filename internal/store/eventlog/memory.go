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
	// minRoom is what the logs on a node may always take.
	minRoom = 1 << 20
	// maxExcess is how far events that are too young for the budget may take a node's logs beyond it.
	maxExcess = 1 << 30
	// minCredit is what a process appends to a node before it first measures the logs there.
	minCredit = minRoom / 32

	// One user or visitor may write this part of the log's room at once, and minAllowance in any case.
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
		fresh.checkAt.Store(minCredit)
		known, _ = l.nodes.LoadOrStore(addr, fresh)
	}
	return known.(*node)
}

// noteAppend counts what a script has appended. When a measurement of that node's logs is due, it waits for
// that and for any trim, so that writers cannot outrun the trimming.
func (l *Log) noteAppend(ctx context.Context, partition int, bytes int64) {
	n := l.nodeOf(ctx, partition)
	if n == nil || n.appended.Add(bytes) < n.checkAt.Load() {
		return
	}
	done := l.checks.DoChan(n.addr, func() (any, error) {
		// Other writers wait for the result, so it must not fail because this one's caller has left.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), redisconn.Timeout)
		defer cancel()
		return nil, l.checkNode(ctx, n)
	})
	select {
	case <-done:
	case <-ctx.Done():
	case <-time.After(quickPatience):
	}
}

// checkNode measures the logs on one node, trims them if need be, and decides when to do so again.
func (l *Log) checkNode(ctx context.Context, n *node) error {
	appended := n.appended.Load()
	var partitions []int
	for p := range l.Scripts.Config.Partitions {
		if l.nodeOf(ctx, p) == n {
			partitions = append(partitions, p)
		}
	}
	if len(partitions) == 0 {
		return nil
	}
	var logs []partitionLog
	states := l.QueryStates(ctx, StateQuery{Partitions: partitions, Quickly: true})
	for i := range states {
		logs = append(logs, logOf(&states[i]))
	}
	room, err := l.fitNode(ctx, n, logs)
	next := credit(room, logs)
	if err = errors.Join(err, format.FirstError(states)); err != nil {
		next = min(next, minRoom)
	}
	n.checkAt.Store(appended + next)
	return err
}

// credit is how much a process may append before it measures the logs again. It allows for other processes.
func credit(room int64, logs []partitionLog) int64 { return max((room-totalBytes(logs))/8, room/32) }

// fitNodes applies each node's limit, and sets the writers' allowance by the smallest.
func (l *Log) fitNodes(ctx context.Context, logs []partitionLog) error {
	byNode := map[*node][]partitionLog{}
	for _, log := range logs {
		if n := l.nodeOf(ctx, log.partition); n != nil {
			byNode[n] = append(byNode[n], log)
		}
	}
	nodes := slices.Collect(maps.Keys(byNode))
	rooms := make([]int64, len(nodes))
	err := script.Each(len(nodes), func(i int) (err error) {
		n := nodes[i]
		rooms[i], err = l.fitNode(ctx, n, byNode[n])
		// The room may have shrunk, or other processes may have used it.
		n.checkAt.Store(min(n.checkAt.Load(), n.appended.Load()+credit(rooms[i], byNode[n])))
		return err
	})
	l.setAllowance(slices.Min(append(rooms, l.Scripts.LogBudget)))
	return err
}

func (l *Log) setAllowance(room int64) {
	l.Scripts.Allowance.Store(max(room/allowanceShare, minAllowance))
}

// fitNode trims the logs of one node to the room that they have there, however young their events are.
func (l *Log) fitNode(ctx context.Context, n *node, logs []partitionLog) (room int64, err error) {
	err = l.readMaxMemory(ctx, n, logs[0].partition)
	room = math.MaxInt64 // a command does not know the budget
	if l.Scripts.LogRetention > 0 {
		room = l.Scripts.LogBudget + maxExcess
	}
	if limit := n.maxMemory.Load(); limit > 0 {
		room = min(room, max(limit/memoryShare-streamOverhead*int64(len(logs)), limit/memoryShare/2, minRoom))
	}
	return room, errors.Join(err, l.fit(ctx, logs, room, 0))
}

func (l *Log) readMaxMemory(ctx context.Context, n *node, partition int) error {
	ctx, cancel := context.WithTimeout(ctx, quickPatience)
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
