// Package eventlog reads the partitions' logs, by position, by user and by subscription, and trims them.
package eventlog

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/sojourn-sessions/sojourn/internal/store/catalog"
	"github.com/sojourn-sessions/sojourn/internal/store/format"
	"github.com/sojourn-sessions/sojourn/internal/store/script"
)

// searchTime bounds a request's search of the log for events that it wants.
const searchTime = time.Second

// Log is the logs of all of a store's partitions. It is safe for concurrent use.
type Log struct {
	Scripts *script.Runner
	Catalog *catalog.Catalog
	// OnErasing is called when a trim finds that an erasure has yet to reach a log.
	OnErasing func()

	nodes    sync.Map           // a *node for each primary's address
	checks   singleflight.Group // the calls of checkNode, by address
	trimSoon chan struct{}
}

// New returns the logs that a runner's scripts append to. Call it before any script runs.
func New(scripts *script.Runner, catalog *catalog.Catalog) *Log {
	l := &Log{Scripts: scripts, Catalog: catalog, trimSoon: make(chan struct{}, 1)}
	scripts.OnAppend = l.noteAppend
	if scripts.LogRetention > 0 {
		l.setAllowance(scripts.LogBudget)
	}
	return l
}

// Chunk is one bounded read of a partition's log.
type Chunk struct {
	Partition int
	Entries   []format.Entry
	Bytes     int // of the entries' data
	Reached   format.Position
	// Lost is how many events were dropped before the first one read. It is negative if the
	// log has been rewound past the position asked for.
	Lost  int64
	AtEnd bool
}

func (l *Log) decodeChunk(partition int, reply script.ReadReply, err error) (Chunk, error) {
	chunk := Chunk{Partition: partition, Reached: format.ParsePosition(reply.Reached), Lost: int64(reply.Lost), AtEnd: reply.AtEnd}
	for _, values := range reply.Entries {
		entry, err := format.DecodeEntry(l.Scripts.KeyPrefix, partition, values)
		if err != nil {
			return Chunk{}, err
		}
		chunk.Entries = append(chunk.Entries, entry)
		chunk.Bytes += entry.Bytes
	}
	return chunk, err
}

// Read reads the events after a position.
func (l *Log) Read(ctx context.Context, partition int, after format.Position, maxBytes int) (Chunk, error) {
	reply, err := l.Scripts.Read(ctx, script.Call{Partition: partition, NoRetry: true},
		script.ReadInputs{Position: after.String(), Count: 1000, Bytes: maxBytes})
	return l.decodeChunk(partition, reply, err)
}
