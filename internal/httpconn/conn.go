package httpconn

import (
	"container/list"
	"crypto/tls"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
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
	element  *list.Element // in one of the listener's lists
	opened   time.Time
	maxAge   time.Duration
	heads    heads

	trusted    atomic.Bool
	isHTTP2    atomic.Bool
	inHandler  atomic.Bool  // only under HTTP/1
	inRequest  atomic.Bool  // from the end of a request's head until every answer has been sent
	lastActive atomic.Int64 // the connection's age at its latest answer or part of a head
	answered   atomic.Bool  // it has had a request
	closing    atomic.Bool  // an answer has said "Connection: close"
	closed     atomic.Bool
}

func newConn(l *Listener, tcp *net.TCPConn) *conn {
	jitter := rand.N(l.config.MaxAge / 2) //nolint:gosec // so that connections opened together do not close together
	c := &conn{socket: &socket{Conn: tcp}, listener: l, opened: time.Now(), maxAge: l.config.MaxAge - jitter}
	c.Conn = c.socket
	if l.config.TLS != nil {
		c.Conn = tls.Server(c.socket, l.config.TLS)
		c.socket.onHandshakeRead = c.addHeadCost
	}
	return c
}

// Read measures the bytes that may belong to a request head. The first call does the TLS handshake.
func (c *conn) Read(p []byte) (int, error) {
	if c.socket.onHandshakeRead != nil {
		if err := c.handshake(); err != nil {
			return 0, err
		}
	}
	if c.isHTTP2.Load() {
		return c.readHTTP2(p)
	}
	return c.readHTTP1(p)
}

// serve passes one request of the connection to the server's handler.
func (c *conn) serve(handler http.Handler, w http.ResponseWriter, r *http.Request) {
	if c.isLastRequest() {
		c.closing.Store(true)
		w.Header().Set("Connection", "close") // under HTTP/2, net/http sends GOAWAY instead
	}
	if r.ProtoMajor == 2 {
		c.serveHTTP2(handler, w, r)
		return
	}
	c.inRequest.Store(true)
	c.inHandler.Store(true)
	defer c.inHandler.Store(false)
	handler.ServeHTTP(w, r)
}

// isLastRequest reports whether the answer to a request that is beginning must close the connection.
func (c *conn) isLastRequest() bool {
	l := c.listener
	isFirst := !c.answered.Swap(true)
	switch {
	case l.draining.Load(), l.config.Stopping != nil && l.config.Stopping.Load():
		return true
	case time.Since(c.opened) > c.maxAge:
		l.metrics.aged.Inc()
		return true
	case l.full.Load(): // evicting a busy connection would fail a request, so it is asked to close
		return !isFirst && !c.trusted.Load() || l.tooManyTrusted()
	}
	return false
}

// stateChanged is net/http's hook. It reports StateActive for a pipelined request late or never, so serve sets inRequest too.
func (c *conn) stateChanged(state http.ConnState) {
	switch state {
	case http.StateActive:
		c.inRequest.Store(true)
	case http.StateIdle:
		c.resetHeadCost()
		c.markActive()
		c.inRequest.Store(false)
	}
}

func (c *conn) markActive() { c.lastActive.Store(int64(time.Since(c.opened))) }

// waitsForClient reports whether the server is waiting for the client, rather than the client for the server.
// While a handler runs, net/http reads only to learn whether the client leaves.
func (c *conn) waitsForClient() bool {
	return c.socket.writing.Load() || !c.inHandler.Load() && c.socket.waitsForInput()
}

// idleFor reports whether no request is in progress, and the client has been silent for a time.
func (c *conn) idleFor(d time.Duration) bool {
	silence := time.Since(c.opened) - time.Duration(c.lastActive.Load())
	return !c.inRequest.Load() && silence >= d && c.waitsForClient()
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
	defer c.abort()
	if c.closing.Load() && !c.isHTTP2.Load() && c.CloseWrite() == nil {
		// A client may have pipelined more requests. Closing with those unread would reset the
		// connection, and the client could lose the answer that tells it to send them again.
		_ = c.SetReadDeadline(time.Now().Add(lingerTime))
		_, _ = io.Copy(io.Discard, c.socket.Conn)
	}
	return c.Conn.Close()
}

// abort closes the connection without waiting for the client.
func (c *conn) abort() {
	_ = c.socket.Close() // it may be closed already
	if !c.closed.Swap(true) {
		c.listener.release(c)
	}
}
