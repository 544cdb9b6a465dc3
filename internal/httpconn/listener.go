// Package httpconn manages the connections of an http.Server: how many there are, how much memory
// their request heads take, and when they close.
//
// A connection is untrusted until a handler calls Trust. When a limit is reached, connections that
// keep the server waiting are evicted, and untrusted ones go first.
package httpconn

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"math"
	"net"
	"net/http"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/time/rate"
)

// acceptsPerYield is how many new connections start before the older ones get the processor. With fewer,
// a new connection can wait most of a second on a busy server. With more, a burst delays the older ones.
const acceptsPerYield = 8

// Config is the settings of a Listener.
type Config struct {
	Name           string // in the metrics
	MaxConnections int
	// Grace is how long a connection is safe from eviction. So a burst of real callers waits for room, and loses no connection.
	Grace time.Duration
	// MaxAge is the age by which a connection's next answer closes it. Each draws its own from the upper half.
	MaxAge time.Duration
	// DrainIdle is how long Drain waits for one more request on an idle connection.
	DrainIdle time.Duration
	// ForProbes gets through a flood quickly: new connections do not yield the processor to the other
	// listeners, and large request heads are refused meanwhile, which saves the time to parse them.
	ForProbes bool
	// Retiring, if set, makes every answer close its connection while it is true, so that clients move to other replicas.
	Retiring *atomic.Bool
	TLS      *tls.Config           // nil for plain HTTP
	Metrics  prometheus.Registerer // may be nil
	Log      *slog.Logger
}

// Listener is a net.Listener that returns a connection once its client has sent something and has
// finished any TLS handshake. Until its first byte, a connection holds none of net/http's buffers.
type Listener struct {
	config        Config
	metrics       metrics
	socket        *net.TCPListener
	headerTimeout time.Duration

	open       group // every connection
	untrusted  group // those of open that are untrusted
	started    group // those of untrusted that have sent something
	largeHeads group // those with a large request head, by its bytes

	signs        atomic.Int64 // of a flood; see grace
	lastSign     atomic.Int64 // a clock value
	draining     atomic.Bool
	handshakeLog rate.Sometimes

	startAccepting func()
	accepts        atomic.Uint64
	queued         chan *conn // it has room for every connection
	ready          chan accepted
	closed         chan struct{}
	closeOnce      sync.Once
}

// accepted is a result of Accept.
type accepted struct {
	conn net.Conn
	err  error
}

type connKey struct{}

// New returns the listener that server must serve. It wraps the server's Handler, and sets its ConnContext
// and ConnState. The server's ReadHeaderTimeout also applies to a connection's first byte and to its handshake.
func New(socket *net.TCPListener, server *http.Server, config Config) *Listener {
	l := &Listener{
		config: config, metrics: newMetrics(config), socket: socket, headerTimeout: server.ReadHeaderTimeout,
		handshakeLog: rate.Sometimes{Interval: 5 * time.Second},
		queued:       make(chan *conn, config.MaxConnections), ready: make(chan accepted), closed: make(chan struct{}),
	}
	l.open.limit, l.untrusted.limit, l.started.limit, l.largeHeads.limit = config.MaxConnections, math.MaxInt, maxStarted, largeHeadBudget
	l.startAccepting = sync.OnceFunc(func() {
		go l.acceptAll()
		go l.startAll()
	})

	handler := server.Handler
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if isLast := r.Context().Value(connKey{}).(*conn).beginRequest(); isLast {
			w.Header().Set("Connection", "close")
		}
		handler.ServeHTTP(w, r)
	})
	server.ConnContext = func(ctx context.Context, c net.Conn) context.Context {
		return context.WithValue(ctx, connKey{}, c)
	}
	server.ConnState = func(c net.Conn, state http.ConnState) {
		if state == http.StateIdle {
			c.(*conn).awaitRequest()
		}
	}
	return l
}

// Trust marks the connection of a request as a real caller's. Call it once the request's credentials are accepted.
func Trust(ctx context.Context) {
	if c, ok := ctx.Value(connKey{}).(*conn); ok && !c.trusted.Load() {
		c.trusted.Store(true)
		c.listener.untrusted.remove(c)
		c.listener.started.remove(c)
	}
}

// Addr is the address that was bound.
func (l *Listener) Addr() net.Addr { return l.socket.Addr() }

// Accept returns the connection that has been ready for longest.
func (l *Listener) Accept() (net.Conn, error) {
	l.startAccepting()
	if l.accepts.Add(1)%acceptsPerYield == 0 && !l.config.ForProbes {
		runtime.Gosched()
	}
	select {
	case a := <-l.ready:
		return a.conn, a.err
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

// Close stops listening, and ends Accept. Call Drain first.
func (l *Listener) Close() error {
	l.closeOnce.Do(func() { close(l.closed) })
	_ = l.socket.Close() // Drain may have closed it
	return nil
}

// acceptAll keeps the kernel's queue empty, because a client that finds it full waits a second before it tries again.
func (l *Listener) acceptAll() {
	for {
		tcp, err := l.socket.AcceptTCP()
		if err != nil {
			// net/http pauses after an error, and so this loop does too.
			if errors.Is(err, net.ErrClosed) || !l.offer(accepted{err: err}) {
				return
			}
			continue
		}
		c := newConn(l, tcp)
		l.open.add(c, 1, l.evictForConnection)
		l.untrusted.put(c, 1)
		go l.awaitFirstByte(c)
	}
}

// awaitFirstByte queues a connection once its client has sent something.
func (l *Listener) awaitFirstByte(c *conn) {
	_ = c.SetReadDeadline(time.Now().Add(l.headerTimeout)) // on a closed connection the read fails too
	if c.socket.awaitInput() {
		l.queued <- c
	} else {
		c.abort()
	}
}

// startAll starts the queued connections as room allows. They wait without a goroutine, because
// the collector would have to scan thousands of stacks in each cycle.
func (l *Listener) startAll() {
	for {
		select {
		case c := <-l.queued:
			l.started.add(c, 1, l.evictForStart)
			go func() {
				if !l.handshake(c) || c.SetDeadline(time.Time{}) != nil || !l.offer(accepted{conn: c}) {
					c.abort()
				}
			}()
		case <-l.closed:
			return
		}
	}
}

// offer waits until Accept takes a result, and returns false if the listener closes first.
func (l *Listener) offer(a accepted) bool {
	select {
	case l.ready <- a:
		return true
	case <-l.closed:
		return false
	}
}

// Drain stops listening and waits until every connection has closed. Call it before http.Server.Shutdown, which closes
// idle connections at once, and so fails the requests that are on their way. When ctx ends, Drain closes what is left.
func (l *Listener) Drain(ctx context.Context) error {
	_ = l.socket.Close() // first, so that a client that is told to reconnect cannot reach this process
	l.draining.Store(true)
	for began := time.Now(); l.open.size() > 0; time.Sleep(10 * time.Millisecond) {
		for _, c := range l.open.all() {
			if ctx.Err() != nil || time.Since(began) >= l.config.DrainIdle && c.idleFor(l.config.DrainIdle) {
				c.abort()
			}
		}
	}
	return ctx.Err()
}
