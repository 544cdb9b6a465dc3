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
	_ = c.SetWriteDeadline(time.Now().Add(c.listener.server.ReadHeaderTimeout)) // on a closed connection the handshake fails too
	err := secure.Handshake()                                                   //nolint:noctx // the deadlines end it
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
	c.listener.metrics.handshakeFailures.Inc()
	c.listener.server.ErrorLog.Printf("TLS handshake error from %s: %v", c.RemoteAddr(), err)
	if notTLS, ok := errors.AsType[tls.RecordHeaderError](err); ok && notTLS.Conn != nil {
		_, _ = io.WriteString(c.socket, "HTTP/1.0 400 Bad Request\r\n\r\nClient sent an HTTP request to an HTTPS server.\n")
	}
}
