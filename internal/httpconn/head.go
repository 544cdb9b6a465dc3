package httpconn

import (
	"bytes"
	"io"
	"net"
	"time"
)

// A head's cost estimates the memory that net/http takes for it: its bytes, and lineCost for each header.
const (
	lineCost = 128
	// maxHeadLines is needed because a head of very short headers takes 25 times its size.
	maxHeadLines = 500
	// smallHead is the most that a head may cost without a part of the budget.
	smallHead = 8 << 10
	// largestHead is reserved while a large head arrives, so that no head can run out of room halfway.
	largestHead     = 192 << 10
	largeHeadBudget = 16 << 20
)

// MaxHeaderBytes is the value of http.Server.MaxHeaderBytes for which the budget is made.
const MaxHeaderBytes = 64 << 10

// head is what a connection has read of its current request head, or of its TLS handshake.
type head struct {
	lines, cost int
	inLine      bool // a line has begun and not ended
	refused     bool
	reserved    bool // it holds largestHead of the budget
	held        int  // of the budget, apart from that reservation
}

// countLines counts up to the empty line that ends the head, and reports whether there are few enough.
func (h *head) countLines(data []byte) bool {
	if lines := h.lines + bytes.Count(data, []byte{'\n'}); lines <= maxHeadLines && bytes.HasSuffix(data, []byte("\r\n\r\n")) {
		h.lines, h.inLine = lines, false // the usual case: the head has ended
		return true
	}
	for line := range bytes.Lines(data) {
		hasText := h.inLine || len(bytes.TrimRight(line, "\r\n")) > 0
		if line[len(line)-1] != '\n' {
			h.inLine = hasText
			break
		}
		h.inLine = false
		if !hasText && h.lines > 0 {
			break
		}
		h.lines++
	}
	return h.lines <= maxHeadLines
}

// mustShed reports whether a head that grows by cost is refused under Config.ForProbes.
func (c *conn) mustShed(cost int) bool {
	const floodSize = 32 // far more connections than probes and scrapers keep
	return c.listener.config.ForProbes && c.head.cost+cost > smallHead && c.listener.open.size() > floodSize
}

// countBytes waits for room when a head becomes large, before the bytes that made it so are parsed.
func (c *conn) countBytes(n int) {
	if c.head.cost += n; c.head.cost > smallHead && !c.head.reserved {
		c.head.reserved = true
		c.listener.largeHeads.remove(c) // to join again as the youngest
		c.listener.largeHeads.add(c, largestHead, c.listener.evictForHead)
	}
}

// settleHead returns what a complete head does not need of its reservation.
func (c *conn) settleHead() {
	if h := &c.head; h.reserved {
		h.reserved, h.held = false, min(max(h.held, h.cost), largestHead)
		c.listener.largeHeads.put(c, h.held)
	}
}

// resetHead prepares for the next head. An untrusted connection keeps what it holds of the budget,
// because its buffers have grown, and may already contain that head.
func (c *conn) resetHead() {
	c.settleHead()
	c.head = head{held: c.head.held}
	if c.head.held > 0 && c.trusted.Load() {
		c.head.held = 0
		c.listener.largeHeads.remove(c)
	}
}

// errRefused is an error to which net/http adds no answer.
var errRefused = &net.OpError{Op: "read", Err: net.ErrClosed}

// refuseHead answers as net/http does to a head of too many bytes.
func (c *conn) refuseHead() error {
	const status = "431 Request Header Fields Too Large"
	c.head.refused = true
	c.lastAnswered.Store(true)
	_ = c.SetWriteDeadline(time.Now().Add(lingerTime)) // each of these fails only if the client has gone
	_, _ = io.WriteString(c, "HTTP/1.1 "+status+"\r\nContent-Type: text/plain; charset=utf-8\r\nConnection: close\r\n\r\n"+status)
	_ = c.CloseWrite()
	return errRefused
}
