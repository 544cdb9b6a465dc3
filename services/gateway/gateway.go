// Package gateway signs browsers in through an OpenID provider, and guards applications that have no login of their own.
// A reverse proxy asks it about each request, or it is the proxy itself. docs/single-sign-on.md describes the behaviour.
package gateway

import (
	"context"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/sojourn-sessions/sojourn/internal/browser"
	"github.com/sojourn-sessions/sojourn/internal/pause"
	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store"
)

// The routes. Those that oauth2-proxy has too must keep their names.
const (
	authPath        = "/oauth2/auth"
	startPath       = "/oauth2/start"
	signInPath      = "/oauth2/sign_in"
	callbackPath    = "/oauth2/callback"
	signOutPath     = "/oauth2/sign_out"
	signedOutPath   = "/oauth2/signed_out"
	forbiddenPath   = "/oauth2/forbidden"
	userinfoPath    = "/oauth2/userinfo"
	devicesPath     = "/oauth2/devices"
	backchannelPath = "/oauth2/backchannel-logout"
)

// Config is the settings of a Gateway. docs/flags.md explains each.
type Config struct {
	Issuer, ClientID, ClientSecretFile string
	Scopes                             []string // empty for the default
	GroupsClaim                        string
	Site                               Site
	Cookies                            Cookies
	CookieSecretFile                   string
	Realm, Policy                      string
	Rule                               Rule
	RefreshInterval                    time.Duration
	ProviderGrace                      time.Duration // how long a session is served after its refresh was due
	Upstreams                          []*url.URL
	Application                        *Application // if set, there are no Upstreams
	MaxStreams                         int
	TrustedProxies                     []netip.Prefix
}

// Gateway is an http.Handler. It keeps nothing in memory that another replica needs.
type Gateway struct {
	Config
	store    *store.Store
	browsers browser.Protocol
	app      browser.Application
	provider *provider
	secrets  *secrets
	log      *slog.Logger
	metrics  *metrics

	routes     map[string]http.HandlerFunc
	upstreams  []upstream
	sameOrigin *http.CrossOriginProtection
	callbacks  *semaphore.Weighted
	streams    *semaphore.Weighted

	refreshes     sync.WaitGroup
	stopping      chan struct{}
	warnings      rate.Sometimes
	warnNoRefresh sync.Once
}

// New reads the secret files, and asks the provider for its settings and keys.
func New(ctx context.Context, config Config, sessions *store.Store, log *slog.Logger, registry prometheus.Registerer) (*Gateway, error) {
	// Each client of each provider is an application of its own, so that none accepts another's sessions.
	client := sha256.Sum256([]byte(config.Issuer + "\x00" + config.ClientID))
	g := &Gateway{
		Config: config, store: sessions, browsers: browser.Protocol{Store: sessions}, log: log, metrics: newMetrics(registry),
		app: browser.Application{
			Caller: session.Caller{Name: session.GatewayActor, Realm: config.Realm}, Namespace: fmt.Sprintf("gateway-%x", client[:8]),
		},
		sameOrigin: http.NewCrossOriginProtection(), callbacks: semaphore.NewWeighted(maxCallbacks), streams: semaphore.NewWeighted(int64(config.MaxStreams)),
		stopping: make(chan struct{}), warnings: rate.Sometimes{First: 10, Interval: 5 * time.Second},
	}
	var err error
	if g.secrets, err = newSecrets(config.CookieSecretFile, g.app.Namespace); err != nil {
		return nil, fmt.Errorf("--cookie-secret-file: %w", err)
	}
	if g.provider, err = discover(ctx, config, log, g.metrics); err != nil {
		return nil, err
	}
	if err := g.sameOrigin.AddTrustedOrigin(config.Site.Origin()); err != nil {
		return nil, err
	}
	g.upstreams = g.newUpstreams()
	g.routes = map[string]http.HandlerFunc{
		startPath: g.start, signInPath: g.start, callbackPath: g.callback, signOutPath: g.signOut, signedOutPath: g.signedOut,
		forbiddenPath: g.forbidden, userinfoPath: g.userinfo, devicesPath: g.devices, backchannelPath: g.backchannelLogout,
		"/ping": ping, "/ready": g.ready,
	}
	return g, nil
}

// ServeHTTP does not clean the path. Envoy appends the browser's path to that of a check,
// and a ".." in it must not lead to a route that answers 200.
func (g *Gateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	path := r.URL.Path
	if rest, ok := strings.CutPrefix(path, authPath); ok && (rest == "" || rest[0] == '/' || rest[0] == '?') {
		g.check(w, r)
	} else if route := g.routes[path]; route != nil {
		w.Header().Set("Cache-Control", "no-store")
		route(w, r)
	} else if g.Application != nil {
		g.guard(w, r)
	} else {
		g.proxy(w, r)
	}
}

func ping(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "OK") }

func (g *Gateway) ready(w http.ResponseWriter, r *http.Request) {
	if !g.store.Ready() {
		http.Error(w, "waiting for Redis", http.StatusServiceUnavailable)
		return
	}
	ping(w, r)
}

// Run follows the provider's keys and the secret file until ctx ends. It then waits for the refreshes under way,
// because a rotated refresh token that is not stored is lost.
func (g *Gateway) Run(ctx context.Context) {
	go g.provider.keys.Watch(ctx)
	for failing := false; pause.For(ctx, time.Second); {
		err := g.secrets.load()
		if err != nil && !failing {
			g.log.Error("keeping the old cookie secrets", "error", err)
		}
		failing = err != nil
		g.metrics.setSecretFileBad(failing)
	}
	close(g.stopping)
	g.refreshes.Wait()
}

// warn logs few of its lines, because anyone on the internet can cause them.
func (g *Gateway) warn(message string, args ...any) {
	g.warnings.Do(func() { g.log.Warn(message, args...) })
}

func now() session.Time { return session.TimeOf(time.Now()) }
