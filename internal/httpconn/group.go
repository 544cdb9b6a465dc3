package httpconn

import (
	"container/list"
	"sync"
	"sync/atomic"
	"time"
)

// group is a set of connections that share a limit. Each takes an amount of it: 1, or a number of bytes.
type group struct {
	limit int

	queue   sync.Mutex   // held by the first of the connections that wait for room
	waiting atomic.Int32 // how many wait for room

	mu       sync.Mutex
	used     int
	members  list.List // of *member, oldest first
	elements map[*conn]*list.Element
}

type member struct {
	conn   *conn
	amount int
	joined time.Time
}

// add waits in line until there is room for a connection. Meanwhile it calls evict, which reports whether it closed another.
func (g *group) add(c *conn, amount int, evict func() bool) {
	if g.waiting.Load() == 0 && g.put(c, amount) {
		return
	}
	g.waiting.Add(1)
	defer g.waiting.Add(-1)
	g.queue.Lock()
	defer g.queue.Unlock()
	for !g.put(c, amount) {
		if !evict() {
			time.Sleep(time.Millisecond) // members become evictable as time passes, so there is no event to wait for
		}
	}
}

// put adds a connection or changes its amount, and returns false if there is no room. It ignores a closed connection.
func (g *group) put(c *conn, amount int) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if c.closed.Load() {
		return true
	}
	element, growth := g.elements[c], amount
	if element != nil {
		growth -= element.Value.(*member).amount
	}
	if growth > g.limit-g.used {
		return false
	}
	g.used += growth
	if element != nil {
		element.Value.(*member).amount = amount
		return true
	}
	if g.elements == nil {
		g.elements = map[*conn]*list.Element{}
	}
	g.elements[c] = g.members.PushBack(&member{conn: c, amount: amount, joined: time.Now()})
	return true
}

// remove takes a connection out, and returns how long it was a member.
func (g *group) remove(c *conn) time.Duration {
	g.mu.Lock()
	defer g.mu.Unlock()
	element := g.elements[c]
	if element == nil {
		return 0
	}
	delete(g.elements, c)
	m := g.members.Remove(element).(*member)
	g.used -= m.amount
	return time.Since(m.joined)
}

// oldest returns the first connection that has been a member for minAge and matches, or nil.
func (g *group) oldest(minAge time.Duration, matches func(*conn) bool) *conn {
	g.mu.Lock()
	defer g.mu.Unlock()
	latest := time.Now().Add(-minAge)
	for element := g.members.Front(); element != nil; element = element.Next() {
		if m := element.Value.(*member); m.joined.After(latest) {
			break
		} else if matches(m.conn) {
			return m.conn
		}
	}
	return nil
}

// joinedWithin reports whether any member is younger than age.
func (g *group) joinedWithin(age time.Duration) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	newest := g.members.Back()
	return newest != nil && time.Since(newest.Value.(*member).joined) < age
}

func (g *group) size() int {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.members.Len()
}

func (g *group) all() (conns []*conn) {
	g.oldest(0, func(c *conn) bool { conns = append(conns, c); return false })
	return conns
}

func (g *group) isFull() bool { return g.waiting.Load() > 0 }
