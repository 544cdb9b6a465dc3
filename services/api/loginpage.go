package api

import (
	"cmp"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"unicode"
)

const (
	// returnParameter is the login page's query parameter that holds the return address.
	returnParameter = "next"

	// maxReturnBytes bounds the escaped return address, because nginx reads only 4 KiB of an answer's headers.
	maxReturnBytes = 2048

	// redirectAs401 is the query with which nginx asks. Its auth_request takes a 302 for a failure,
	// so nginx gets the Location on a 401 and makes the redirect itself.
	redirectAs401 = "redirect=401"
)

// LoginPage is where forward auth sends a browser that has no user.
type LoginPage struct{ url url.URL }

// ParseLoginPage reads --forward-auth-login-url. It returns nil for an empty text.
func ParseLoginPage(text string) (*LoginPage, error) {
	text = strings.TrimSpace(text)
	if text == "" {
		return nil, nil //nolint:nilnil // having no login page is no error
	}
	if parsed, err := url.Parse(text); err == nil && !strings.ContainsAny(text, ` \`) {
		_, badQuery := url.ParseQuery(parsed.RawQuery)
		isURL := (parsed.Scheme == "http" || parsed.Scheme == "https") && parsed.Hostname() != "" && parsed.User == nil
		isPath := strings.HasPrefix(text, "/") && !strings.HasPrefix(text, "//")
		if badQuery == nil && (isURL || isPath) {
			return &LoginPage{url: *parsed}, nil
		}
	}
	return nil, errors.New("--forward-auth-login-url must be a path such as /login, or an http or https URL without a user or password")
}

// refuse answers a request that has no user. A browser that is loading a page is sent to the login
// page, and any other request gets 401. A nil LoginPage always answers 401.
func (p *LoginPage) refuse(w http.ResponseWriter, r *http.Request) (status int) {
	if p == nil || !isPageRequest(r) {
		return noUser.write(w)
	}
	back := returnAddress(originalTarget(r))
	if path, _, _ := strings.Cut(back, "?"); p.url.Host == "" && path == p.url.EscapedPath() {
		return noUser.write(w) // the proxy protects the login page itself, so a redirect would loop
	}

	location, query := p.url, p.url.Query()
	query.Set(returnParameter, back)
	location.RawQuery = query.Encode()
	w.Header().Set("Location", location.String())
	if r.URL.RawQuery == redirectAs401 {
		return noUser.write(w)
	}
	w.WriteHeader(http.StatusFound)
	return http.StatusFound
}

// isPageRequest reports whether a browser is loading a page that it could load again after a login.
func isPageRequest(r *http.Request) bool {
	method := cmp.Or(r.Header.Get("X-Forwarded-Method"), r.Method)
	if method != http.MethodGet && method != http.MethodHead {
		return false
	}
	if mode := r.Header.Get("Sec-Fetch-Mode"); mode != "" {
		return mode == "navigate"
	}
	// Browsers send Sec-Fetch-Mode only over HTTPS and to localhost.
	return strings.Contains(strings.ToLower(r.Header.Get("Accept")), "text/html") &&
		!strings.EqualFold(r.Header.Get("X-Requested-With"), "XMLHttpRequest")
}

// originalTarget returns the path and query that the browser asked the proxy for. Most proxies
// send them in a header, and Envoy appends them to the path that it was given.
func originalTarget(r *http.Request) string {
	if target := r.Header.Get("X-Forwarded-Uri"); target != "" {
		return target
	}
	_, target := cutRequirements(r.URL.EscapedPath())
	if r.URL.RawQuery == "" || r.URL.RawQuery == redirectAs401 {
		return target
	}
	return target + "?" + r.URL.RawQuery
}

// returnAddress returns target if it can only be read as a path on the same site, and else "/".
// Browsers read "\" as "/" and skip tabs and line breaks, and "//" begins a host. The decoded
// path is checked, because a login page may decode the address once too often.
func returnAddress(target string) string {
	parsed, err := url.ParseRequestURI(target)
	if err != nil || !strings.HasPrefix(target, "/") || strings.Contains(parsed.Path, "//") ||
		strings.Contains(parsed.Path, `\`) || strings.ContainsFunc(parsed.Path, unicode.IsControl) {
		return "/"
	}
	for _, address := range []string{parsed.RequestURI(), parsed.EscapedPath()} {
		if len(url.QueryEscape(address)) <= maxReturnBytes {
			return address
		}
	}
	return "/"
}
