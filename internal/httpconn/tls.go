package httpconn

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"time"
)

// handshake puts a connection under TLS if the listener has it, and reports whether the connection can be served.
// It is not left to net/http, because request heads must be counted above TLS.
func (l *Listener) handshake(c *conn) bool {
	if l.config.TLS == nil {
		return true
	}
	secure := tls.Server(c.socket, l.config.TLS)
	_ = c.SetDeadline(time.Now().Add(l.headerTimeout)) // on a closed connection the handshake fails too
	c.socket.handshaking = true
	err := secure.Handshake() //nolint:noctx // the deadline ends it
	c.socket.handshaking = false
	if err == nil {
		c.Conn = secure
		c.awaitRequest()
		return true
	}

	// Anyone can cause a failure, so few are logged. A client that only left, or was evicted, has not failed.
	if !errors.Is(err, io.EOF) && !errors.Is(err, net.ErrClosed) {
		l.metrics.handshakeFailures.Inc()
		l.handshakeLog.Do(func() { l.config.Log.Warn("TLS handshake error", "remote", c.RemoteAddr().String(), "error", err) })
	}
	if notTLS, ok := errors.AsType[tls.RecordHeaderError](err); ok && notTLS.Conn != nil {
		_, _ = io.WriteString(c, "HTTP/1.0 400 Bad Request\r\n\r\nClient sent an HTTP request to an HTTPS server.\n")
	}
	return false
}
