// Package takeover serves simple GET requests with less CPU than net/http needs.
//
// Every connection begins in net/http. After several eligible requests in a row it is hijacked, and
// served by a loop that parses only the simplest form of a request. When the loop meets anything
// else, it hands the connection back to net/http with the unread bytes. So net/http still handles
// every request that is unusual, slow, large or wrong. Both call the same handler.
package takeover

import (
	"cmp"
	"context"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"
)

// threshold is the number of eligible requests in a row at which a connection is taken over. A takeover
// costs about what the loop saves on one request, so it does not pay on a connection with mixed requests.
const threshold = 4

// Server is an http.Server whose connections can be taken over.
type Server struct {
	http      *http.Server
	handler   http.Handler
	eligible  func(*http.Request) bool
	handback  *handback
	connState func(net.Conn, http.ConnState) // the server's own hook, or nil

	stopping context.Context //nolint:containedctx // ends at Shutdown
	stop     context.CancelFunc
	loops    sync.WaitGroup // one for each connection that is taken over
}

// connKey finds a request's *conn in its context.
type connKey struct{}

// New takes charge of a server that has not been started. The server must have an idle and a write timeout.
//
// For an eligible request, the handler must answer with a status other than 204 or 304, set the
// Content-Type, and write a body of more than 8 KiB with one Write. It must not keep the request or
// the headers, which the loop reuses. The context of a request in the loop never ends.
// The server's ConnContext and ConnState get the listener's own connections, and the loop reports http.StateIdle.
func New(server *http.Server, eligible func(*http.Request) bool) *Server {
	s := &Server{http: server, handler: server.Handler, eligible: eligible}
	s.stopping, s.stop = context.WithCancel(context.Background())
	server.Handler = http.HandlerFunc(s.watch)
	connContext := server.ConnContext
	if connContext == nil {
		connContext = func(ctx context.Context, _ net.Conn) context.Context { return ctx }
	}
	server.ConnContext = func(ctx context.Context, socket net.Conn) context.Context {
		c, handedBack := socket.(*conn)
		if !handedBack {
			c = &conn{Conn: socket, values: connContext(context.Background(), socket)}
		}
		return context.WithValue(connContext(ctx, c.Conn), connKey{}, c)
	}
	if s.connState = server.ConnState; s.connState != nil {
		server.ConnState = func(socket net.Conn, state http.ConnState) {
			if c, handedBack := socket.(*conn); handedBack {
				socket = c.Conn
			}
			s.connState(socket, state)
		}
	}
	return s
}

// Serve is like http.Server.Serve. The listener may be of any kind, such as a TLS listener.
func (s *Server) Serve(socket net.Listener) error {
	s.handback = &handback{Listener: socket, conns: make(chan net.Conn), stopping: s.stopping.Done()}
	go s.http.Serve(s.handback) //nolint:errcheck // it ends only at Shutdown
	return s.http.Serve(socket)
}

// Shutdown is like http.Server.Shutdown, and also waits for the connections that were taken over.
func (s *Server) Shutdown(ctx context.Context) error {
	s.stop()
	if err := s.http.Shutdown(ctx); err != nil {
		return err
	}
	released := make(chan struct{})
	go func() { s.loops.Wait(); close(released) }()
	select {
	case <-released:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// watch serves each request that net/http has read, and takes the connection over at the threshold.
func (s *Server) watch(w http.ResponseWriter, r *http.Request) {
	c := r.Context().Value(connKey{}).(*conn)
	r.TLS = cmp.Or(r.TLS, c.tls) // net/http cannot see the TLS of a connection that was handed back
	if r.ProtoMajor == 1 {       // the requests of an HTTP/2 connection run in parallel, and must not write its state
		c.streak++
		if r.Method != http.MethodGet || r.Proto != "HTTP/1.1" || r.ContentLength != 0 || r.Close || !s.eligible(r) {
			c.streak = 0
		}
	}
	if c.streak < threshold {
		s.handler.ServeHTTP(w, r)
		return
	}

	s.loops.Add(1)
	defer s.loops.Done()
	_, buffers, err := http.NewResponseController(w).Hijack()
	if err != nil {
		panic(http.ErrAbortHandler) // the connection has failed
	}
	ahead, _ := buffers.Peek(buffers.Reader.Buffered())
	c.unread, c.tls, c.streak = slices.Concat(ahead, c.unread), r.TLS, 0

	handedBack := false
	defer func() { // deferred, so that a panic in the handler closes the connection too
		if !handedBack {
			_ = c.Close()
		}
	}()
	handedBack = s.serve(c, r) && c.SetDeadline(time.Time{}) == nil && s.handback.give(c)
}

// serve answers the first request and those that follow. It returns true if the connection should
// go back to net/http, and false if it should be closed.
func (s *Server) serve(c *conn, first *http.Request) bool {
	defer context.AfterFunc(s.stopping, func() { _ = c.SetReadDeadline(time.Now()) })()
	buffer, remoteAddr, ctx := make([]byte, maxHead), first.RemoteAddr, c.values
	var extended time.Time
	for {
		// Setting deadlines costs CPU, so do it at most once a second. They are far longer than that.
		if now := time.Now(); now.Sub(extended) > time.Second {
			extended = now
			_ = c.SetWriteDeadline(now.Add(s.http.WriteTimeout)) // on a failed connection the write fails too
			_ = c.SetReadDeadline(now.Add(s.http.IdleTimeout))
		}

		if first != nil {
			s.answer(c, exchanges.Get().(*exchange), first)
			first = nil
		} else if e := s.next(ctx, c, remoteAddr); e == nil {
			return true
		} else if len(c.unread) == 0 {
			s.answer(c, e, &e.request)
		} else {
			pipelined := []*exchange{e}
			for len(pipelined) < maxTogether {
				if e = s.next(ctx, c, remoteAddr); e == nil {
					break
				}
				pipelined = append(pipelined, e)
			}
			s.answerTogether(c, pipelined)
		}
		if c.closing || s.stopping.Err() != nil {
			return false
		}
		if s.connState != nil {
			s.connState(c.Conn, http.StateIdle)
		}

		if len(c.unread) == 0 {
			n, err := c.Conn.Read(buffer)
			if err != nil {
				return false
			}
			c.unread = buffer[:n]
		}
	}
}
