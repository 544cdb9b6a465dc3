// Package api serves Sojourn's HTTP API and its forward auth listener.
package api

import (
	"log/slog"
	"net/http"
	"path"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/time/rate"

	"github.com/sojourn-sessions/sojourn/internal/auth"
	"github.com/sojourn-sessions/sojourn/internal/browser"
	"github.com/sojourn-sessions/sojourn/internal/store"
	"github.com/sojourn-sessions/sojourn/internal/store/eventlog/feed"
	"github.com/sojourn-sessions/sojourn/internal/wire"
)

// Config is what a Server needs.
type Config struct {
	Store   *store.Store
	Keys    *auth.Ring
	Log     *slog.Logger
	Metrics prometheus.Registerer
	// AccessLog, if set, gets a line for each request.
	AccessLog *slog.Logger
	// MaxStreams bounds the pulls and streams that are open at once, and MaxInFlight the requests of each other class.
	MaxInFlight, MaxStreams int
}

// Server is the API's http.Handler.
type Server struct {
	store    *store.Store
	browsers browser.Protocol
	keys     *auth.Ring
	feed     *feed.Feed
	log      *slog.Logger
	metrics  *metrics
	mux      *http.ServeMux
	spec     []byte

	limits        *limits
	storeErrorLog rate.Sometimes // keeps an outage from logging a line for every request
	refusalLog    rate.Sometimes // does the same for refused credentials
	hiddenLog     rate.Sometimes // and for sessions that an application may not see
	accessLog     *slog.Logger
	notFound      http.HandlerFunc
}

// New registers every operation. It does no I/O.
func New(config Config) *Server {
	limits := newLimits(int64(config.MaxInFlight), int64(config.MaxStreams))
	s := &Server{
		store:         config.Store,
		browsers:      browser.Protocol{Store: config.Store},
		keys:          config.Keys,
		feed:          feed.New(config.Store, wire.EventJSON),
		log:           config.Log,
		metrics:       newMetrics(config.Metrics, limits),
		mux:           http.NewServeMux(),
		limits:        limits,
		storeErrorLog: rate.Sometimes{Interval: 5 * time.Second},
		refusalLog:    rate.Sometimes{Interval: 5 * time.Second},
		hiddenLog:     rate.Sometimes{Interval: time.Minute},
		accessLog:     config.AccessLog,
	}
	r := newRouter(s)
	s.addSessionOperations(r)
	s.addImportOperations(r)
	s.addOperationsByID(r)
	s.addBrowserOperations(r)
	s.addUserOperations(r)
	s.addLockOperations(r)
	s.addPolicyOperations(r)
	s.addSubscriptionOperations(r)
	s.addEventOperations(r)
	s.spec = r.finish()
	s.addDocs()
	s.notFound = s.page("unknown", func(w http.ResponseWriter, _ *http.Request) { noRoute.write(w) })
	s.mux.Handle("/", s.notFound)
	return s
}

// Spec returns the OpenAPI document.
func Spec() []byte { return New(Config{}).spec }

// StopWaiting ends streams and long polls, so that a shutdown need not wait for them.
func (s *Server) StopWaiting() { s.feed.Close() }

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	beginAnswer(w, r) // for the answers that no endpoint gives
	// Refuse a path that is not in its shortest form. The mux would redirect /v1/users/../sessions/ID
	// to another operation, and the client would repeat its method there.
	if escaped := r.URL.EscapedPath(); path.Clean("/"+escaped) != escaped && escaped != "/docs/" {
		s.notFound(w, r)
		return
	}
	s.mux.ServeHTTP(w, r)
}
