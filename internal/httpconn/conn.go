package httpconn

import (
	"bytes"
	"crypto/tls"
	"io"
	"math/rand/v2"
	"net"
	"sync/atomic"
	"time"
)

// lingerTime is how long a client may go on sending after the server has begun to close.
const lingerTime = 500 * time.Millisecond

// conn is a connection as net/http sees it, above any TLS.
type conn struct {
	net.Conn // socket, or TLS over it
	socket   *socket
	listener *Listener
	expires  int64 // the clock value after which its next answer closes it
	head     head

	trusted      atomic.Bool
	inRequest    atomic.Bool  // from a handler's start until its answer has been sent
	lastActive   atomic.Int64 // the clock value of the latest answer or part of a head
	requests     atomic.Int64
	lastAnswered atomic.Bool // an answer has said "Connection: close"
	closed       atomic.Bool
}

func newConn(l *Listener, tcp *net.TCPConn) *conn {
	age := l.config.MaxAge - rand.N(l.config.MaxAge/2) //nolint:gosec // so that connections opened together do not close together
	c := &conn{listener: l, expires: clock() + int64(age)}
	c.socket = newSocket(tcp, c)
	c.Conn = c.socket
	c.lastActive.Store(clock())
	l.metrics.open.Inc()
	return c
}

// Read counts the bytes that may belong to a request head.
func (c *conn) Read(p []byte) (int, error) {
	// While a handler works, net/http reads one byte to learn whether the client leaves. That is no wait for the client.
	if c.socket.watching = len(p) == 1; c.socket.watching {
		return c.Conn.Read(p)
	}
	if c.head.refused { // net/http has taken the refusal for the end of a line
		return 0, errRefused
	}
	inHead := !c.inRequest.Load()
	n, err := c.Conn.Read(p)
	if inHead {
		c.lastActive.Store(clock())
		if !c.head.countLines(p[:n]) {
			return 0, c.refuseHead()
		}
	}
	if inHead || !c.trusted.Load() { // the end of a body can bring the start of the next head
		cost := n + lineCost*bytes.Count(p[:n], []byte{'\n'})
		if inHead && c.mustShed(cost) {
			return 0, c.refuseHead()
		}
		c.countBytes(cost)
	}
	return n, err
}

// beginRequest notes that a head is complete, and reports whether the answer must close the connection.
func (c *conn) beginRequest() (isLast bool) {
	if !c.inRequest.Swap(true) {
		c.settleHead()
	}
	l, isFirst := c.listener, c.requests.Add(1) == 1
	switch {
	case l.draining.Load(), l.config.Retiring != nil && l.config.Retiring.Load():
	case clock() > c.expires:
		l.metrics.aged.Inc()
	// A busy connection cannot be evicted without failing a request, so it gives way like this.
	case !isFirst && !c.trusted.Load() && (l.open.isFull() || l.started.isFull()):
	case l.open.isFull() && l.trustedMustYield():
	default:
		return false
	}
	c.lastAnswered.Store(true)
	return true
}

// awaitRequest notes that an answer has been sent.
func (c *conn) awaitRequest() {
	c.resetHead()
	c.lastActive.Store(clock())
	c.inRequest.Store(false)
}

// isStalled reports whether the server is waiting for the client, rather than the client for the server.
func (c *conn) isStalled() bool { return c.socket.isStalled() }

// idleFor reports whether no request is under way, and the client has been silent for a time.
func (c *conn) idleFor(d time.Duration) bool {
	return !c.inRequest.Load() && since(c.lastActive.Load()) >= d && c.isStalled()
}

// CloseWrite lets net/http half-close the connection, so that a client whose request it refuses still gets the answer.
func (c *conn) CloseWrite() error {
	if secure, ok := c.Conn.(*tls.Conn); ok {
		_ = secure.CloseWrite() // if this fails, so does the next
	}
	return c.socket.CloseWrite()
}

// Close ends the connection in good order.
func (c *conn) Close() error {
	if c.lastAnswered.Load() && c.CloseWrite() == nil {
		// A client may have pipelined more requests. Closing with those unread would reset the
		// connection, and the client could lose the answer that tells it to send them again.
		_ = c.SetReadDeadline(time.Now().Add(lingerTime))
		_, _ = io.Copy(io.Discard, c.socket.Conn)
	}
	defer c.abort()
	return c.Conn.Close()
}

// abort closes the connection without waiting for the client.
func (c *conn) abort() {
	_ = c.socket.Close() // it may be closed already
	if !c.closed.Swap(true) {
		c.listener.release(c)
	}
}
