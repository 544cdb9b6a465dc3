package gateway

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/sojourn-sessions/sojourn/internal/auth"
)

const (
	// A binding cookie ties a sign-in to the browser that began it. All tabs share the first that they find. Tabs that
	// start at the same moment find none, and each sets one under a random name, so that none overwrites another's.
	bindingInfix = "-in-"
	maxBindings  = 16
	// signedOutSuffix names the cookie that marks a sign-out which the provider has not confirmed.
	signedOutSuffix = "-out"
)

var bindingLength = len(rand.Text())

// Cookies is the name and the reach of the gateway's cookies.
type Cookies struct {
	name, domain string
	secure       bool
}

// NewCookies refuses settings with which a browser would drop the cookie. An empty name takes the strictest prefix that is possible.
// The default is not the Go middleware's or forward auth's, so that neither overwrites the cookie or accepts it.
func NewCookies(name, domain string, secure bool, site Site) (Cookies, error) {
	c := Cookies{name: name, domain: lowerASCII(strings.TrimLeft(domain, "*.")), secure: secure}
	switch {
	case !secure:
		c.name = cmp.Or(name, "sojourn-sso")
	case c.domain != "":
		c.name = cmp.Or(name, "__Secure-sojourn-sso")
	default:
		c.name = cmp.Or(name, "__Host-sojourn-sso")
	}
	isHostOnly := strings.HasPrefix(lowerASCII(c.name), "__host-")
	switch host := site.callback.Hostname(); {
	case (&http.Cookie{Name: c.name}).Valid() != nil: //nolint:gosec // only its name is checked
		return c, errors.New("--cookie-name must be the name of a cookie, without spaces, = or ;")
	case isHostOnly && c.domain != "":
		return c, errors.New("a --cookie-name that begins with __Host- cannot have a --cookie-domain")
	case !secure && (isHostOnly || strings.HasPrefix(lowerASCII(c.name), "__secure-")):
		return c, errors.New("a --cookie-name that begins with __Host- or __Secure- needs --cookie-secure")
	case secure && !auth.IsProtected(site.callback):
		return c, errors.New("--redirect-url must begin with https://, or else browsers need --cookie-secure=false")
	case c.domain != "" && (!c.reaches(host, site) || c.domain != host && !strings.Contains(c.domain, ".")):
		return c, fmt.Errorf("--cookie-domain must be one domain that holds %s, the host of --redirect-url", host)
	}
	return c, nil
}

// reaches reports whether a browser sends the cookies to a host.
func (c Cookies) reaches(host string, site Site) bool {
	if c.domain == "" {
		return host == site.callback.Hostname()
	}
	return host == c.domain || strings.HasSuffix(host, "."+c.domain)
}

func (c Cookies) isOwn(name string) bool {
	return name == c.name || name == c.name+signedOutSuffix || strings.HasPrefix(name, c.name+bindingInfix)
}

// set clears the cookie if the value is empty.
func (c Cookies) set(w http.ResponseWriter, name, value string, lifetime time.Duration) {
	cookie := &http.Cookie{ //nolint:gosec // Secure is a setting
		Name: name, Value: value, Path: "/", Domain: c.domain, MaxAge: int(lifetime/time.Second) + 1,
		Secure: c.secure, HttpOnly: true, SameSite: http.SameSiteLaxMode,
	}
	if value == "" {
		cookie.MaxAge = -1
	}
	http.SetCookie(w, cookie)
}

func (c Cookies) clear(w http.ResponseWriter, name string) { c.set(w, name, "", 0) }

func (c Cookies) isSignedOut(r *http.Request) bool {
	return len(r.CookiesNamed(c.name+signedOutSuffix)) > 0
}

func (c Cookies) clearSignedOut(w http.ResponseWriter, r *http.Request) {
	if c.isSignedOut(r) {
		c.clear(w, c.name+signedOutSuffix)
	}
}

// sessions returns the values of the session's cookie.
func (c Cookies) sessions(r *http.Request) (values []string) {
	for _, cookie := range r.CookiesNamed(c.name) {
		values = append(values, cookie.Value)
	}
	return values
}

func (c Cookies) bindings(r *http.Request) []*http.Cookie {
	return slices.DeleteFunc(r.Cookies(), func(cookie *http.Cookie) bool {
		return !strings.HasPrefix(cookie.Name, c.name+bindingInfix) || len(cookie.Value) != bindingLength || len(cookie.Name) > len(c.name)+16
	})
}

// bind returns the value of the browser's binding cookie, which it sets or prolongs.
func (c Cookies) bind(w http.ResponseWriter, r *http.Request) string {
	name, value := c.name+bindingInfix+rand.Text()[:5], rand.Text()
	found := c.bindings(r)
	if len(found) > 0 {
		name, value = found[0].Name, found[0].Value
	}
	c.set(w, name, value, flowTime)
	for i := maxBindings; i < min(len(found), maxBindings+4); i++ { // a few at a time, so that the headers stay small
		c.clear(w, found[i].Name)
	}
	return value
}

func (c Cookies) isBoundTo(r *http.Request, value string) bool {
	return slices.ContainsFunc(c.bindings(r), func(cookie *http.Cookie) bool { return cookie.Value == value })
}

// removeFrom takes the gateway's cookies out of a request. It leaves the others as they are, even those that net/http would refuse.
func (c Cookies) removeFrom(header http.Header) {
	var kept []string
	for _, line := range header["Cookie"] {
		for pair := range strings.SplitSeq(line, ";") {
			pair = strings.Trim(pair, " \t")
			if name, _, _ := strings.Cut(pair, "="); pair != "" && !c.isOwn(strings.TrimSpace(name)) {
				kept = append(kept, pair)
			}
		}
	}
	header.Del("Cookie")
	if kept != nil {
		header.Set("Cookie", strings.Join(kept, "; "))
	}
}
