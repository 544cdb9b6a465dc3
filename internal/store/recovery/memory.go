package recovery

import (
	"cmp"
	"encoding/binary"
	"iter"
	"slices"

	"github.com/sojourn-sessions/sojourn/internal/store/format"
)

const (
	// MaxBytes bounds what a process remembers, which is some 400,000 logouts.
	MaxBytes = 24 << 20
	// chunkBytes is the size of the pieces in which entries are kept and forgotten.
	chunkBytes = 1 << 10
)

// entries is a partition's journal as far as this process has it, in the order in which it came.
// Entries are packed into chunks, so that the garbage collector has few pointers to follow.
type entries struct {
	chunks [][]byte // each entry follows its length
	bytes  int
}

// add returns by how many bytes the memory has grown.
func (e *entries) add(entry format.JournalEntry) int {
	before, size := e.bytes, binary.MaxVarintLen32+len(entry)
	if last := len(e.chunks) - 1; last < 0 || len(e.chunks[last])+size > cap(e.chunks[last]) {
		chunk := slices.Grow([]byte(nil), max(size, chunkBytes))
		e.chunks = append(e.chunks, chunk)
		e.bytes += cap(chunk)
	}
	last := &e.chunks[len(e.chunks)-1]
	*last = append(binary.AppendUvarint(*last, uint64(len(entry))), entry...)
	return e.bytes - before
}

// forgetOldest drops the oldest eighth, and returns how many bytes that has freed.
func (e *entries) forgetOldest() int {
	before, n := e.bytes, (len(e.chunks)+7)/8
	for _, chunk := range e.chunks[:n] {
		e.bytes -= cap(chunk)
	}
	e.chunks = slices.Delete(e.chunks, 0, n)
	return before - e.bytes
}

func (e *entries) all() iter.Seq[format.JournalEntry] {
	return func(yield func(format.JournalEntry) bool) {
		for _, chunk := range e.chunks {
			for len(chunk) > 0 {
				length, n := binary.Uvarint(chunk)
				end := n + int(length) //nolint:gosec // add wrote it
				if !yield(chunk[n:end]) {
					return
				}
				chunk = chunk[end:]
			}
		}
	}
}

// memory holds a partition's entries. Those that lock, unlock or erase are kept apart, because
// ending the partition's sessions makes up for the loss of any other entry, but not of those.
type memory struct {
	sessions, locks entries
	// recent holds the numbers of the last entries. Most come twice: with a script's reply, and published.
	recent [16]int64
	next   int
}

// add returns by how many bytes the memory has grown.
func (m *memory) add(entry format.JournalEntry) int {
	if slices.Contains(m.recent[:], entry.Number()) {
		return 0
	}
	m.recent[m.next] = entry.Number()
	m.next = (m.next + 1) % len(m.recent)
	for item := range entry.Items() {
		if kind := string(item.Kind); kind == format.ItemLock || kind == format.ItemEraseUser || kind == format.ItemEraseVisitor {
			return m.locks.add(entry)
		}
	}
	return m.sessions.add(entry)
}

func (m *memory) bytes() int { return m.sessions.bytes + m.locks.bytes }

// forgetOldest frees some bytes, and returns how many. Locks go only once they take most of the memory.
func (m *memory) forgetOldest() int {
	if m.locks.bytes > m.sessions.bytes {
		return m.locks.forgetOldest()
	}
	return m.sessions.forgetOldest()
}

// after returns, oldest first, the entries above a number that were not made in the history of since.
func (m *memory) after(number, since int64) (found []format.JournalEntry) {
	for _, kept := range []*entries{&m.sessions, &m.locks} {
		for entry := range kept.all() {
			if entry.Number() > number && entry.Since() != since {
				found = append(found, entry)
			}
		}
	}
	slices.SortFunc(found, func(a, b format.JournalEntry) int { return cmp.Compare(a.Number(), b.Number()) })
	return found
}
