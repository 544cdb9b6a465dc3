package console

import (
	"context"
	"crypto/rand"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"github.com/sojourn-sessions/sojourn/internal/httpconn"
)

// Staff is whoever uses the console.
type Staff struct {
	Name   string // events record it as their operator
	MayAct bool
	// SignIn names their sign-in. Each form repeats it, so that a tab left open by someone else changes nothing.
	SignIn     string
	CanSignOut bool
}

type staffKey struct{}

func staffOf(ctx context.Context) Staff { return ctx.Value(staffKey{}).(Staff) }

// Serve answers a request of someone whom the caller has admitted.
func (c *Console) Serve(w http.ResponseWriter, r *http.Request, staff Staff) {
	setSecurityHeaders(w.Header())
	c.routes.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), staffKey{}, staff)))
}

// IsRefresh reports whether a page is updating itself, which is no sign that anyone is there.
func IsRefresh(r *http.Request) bool { return r.Header.Get("Sojourn-Refresh") != "" }

// WithoutSignIn lets anyone act who can reach the listener, which must therefore be on loopback. It refuses
// other host names, because a web site could point its own name at 127.0.0.1 and then read the pages.
func (c *Console) WithoutSignIn(name string) http.Handler {
	staff := Staff{Name: name, MayAct: true, SignIn: rand.Text()}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !IsLoopback((&url.URL{Host: r.Host}).Hostname()) {
			http.Error(w, "This console has no sign-in, so it answers only at localhost or 127.0.0.1.", http.StatusForbidden)
			return
		}
		httpconn.Trust(r.Context())
		c.Serve(w, r, staff)
	})
}

// IsLoopback reports whether a host can only be this machine.
func IsLoopback(host string) bool {
	address, _ := netip.ParseAddr(host) // a name gives the zero address
	return address.IsLoopback() || strings.EqualFold(host, "localhost")
}

// TrustOrigin accepts forms from the console's public address, for a proxy that changes the Host header.
func (c *Console) TrustOrigin(origin string) error { return c.sameOrigin.AddTrustedOrigin(origin) }

var (
	errOtherSite = &problem{http.StatusForbidden, "Nothing was done", "That request came from another site."}
	errOldTab    = &problem{http.StatusForbidden, "Nothing was done", "That page was opened under an earlier sign-in. Open it again."}
	errMayNotAct = &problem{http.StatusForbidden, "You may only look", "Ending sessions, locking, erasing and seeing values need the group that may act. Ask an administrator."}
	errBadForm   = &problem{http.StatusBadRequest, "Nothing was done", "The form was too large or damaged. Go back, and shorten what you typed."}
)

// readForm parses the form of a POST that comes from one of the console's own pages.
func (c *Console) readForm(r *request) error {
	r.Body = http.MaxBytesReader(r.w, r.Body, maxFormBytes)
	if c.sameOrigin.Check(r.Request) != nil {
		return errOtherSite
	} else if r.ParseForm() != nil {
		return errBadForm
	}
	return nil
}

// requireActor refuses staff who may only look.
func (r *request) requireActor() error {
	if !r.staff.MayAct {
		return errMayNotAct
	}
	return nil
}

// isOfThisSignIn reports whether a form was made for the session that sends it.
func (r *request) isOfThisSignIn() bool { return r.PostFormValue("sign-in") == r.staff.SignIn }
