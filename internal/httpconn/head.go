package httpconn

import (
	"bytes"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

const maxHeaderBytes = 64 << 10

// A cost estimates the bytes of memory that net/http takes for a request head or a TLS handshake.
const (
	lineCost      = 128      // of each header, beside its text
	http2ByteCost = 64       // one compressed byte can stand for a whole header
	streamCost    = 16 << 10 // of an HTTP/2 request's goroutine and buffers

	freeCost    = 8 << 10 // a connection's first bytes, which take nothing from the budget
	maxHeadCost = maxHeaderBytes + 512*lineCost

	trustedBudget   = 24 << 20
	untrustedBudget = 8 << 20
)

// heads is the cost of a connection's request heads.
type heads struct {
	reading  atomic.Int64 // of what has been read since the connection was idle
	lastRead atomic.Int64 // of the latest read, which may hold the start of the next request
	large    atomic.Int64 // of the large heads of HTTP/2 requests in progress
	streams  atomic.Int64 // of HTTP/2 requests in progress that began while the connection was untrusted
	counted  atomic.Bool  // the connection is in a budget
}

func (c *conn) readHTTP1(p []byte) (int, error) {
	// The limit is checked only when net/http asks for more. Until then, the lines may have been a body's.
	if !c.inRequest.Load() && c.heads.reading.Load() > maxHeadCost {
		return 0, c.refuseHead()
	}
	n, err := c.Conn.Read(p)
	head := p[:n]
	if c.trusted.Load() {
		head, _, _ = bytes.Cut(head, []byte("\r\n\r\n"))
	}
	cost := len(head) + lineCost*bytes.Count(head, []byte("\n"))
	if n > 1 { // net/http reads a single byte to learn whether the client leaves
		c.heads.lastRead.Store(int64(cost))
	}
	if !c.inRequest.Load() {
		c.markActive()
		c.addHeadCost(cost)
	}
	return n, err
}

// refuseHead answers as net/http does to a head of too many bytes, and returns an error to which net/http adds no answer.
func (c *conn) refuseHead() error {
	const status = "431 Request Header Fields Too Large"
	c.closing.Store(true)
	_ = c.SetWriteDeadline(time.Now().Add(lingerTime)) // each of these fails only if the connection has been closed
	_, _ = io.WriteString(c, "HTTP/1.1 "+status+"\r\nContent-Type: text/plain; charset=utf-8\r\nConnection: close\r\n\r\n"+status)
	_ = c.CloseWrite()
	return &net.OpError{Op: "read", Err: net.ErrClosed}
}

func (c *conn) addHeadCost(cost int) {
	c.heads.reading.Add(int64(cost))
	c.updateHeadBudget()
}

// resetHeadCost prepares for the next request, whose start net/http may have read already.
func (c *conn) resetHeadCost() {
	var buffered int64
	if !c.trusted.Load() {
		buffered = c.heads.lastRead.Load()
	}
	c.heads.reading.Store(buffered)
	c.updateHeadBudget()
}

// updateHeadBudget records the connection's cost. While the budget is exceeded, it closes the connection that takes the most.
func (c *conn) updateHeadBudget() {
	l, cost := c.listener, c.heads.large.Load()
	budget := &l.trustedHeads
	if !c.trusted.Load() {
		budget = &l.untrustedHeads
		cost += c.heads.reading.Load() + c.heads.streams.Load()
	} else if !c.isHTTP2.Load() {
		cost += c.heads.reading.Load()
	}
	wasCounted := c.heads.counted.Swap(cost > freeCost)
	if cost <= freeCost && !wasCounted { // the usual case, which takes no lock
		return
	}
	budget.set(c, cost-freeCost)
	for victim := budget.removeLargestIfOver(); victim != nil; victim = budget.removeLargestIfOver() {
		l.metrics.evictedForHead.Inc()
		victim.abort()
	}
}

// headBudget bounds the sum of connections' costs.
type headBudget struct {
	max int64

	mu    sync.Mutex
	total int64
	costs map[*conn]int64
}

func (b *headBudget) set(c *conn, cost int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.total -= b.costs[c]
	delete(b.costs, c)
	if cost > 0 && !c.closed.Load() {
		b.total += cost
		b.costs[c] = cost
	}
}

func (b *headBudget) removeLargestIfOver() (largest *conn) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.total <= b.max {
		return nil
	}
	var most int64
	for c, cost := range b.costs {
		if cost > most {
			largest, most = c, cost
		}
	}
	b.total -= most
	delete(b.costs, largest)
	return largest
}
