package api

import (
	"container/list"
	"sync"
	"time"
)

const (
	// smallBytes is the largest body or answer that is not counted. It is about what its connection takes anyway.
	smallBytes = 8 << 10
	// budgetBytes is shared by large bodies and large answers. A body counts twice, for the copy that decoding makes.
	budgetBytes = 32 << 20
	// bodyGrace is how long a transfer is safe from being cut off for a body.
	bodyGrace = 250 * time.Millisecond
)

// byteBudget bounds the memory of large bodies and answers. It makes room by cutting off the oldest one
// that is still being transferred, so slow clients cannot keep quick ones out.
type byteBudget struct {
	mu        sync.Mutex
	used      int
	transfers list.List // of *transfer, oldest first
}

// transfer is a body or an answer that moves at its client's pace.
type transfer struct {
	bytes       int
	setDeadline func(time.Time) error // of its reads or writes

	began   time.Time
	element *list.Element // nil once it has been cut off
}

// beginBody reserves a body's bytes, and returns false if there is no room. Bodies get only half
// of the budget, because a body can be refused, and an answer cannot.
func (b *byteBudget) beginBody(t *transfer) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.makeRoom(budgetBytes/2-t.bytes, bodyGrace) {
		return false
	}
	b.add(t)
	return true
}

// beginAnswer reserves an answer's bytes.
func (b *byteBudget) beginAnswer(t *transfer) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.makeRoom(budgetBytes-t.bytes, 0)
	b.add(t)
}

func (b *byteBudget) add(t *transfer) {
	b.used += t.bytes
	t.began = time.Now()
	t.element = b.transfers.PushBack(t)
}

// makeRoom cuts off transfers of at least minAge, and reports whether no more than target is used afterwards.
func (b *byteBudget) makeRoom(target int, minAge time.Duration) bool {
	for b.used > target {
		front := b.transfers.Front()
		if front == nil || time.Since(front.Value.(*transfer).began) < minAge {
			return false
		}
		oldest := b.transfers.Remove(front).(*transfer)
		b.used -= oldest.bytes
		oldest.element = nil
		_ = oldest.setDeadline(oldest.began) // it fails only if the connection has already closed
	}
	return true
}

// finish returns false if a transfer was cut off. Otherwise its bytes stay reserved until release.
func (b *byteBudget) finish(t *transfer) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if t.element == nil {
		return false
	}
	b.transfers.Remove(t.element)
	return true
}

func (b *byteBudget) release(bytes int) {
	if bytes > 0 {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.used -= bytes
	}
}
