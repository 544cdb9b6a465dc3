package takeover

import (
	"context"
	"net/http"
	"sync"
)

// maxTogether bounds how many of a connection's pipelined requests are served at once.
const maxTogether = 32

// next takes the next request off a connection's unread bytes. It returns nil unless the loop can serve it.
func (s *Server) next(ctx context.Context, c *conn, remoteAddr string) *exchange {
	e := exchanges.Get().(*exchange)
	size := e.parse(c.unread)
	if size == 0 || !s.eligible(&e.request) {
		exchanges.Put(e)
		return nil
	}
	e.request = *e.request.WithContext(ctx)
	c.unread, e.request.RemoteAddr, e.request.TLS = c.unread[size:], remoteAddr, c.tls
	return e
}

// answer serves one request.
func (s *Server) answer(c *conn, e *exchange, r *http.Request) {
	e.conn = c
	s.handler.ServeHTTP(e, r)
	e.finish()
	exchanges.Put(e)
}

// answerTogether serves requests that a client sent without waiting for their answers. One at a time,
// each would wait for Redis by itself. Side by side they share a batch, and their answers, which keep
// their order, share a write.
func (s *Server) answerTogether(c *conn, pipelined []*exchange) {
	var running sync.WaitGroup
	var panicked any
	turn := make(chan struct{})
	close(turn)
	for _, e := range pipelined {
		mine, next := turn, make(chan struct{})
		e.turn, turn = mine, next
		running.Go(func() {
			defer close(next)
			defer func() {
				if cause := recover(); cause != nil {
					<-mine
					panicked, c.closing = cause, true
				}
			}()
			s.answer(c, e, &e.request)
		})
	}
	running.Wait()
	if len(c.held) > 0 {
		_, err := c.Write(c.held)
		c.held, c.closing = nil, c.closing || err != nil
	}
	if panicked != nil {
		panic(panicked) // net/http logs it
	}
}
