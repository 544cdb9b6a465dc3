// Package console serves the pages on which support staff see why a user was logged out, and end, lock or erase them.
// docs/console.md describes the behaviour.
package console

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"time"

	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store"
)

const (
	// pageTimeout bounds all that one page asks of Redis.
	pageTimeout = 8 * time.Second
	// maxFormBytes holds the longest note in any script, percent-encoded.
	maxFormBytes = 64 << 10
)

// Config is the settings of a Console.
type Config struct {
	Realms     []string // empty for all
	StaffRealm string   // holds the staff's own sessions, and is shown only if Realms names it
	// IsRedisFull reports whether a node is at its maxmemory.
	IsRedisFull func() bool
}

// Console holds nothing that another replica needs.
type Console struct {
	Config
	store      *store.Store
	log        *slog.Logger
	monitor    *monitor
	routes     *http.ServeMux
	sameOrigin *http.CrossOriginProtection
}

// New does no I/O.
func New(config Config, sessions *store.Store, log *slog.Logger) *Console {
	c := &Console{
		Config: config, store: sessions, log: log, monitor: newMonitor(sessions),
		routes: http.NewServeMux(), sameOrigin: http.NewCrossOriginProtection(),
	}
	c.routes.HandleFunc("GET /static/{name}", serveStatic)
	for pattern, answer := range map[string]handler{
		"GET /{$}":                           c.backToOverview,
		"GET /realms/{realm}":                c.overview,
		"POST /realms/{realm}/search":        c.search,
		"GET /realms/{realm}/search":         c.backToOverview,
		"GET /realms/{realm}/user":           c.user,
		"POST /realms/{realm}/user/values":   c.values,
		"GET /realms/{realm}/user/{action}":  c.confirm,
		"POST /realms/{realm}/user/{action}": c.act,
		"GET /realms/{realm}/locks":          c.locks,
		"GET /realms/{realm}/policies":       c.policies,
		"GET /realms/{realm}/subscriptions":  c.subscriptions,
		"/":                                  func(*request) (page, error) { return page{}, errNoSuchPage },
	} {
		c.routes.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) { c.serve(w, r, answer) })
	}
	return c
}

// Run follows the log until ctx ends, for the charts and to find a user's events quickly.
func (c *Console) Run(ctx context.Context) { c.monitor.run(ctx) }

// request is one request of a member of staff, in one realm.
type request struct {
	*http.Request
	w     http.ResponseWriter
	staff Staff
	realm string
}

func (r *request) caller() session.Caller {
	return session.Caller{Name: session.ConsoleActor, Realm: r.realm}
}

// handler returns the page that answers a request.
type handler func(*request) (page, error)

// problem is an error that is a page of its own.
type problem struct {
	Status      int
	Title, Text string
}

func (p *problem) Error() string { return p.Title }

var errNoSuchPage = &problem{http.StatusNotFound, "There is no such page", "Search for a user above, or go to the overview."}

func (c *Console) serve(w http.ResponseWriter, incoming *http.Request, answer handler) {
	ctx, cancel := context.WithTimeout(incoming.Context(), pageTimeout)
	defer cancel()
	r := &request{Request: incoming.WithContext(ctx), w: w, staff: staffOf(ctx), realm: incoming.PathValue("realm")}
	var err error
	if !c.shows(r.realm) {
		if r.realm != "" {
			err = &problem{http.StatusNotFound, "There is no such realm", "This console does not show a realm of that name. Choose one above."}
		}
		r.realm = c.firstRealm()
	}
	if err == nil && r.Method == http.MethodPost {
		err = c.readForm(r)
	}
	var p page
	if err == nil {
		p, err = answer(r)
	}
	if err != nil {
		failure := c.problemOf(r, err)
		p = page{Template: "problem", Title: failure.Title, Status: failure.Status, Data: failure}
	}
	c.show(r, p)
}

// problemOf takes any error that is no verdict for an outage, so that a failure never looks like an empty page.
func (c *Console) problemOf(r *request, err error) *problem {
	if ready, ok := errors.AsType[*problem](err); ok {
		return ready
	} else if errors.Is(err, session.ErrInvalid) {
		return &problem{http.StatusBadRequest, "That address is not valid", fmt.Sprintf("The reason: %s. Search for the user again.", err)}
	}
	if !errors.Is(r.Context().Err(), context.Canceled) && !IsRefresh(r.Request) {
		c.log.Warn("cannot show a page of the console", "error", err)
	}
	r.w.Header().Set("Retry-After", "5")
	return &problem{http.StatusServiceUnavailable, "The session store is unavailable", explainOutage(err) + " Reload this page to try again."}
}

func (c *Console) shows(realm string) bool {
	if len(c.Realms) > 0 {
		return slices.Contains(c.Realms, realm)
	}
	return realm != c.StaffRealm && session.ValidateRealm(realm) == nil
}

// realms lists those to choose from. No list of realms is stored, so they are the ones that have ever had an event.
func (c *Console) realms() []string {
	if len(c.Realms) > 0 {
		return c.Realms
	}
	return slices.DeleteFunc(c.monitor.realms(), func(realm string) bool { return !c.shows(realm) })
}

// firstRealm prefers a realm in which something has happened lately.
func (c *Console) firstRealm() string {
	realms := append(slices.Clip(c.realms()), session.DefaultRealm)
	return realms[max(0, slices.IndexFunc(realms[:len(realms)-1], c.monitor.isActive))]
}

func (c *Console) backToOverview(r *request) (page, error) {
	return page{Redirect: realmPath(r.realm)}, nil
}
