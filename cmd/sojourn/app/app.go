// Package app builds a process from a Config: it wires the services to the store, opens
// the listeners, answers the probes, and shuts all of it down in order.
package app

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/errgroup"

	"github.com/sojourn-sessions/sojourn/internal/auth"
	"github.com/sojourn-sessions/sojourn/internal/keypair"
	"github.com/sojourn-sessions/sojourn/internal/ops"
	"github.com/sojourn-sessions/sojourn/internal/pause"
	"github.com/sojourn-sessions/sojourn/internal/redis/redisconn"
	"github.com/sojourn-sessions/sojourn/internal/store"
	"github.com/sojourn-sessions/sojourn/internal/store/storewatch"
	"github.com/sojourn-sessions/sojourn/internal/tracing"
	"github.com/sojourn-sessions/sojourn/internal/version"
	"github.com/sojourn-sessions/sojourn/services/janitor"
)

type process struct {
	Config
	registry *prometheus.Registry
	store    *store.Store
	keys     *auth.Ring // nil without the API
	stopping atomic.Bool

	limits    connectionLimits
	listeners map[string]*ops.Listener
	jobs      []func(context.Context) error // they run until the listeners have drained
}

// Run serves until ctx ends or a part fails.
func Run(ctx context.Context, config Config) error {
	if err := ops.StartLogging(config.LogLevel); err != nil {
		return err
	}
	p := &process{Config: config, registry: ops.NewRegistry(), listeners: map[string]*ops.Listener{}}
	stopTracing, err := tracing.Start(ctx, "sojourn-"+p.Command, slog.Default(), p.registry)
	if err != nil {
		return err
	}
	defer stopTracing()
	if p.Dev != nil {
		return p.runDev(ctx)
	}
	return p.run(ctx)
}

func (p *process) run(ctx context.Context) error {
	descriptors, err := descriptorLimit()
	if err != nil {
		return err
	}
	if p.limits, err = p.connectionLimits(descriptors); err != nil {
		return err
	}
	conn, err := redisconn.New(p.Redis)
	if err != nil {
		return err
	}
	defer conn.Close() //nolint:errcheck // the process is ending
	p.Store.Metrics = p.registry
	if p.API != nil {
		p.Store.MayRaiseFormat = func() bool { return p.keys.Ready() }
	} else if p.Gateway != nil {
		p.Store.MayRaiseFormat = func() bool { return false } // it waits, since an earlier release could not read its sessions
	}
	if p.store, err = store.New(conn, p.Store); err != nil {
		return err
	}
	p.store.Recovery.Listen(context.WithoutCancel(ctx)) // until the connection is closed
	p.jobs = append(p.jobs, func(ctx context.Context) error { return p.store.Run(ctx, slog.Default()) })
	watcher := storewatch.New(p.store, slog.Default(), p.registry)
	p.background(watcher.Run)

	if p.Console != nil {
		if err := p.addConsole(watcher.IsFull); err != nil {
			return err
		}
	}
	if p.API != nil {
		if err := p.addAPI(); err != nil {
			return err
		}
		if err := p.addTLS(p.API.TLS, "api", "forward-auth", "console"); err != nil {
			return err
		}
	}
	if p.Gateway != nil {
		if err := p.addGateway(ctx); err != nil {
			return err
		}
	}
	if p.Janitor != nil {
		p.background(janitor.New(*p.Janitor, p.store, watcher.Evictions(), slog.Default(), p.registry))
	}
	probes := ops.Handler(p.registry, p.ready, p.Pprof)
	if err := p.listenOrMove("ops", p.OpsListen, p.Dev != nil && p.Dev.OpsMayMove, probes); err != nil {
		return err
	}

	// If Redis is up, opening the store here means that the first request finds it open. If not, store.Run keeps trying.
	brief, cancel := context.WithTimeout(ctx, redisconn.Timeout)
	defer cancel()
	if err := p.store.Open(brief); store.IsFatal(err) {
		return err
	}
	if p.Gateway != nil {
		if err := p.checkGatewayPolicy(brief); err != nil {
			return err
		}
	}
	slog.Info("starting", "command", p.Command, "version", version.String(), "topology", conn.Topology())
	watcher.Check(ctx)
	return p.supervise(ctx)
}

// listen binds an address. `sojourn dev` binds only loopback, unless the address names a host.
func (p *process) listen(name, addr string, handler http.Handler) error {
	if p.Dev != nil && strings.HasPrefix(addr, ":") {
		addr = "127.0.0.1" + addr
	}
	listener, err := ops.Listen(name, addr, handler)
	if err != nil {
		return err
	}
	p.listeners[name] = listener
	listener.Connections.Metrics = p.registry
	listener.Connections.MaxConnections = p.limits.api
	if name == "ops" {
		listener.Connections.MaxConnections = p.limits.ops
	}
	if p.ShutdownDelay > 0 { // without one, a client that reconnected at once would reach a socket that is about to close
		listener.Connections.Stopping = &p.stopping
	}
	return nil
}

// listenOrMove is listen, and takes a free port in place of one that is taken if it may.
func (p *process) listenOrMove(name, addr string, mayMove bool, handler http.Handler) error {
	err := p.listen(name, addr, handler)
	if err != nil && mayMove {
		return p.listen(name, ":0", handler)
	}
	return err
}

// addTLS puts those of the named listeners that exist under TLS, if there is a certificate.
func (p *process) addTLS(files keypair.ServerFiles, names ...string) error {
	if files.Cert == "" {
		return nil
	}
	server, err := keypair.NewServer(files)
	if err != nil {
		return err
	}
	p.background(func(ctx context.Context) { server.Watch(ctx, slog.Default(), p.registry) })
	for _, name := range names {
		if listener := p.listeners[name]; listener != nil {
			listener.Connections.TLS = server.Config()
		}
	}
	return nil
}

func (p *process) background(job func(context.Context)) {
	p.jobs = append(p.jobs, func(ctx context.Context) error { job(ctx); return nil })
}

// ready ignores Redis once the store is open. An outage hits every replica alike, so taking this
// one out of service would help nobody.
func (p *process) ready() error {
	switch {
	case p.stopping.Load():
		return errors.New("shutting down")
	case !p.store.Ready():
		return errors.New("waiting for Redis")
	case p.keys != nil && !p.keys.Ready():
		return errors.New("waiting for an issuer's keys, without which no caller can be accepted")
	}
	return nil
}

// supervise runs until a signal or a failure, then drains the listeners, then stops the jobs.
func (p *process) supervise(signalled context.Context) error {
	working, stopWork := context.WithCancel(context.WithoutCancel(signalled))
	defer stopWork()
	jobs, working := errgroup.WithContext(working)
	serving, stopServing := context.WithCancel(working)
	defer stopServing()
	servers, serving := errgroup.WithContext(serving)
	for _, listener := range p.listeners {
		servers.Go(func() error { return listener.Serve(serving, slog.Default()) })
	}
	for _, job := range p.jobs {
		jobs.Go(func() error { return job(working) })
	}

	select {
	case <-serving.Done():
	case <-signalled.Done():
		slog.Info("shutting down")
		p.stopping.Store(true)
		pause.For(serving, p.ShutdownDelay)
	}
	stopServing()
	err := servers.Wait()
	stopWork()
	return errors.Join(err, jobs.Wait())
}
