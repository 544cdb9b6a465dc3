package httpconn

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"time"
)

// handshake runs under the read deadline that net/http has set for the first request's head.
func (c *conn) handshake() error {
	secure := c.Conn.(*tls.Conn)
	_ = c.SetWriteDeadline(time.Now().Add(c.listener.headerTimeout)) // on a closed connection the handshake fails too
	err := secure.Handshake()                                        //nolint:noctx // the deadlines end it
	c.socket.onHandshakeRead = nil
	if err != nil {
		c.reportHandshake(err)
		c.abort()
		return err
	}
	c.isHTTP2.Store(secure.ConnectionState().NegotiatedProtocol == "h2")
	c.resetHeadCost()
	return c.SetWriteDeadline(time.Time{})
}

func (c *conn) reportHandshake(err error) {
	if errors.Is(err, io.EOF) || errors.Is(err, net.ErrClosed) { // the client only left, or was evicted
		return
	}
	l := c.listener
	l.metrics.handshakeFailures.Inc()
	// Anyone can cause a failure, so few are logged.
	l.handshakeLog.Do(func() { l.config.Log.Warn("TLS handshake error", "remote", c.RemoteAddr().String(), "error", err) })
	if notTLS, ok := errors.AsType[tls.RecordHeaderError](err); ok && notTLS.Conn != nil {
		_, _ = io.WriteString(c.socket, "HTTP/1.0 400 Bad Request\r\n\r\nClient sent an HTTP request to an HTTPS server.\n")
	}
}
