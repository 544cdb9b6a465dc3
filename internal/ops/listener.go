package ops

import (
	"context"
	"errors"
	"fmt"
	stdlog "log"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"github.com/sojourn-sessions/sojourn/internal/httpconn"
)

// MaxConnections is the most connections of an ops listener.
const MaxConnections = 256

const (
	// headerTime is how long a new connection may be silent, and how long a request's headers may take.
	headerTime = 5 * time.Second
	// grace is how long a new connection is safe from eviction. A caller waits this long at the start of a flood.
	grace = time.Second
	// opsGrace is shorter, because a probe has only a second.
	opsGrace = 100 * time.Millisecond
	// idleTime outlasts the 600 s of Google's load balancer. A proxy whose connection closes first can lose a request.
	idleTime = 650 * time.Second
	// maxAge makes clients reconnect, so that a new replica gets its share of them.
	maxAge = time.Minute
	// drainTime is how long a shutdown waits for requests. Streams and long polls are ended first, and
	// every other request takes far less.
	drainTime = 10 * time.Second
	// drainIdleTime is how long a shutdown waits for one more request on an idle connection.
	drainIdleTime = time.Second
)

// Listener is a bound address and what will be served on it. Its exported fields may be changed before Serve.
type Listener struct {
	Connections httpconn.Config
	// OnShutdown, if set, ends the requests that would not end by themselves.
	OnShutdown func()

	socket *net.TCPListener
	server http.Server
}

// Listen binds an address, so that a bad one stops start-up before anything runs.
func Listen(name, addr string, handler http.Handler) (*Listener, error) {
	socket, err := net.Listen("tcp", addr) //nolint:noctx // binding does not wait
	if err != nil {
		return nil, fmt.Errorf("cannot open the %s listener on %s: %w", name, addr, errors.Unwrap(err))
	}
	l := &Listener{socket: socket.(*net.TCPListener)}
	l.Connections = httpconn.Config{Name: name, MaxConnections: MaxConnections, Grace: grace, MaxAge: maxAge, DrainIdle: drainIdleTime}
	if name == "ops" {
		l.Connections.Grace = opsGrace
		l.Connections.ForProbes = true
		l.Connections.DrainIdle = 0 // whoever probes or scrapes a stopping process must expect a failure
	}
	l.server = http.Server{
		Handler: handler,
		// Slow clients are cut off. The longest long poll takes 30 s, and a stream moves its own deadline.
		ReadHeaderTimeout: headerTime,
		ReadTimeout:       10 * time.Second,
		WriteTimeout:      45 * time.Second,
		IdleTimeout:       idleTime,

		// net/http would answer "OPTIONS *" with 200 itself, which a proxy takes for permission.
		DisableGeneralOptionsHandler: true,
	}
	return l, nil
}

// Addr is the address that was bound.
func (l *Listener) Addr() string { return l.socket.Addr().String() }

// Serve serves until ctx ends, and then finishes the requests under way.
func (l *Listener) Serve(ctx context.Context, log *slog.Logger) error {
	name := l.Connections.Name
	// Anyone can cause a failed handshake or a faulty HTTP/2 connection, so few such lines are kept.
	l.server.ErrorLog = stdlog.New(&sampledLog{log: log, sometimes: rate.Sometimes{Interval: 5 * time.Second}}, "", 0)
	conns := httpconn.New(l.socket, &l.server, l.Connections)
	log.Info("listening", "listener", name, "addr", l.Addr(), "tls", l.Connections.TLS != nil, "maxConnections", l.Connections.MaxConnections)
	failed := make(chan error, 1)
	go func() { failed <- l.server.Serve(conns) }()
	select {
	case err := <-failed:
		return fmt.Errorf("the %s listener failed: %w", name, err)
	case <-ctx.Done():
	}

	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTime)
	defer cancel()
	if l.OnShutdown != nil {
		go l.OnShutdown()
	}
	if errors.Join(conns.Drain(ctx), l.server.Shutdown(ctx)) != nil {
		log.Warn("cutting off clients that did not finish", "listener", name)
	}
	return nil
}

// sampledLog turns some of the lines that are written to it into warnings, and every report of a panic.
type sampledLog struct {
	log       *slog.Logger
	sometimes rate.Sometimes
}

func (s *sampledLog) Write(line []byte) (int, error) {
	warn := func() { s.log.Warn(strings.TrimSpace(string(line))) }
	if strings.Contains(string(line), "panic serving") {
		warn()
	} else {
		s.sometimes.Do(warn)
	}
	return len(line), nil
}
