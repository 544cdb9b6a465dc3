package takeover

import (
	"context"
	"crypto/tls"
	"net"
)

// conn is a connection, and what must be remembered as it moves between net/http and the loop.
type conn struct {
	net.Conn
	values context.Context      //nolint:containedctx // of the loop's requests; it has only what the server's ConnContext adds, so lookups are short
	streak int                  // eligible requests in a row
	tls    *tls.ConnectionState // set at the first takeover; nil without TLS
	unread []byte               // bytes that were read from Conn but belong to requests not yet served

	held    []byte // answers to pipelined requests, which wait to be written together
	closing bool   // no more may be written
}

func (c *conn) Read(p []byte) (int, error) {
	if len(c.unread) == 0 {
		return c.Conn.Read(p)
	}
	n := copy(p, c.unread)
	c.unread = c.unread[n:]
	return n, nil
}

// CloseWrite lets net/http half-close the connection, so that a client whose body it refuses still gets the answer.
func (c *conn) CloseWrite() error {
	if half, ok := c.Conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return nil
}

// handback is the listener from which net/http accepts the connections that the loop hands back.
type handback struct {
	net.Listener // the server's own, for Addr
	conns        chan net.Conn
	stopping     <-chan struct{}
}

// give reports whether net/http took the connection.
func (l *handback) give(c net.Conn) bool {
	select {
	case l.conns <- c:
		return true
	case <-l.stopping:
		return false
	}
}

func (l *handback) Accept() (net.Conn, error) {
	select {
	case c := <-l.conns:
		return c, nil
	case <-l.stopping:
		return nil, net.ErrClosed
	}
}

// Close has nothing to do, because Shutdown has already ended Accept.
func (l *handback) Close() error { return nil }
