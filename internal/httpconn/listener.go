// Package httpconn manages the connections of an http.Server: how many there are, how much memory
// their request heads take, and when they close.
//
// A connection is untrusted until a handler calls Trust. When a limit is reached, connections that
// keep the server waiting are evicted, and untrusted ones go first.
package httpconn

import (
	"container/list"
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// acceptsPerYield is how many new connections start before the older ones get the processor. With fewer,
// a new connection can wait most of a second on a busy server. With more, a flood delays the older ones.
const acceptsPerYield = 8

// Config is the settings of a Listener.
type Config struct {
	Name           string // in the metrics
	MaxConnections int
	// Grace is how long a connection is safe from eviction, so that a burst of real callers loses no connection.
	Grace time.Duration
	// MaxAge is the age by which a connection's next answer closes it. Each connection draws its own from the upper half.
	MaxAge time.Duration
	// DrainIdle is how long Drain waits for one more request on an idle connection.
	DrainIdle time.Duration
	// ForProbes accepts without yielding the processor, so that a probe gets through a flood quickly.
	ForProbes bool
	// Stopping, if set, makes every answer close its connection while it is true, so that clients move to other replicas.
	Stopping *atomic.Bool
	TLS      *tls.Config           // nil for plain HTTP
	Metrics  prometheus.Registerer // may be nil
}

// Listener is a net.Listener that stops accepting while it is full.
type Listener struct {
	*net.TCPListener
	config  Config
	metrics metrics
	server  *http.Server
	accepts uint // used only by Accept

	full          atomic.Bool // a new connection is waiting for room
	draining      atomic.Bool
	http2Requests atomic.Int64 // in progress
	// There are two budgets, so that callers without a key cannot get a trusted connection closed.
	trustedHeads, untrustedHeads headBudget

	mu                 sync.Mutex
	trusted, untrusted list.List // of *conn, oldest first
	flood              floodDetector
}

type connKey struct{}

// New returns the listener that server must serve. It wraps the server's Handler, and sets its hooks, its limit on
// headers and its protocols. The server's ReadHeaderTimeout and ErrorLog also apply to the TLS handshake.
func New(socket *net.TCPListener, server *http.Server, config Config) *Listener {
	l := &Listener{
		TCPListener: socket, config: config, metrics: newMetrics(config), server: server,
		trustedHeads:   headBudget{max: trustedBudget, costs: map[*conn]int64{}},
		untrustedHeads: headBudget{max: untrustedBudget, costs: map[*conn]int64{}},
	}
	handler := server.Handler
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.Context().Value(connKey{}).(*conn).serve(handler, w, r)
	})
	server.ConnContext = func(ctx context.Context, c net.Conn) context.Context {
		return context.WithValue(ctx, connKey{}, c)
	}
	server.ConnState = func(c net.Conn, state http.ConnState) { c.(*conn).stateChanged(state) }
	server.MaxHeaderBytes = maxHeaderBytes

	// A conn does its own TLS, because it must measure request heads after decryption. net/http therefore sees
	// plain text, and recognises HTTP/2 by the client's preface.
	server.Protocols = new(http.Protocols)
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetUnencryptedHTTP2(config.TLS != nil)
	server.HTTP2 = &http.HTTP2Config{
		MaxConcurrentStreams: 100, MaxReadFrameSize: 16 << 10, MaxReceiveBufferPerConnection: 256 << 10, WriteByteTimeout: 10 * time.Second,
	}
	return l
}

// Accept returns the next connection once there is room for it. Meanwhile later ones wait in the kernel's queue.
func (l *Listener) Accept() (net.Conn, error) {
	l.accepts++
	if l.accepts%acceptsPerYield == 0 && !l.config.ForProbes {
		runtime.Gosched()
	}
	tcp, err := l.AcceptTCP()
	if err != nil {
		return nil, err
	}
	defer l.full.Store(false)
	for !l.hasRoom() {
		l.full.Store(true)
		if !l.evictOne() {
			time.Sleep(time.Millisecond) // connections become evictable as time passes, so there is no event to wait for
		}
	}
	c := newConn(l, tcp)
	l.mu.Lock()
	defer l.mu.Unlock()
	c.element = l.untrusted.PushBack(c)
	l.metrics.open.Inc()
	return c, nil
}

// Trust marks the connection of a request as a real caller's. Call it once the request's credentials are accepted.
func Trust(ctx context.Context) {
	if c, ok := ctx.Value(connKey{}).(*conn); ok && !c.trusted.Load() {
		c.listener.trust(c)
		c.listener.untrustedHeads.set(c, 0)
		c.updateHeadBudget()
	}
}

func (l *Listener) trust(c *conn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if c.closed.Load() || c.trusted.Load() {
		return
	}
	l.untrusted.Remove(c.element)
	c.element = l.trusted.PushBack(c)
	c.trusted.Store(true)
}

// release frees all that a closed connection took.
func (l *Listener) release(c *conn) {
	l.trustedHeads.set(c, 0)
	l.untrustedHeads.set(c, 0)
	l.metrics.open.Dec()

	l.mu.Lock()
	defer l.mu.Unlock()
	if c.trusted.Load() {
		l.trusted.Remove(c.element)
		return
	}
	l.untrusted.Remove(c.element)
	if l.full.Load() && time.Since(c.opened) > floodGrace {
		l.flood.count()
	}
}

// Drain stops listening and waits until every connection has closed. Call it before http.Server.Shutdown, which closes
// idle connections at once, and so fails the requests that are on their way. When ctx ends, Drain closes what is left.
func (l *Listener) Drain(ctx context.Context) error {
	_ = l.Close() // first, so that a client that is told to reconnect cannot reach this process
	l.draining.Store(true)
	began := time.Now()
	for open := l.connections(); len(open) > 0; open = l.connections() {
		mayCloseIdle := time.Since(began) >= l.config.DrainIdle
		for _, c := range open {
			if ctx.Err() != nil || mayCloseIdle && c.idleFor(l.config.DrainIdle) {
				c.abort()
			}
		}
		time.Sleep(10 * time.Millisecond)
	}
	return ctx.Err()
}

func (l *Listener) connections() (open []*conn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, conns := range []*list.List{&l.trusted, &l.untrusted} {
		for element := conns.Front(); element != nil; element = element.Next() {
			open = append(open, element.Value.(*conn))
		}
	}
	return open
}
