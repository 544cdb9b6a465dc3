package recovery

import (
	"encoding/binary"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/internal/store/format"
	"github.com/sojourn-sessions/sojourn/internal/store/script"
)

const partitions = 256

func newRecovery() *Recovery {
	return New(script.NewRunner(nil, script.Config{KeyPrefix: "test", Partitions: partitions}))
}

func entry(partition int, number uint64, kind, name, value string) format.JournalEntry {
	e := []byte(format.Tag(partition, partitions))
	for _, n := range []uint64{1, number - 1, number} {
		e = binary.BigEndian.AppendUint64(e, n)
	}
	e = append(e, kind...)
	for _, text := range []string{name, value} {
		e = append(binary.BigEndian.AppendUint16(e, uint16(len(text))), text...)
	}
	return e
}

func logout(partition int, number uint64) format.JournalEntry {
	return entry(partition, number, format.ItemRevoke, "3kTq9ZbX0mWc7R", "logout")
}

func heapBytes() int {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

//nolint:paralleltest // it measures the heap
func TestAFloodIsBoundedAndCostsNeitherLocksNorOtherPartitions(t *testing.T) {
	r, before := newRecovery(), heapBytes()
	lock, neighbour := entry(0, 1, format.ItemLock, "mallory", "a lock"), logout(1, 1)
	r.Remember(lock)
	r.Remember(neighbour)

	const flood = 1_500_000
	for n := range uint64(flood) {
		r.Remember(logout(0, n+2))
	}

	assert.Less(t, heapBytes()-before, 32<<20)
	kept := r.partitions[0].memory.after(0, 0)
	assert.Equal(t, lock, kept[0])
	assert.EqualValues(t, flood+1, kept[len(kept)-1].Number())
	assert.Greater(t, len(kept), 350_000)
	assert.Equal(t, []format.JournalEntry{neighbour}, r.partitions[1].memory.after(0, 0))
}

func TestAnEntryIsKeptOnceAndAnythingElseNotAtAll(t *testing.T) {
	t.Parallel()
	r, whole := newRecovery(), logout(3, 7)

	for length := range whole {
		r.Remember(whole[:length])
	}
	r.Remember(append([]byte("???"), whole[3:]...))
	require.Zero(t, r.bytes)

	r.Remember(whole)
	r.Remember(logout(3, 5))
	r.Remember(whole)
	assert.Equal(t, []format.JournalEntry{logout(3, 5), whole}, r.partitions[3].memory.after(0, 0))
}
