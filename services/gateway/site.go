package gateway

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// maxReturnBytes bounds a return address. It travels in the state, and nginx reads only 4 KiB of an answer's headers.
const maxReturnBytes = 1800

// Site is the gateway's own address, and the hosts to which it may send a browser.
type Site struct {
	callback *url.URL
	others   []hostRule
}

// hostRule is one --whitelist-domain.
type hostRule struct {
	host, port string // the port may be * for any, or empty for none
	subdomains bool
}

var (
	hostRulePattern = regexp.MustCompile(`^(\*?\.)?([a-z0-9_-]+(?:\.[a-z0-9_-]+)*|\[[0-9a-f:]+\])(?::(\*|\d{1,5}))?$`)
	plainHost       = regexp.MustCompile(`^([a-z0-9_.-]+|\[[0-9a-f:]+\])(:\d{1,5})?$`)
)

// NewSite reads --redirect-url and --whitelist-domain.
func NewSite(redirectURL string, whitelist []string) (Site, error) {
	callback, err := url.Parse(redirectURL)
	if err != nil || !isWebAddress(callback) || callback.Path != callbackPath || callback.RawQuery != "" || callback.Fragment != "" {
		return Site{}, errors.New("--redirect-url must be the whole address of " + callbackPath + ", such as https://app.example.com" + callbackPath)
	}
	callback.Host = lowerASCII(callback.Host)
	site := Site{callback: callback}
	for _, text := range whitelist {
		parts := hostRulePattern.FindStringSubmatch(lowerASCII(text))
		if parts == nil {
			return Site{}, fmt.Errorf("--whitelist-domain: %.80q is not a host such as app.example.com, .example.com or localhost:*", text)
		}
		site.others = append(site.others, hostRule{host: strings.Trim(parts[2], "[]"), port: parts[3], subdomains: parts[1] != ""})
	}
	return site, nil
}

func isWebAddress(address *url.URL) bool {
	return (address.Scheme == "https" || address.Scheme == "http") && address.User == nil && plainHost.MatchString(lowerASCII(address.Host))
}

// Origin is the scheme and the host at which browsers reach the gateway.
func (s Site) Origin() string { return s.callback.Scheme + "://" + s.callback.Host }

// absolute takes a path of the gateway's own host, or a whole address.
func (s Site) absolute(address string) string {
	if strings.HasPrefix(address, "/") {
		return s.Origin() + address
	}
	return address
}

func (s Site) isWhitelisted(address *url.URL) bool {
	host := address.Hostname()
	return slices.ContainsFunc(s.others, func(rule hostRule) bool {
		return (host == rule.host || rule.subdomains && strings.HasSuffix(host, "."+rule.host)) && (rule.port == "*" || rule.port == address.Port())
	})
}

// returnAddress returns where a browser may go that has asked for an address, which at worst is "/".
// A path is taken to be on the host that the request names, if that host is whitelisted.
func (s Site) returnAddress(r *http.Request, asked string) string {
	if strings.HasPrefix(asked, "/") || asked == "" {
		here := &url.URL{Scheme: s.callback.Scheme, Host: lowerASCII(cmp.Or(r.Header.Get("X-Forwarded-Host"), r.Host))}
		if isWebAddress(here) && here.Host != s.callback.Host && s.isWhitelisted(here) {
			asked = here.String() + cmp.Or(s.safe(asked), "/")
		}
	}
	return cmp.Or(s.safe(asked), "/")
}

// safe returns an address in a form that every browser reads alike, or nothing if it may lead elsewhere.
func (s Site) safe(asked string) string {
	address, err := url.Parse(asked)
	if err != nil || strings.ContainsFunc(asked, unicode.IsControl) || !isPlainPath(address.Path) {
		return ""
	}
	address.Host = lowerASCII(address.Host)
	switch {
	case address.Scheme == "" && strings.HasPrefix(asked, "/") && !strings.HasPrefix(asked, "//"):
	case !isWebAddress(address):
		return ""
	case address.Host == s.callback.Host, address.Host == s.callback.Hostname() && !s.isWhitelisted(address):
		// nginx's $host has no port, and its $scheme is http behind a load balancer.
		address.Scheme, address.Host = s.callback.Scheme, s.callback.Host
	case !s.isWhitelisted(address):
		return ""
	}
	address.RawQuery = escapeQuery(address.RawQuery)
	if len(address.String()) > maxReturnBytes {
		address.RawQuery, address.Fragment = "", ""
	}
	if len(address.String()) > maxReturnBytes {
		address.Path, address.RawPath = "/", ""
	}
	return address.String()
}

// isPlainPath takes a decoded path. Browsers read "\" as "/", and "//" as the start of a host.
// A return to the routes of signing in would loop, and one to the sign-out would let another site log a user out.
func isPlainPath(decoded string) bool {
	mayNameHost := strings.HasPrefix(decoded, "//") || strings.Contains(decoded, "/.") && strings.Contains(decoded, "//")
	return !mayNameHost && !strings.Contains(decoded, `\`) && !strings.ContainsFunc(decoded, unicode.IsControl) &&
		!slices.Contains([]string{startPath, signInPath, callbackPath, signOutPath, authPath}, path.Clean(decoded))
}

// escapeQuery escapes what a browser would, and leaves existing escapes alone.
func escapeQuery(query string) string {
	var escaped []byte
	for _, b := range []byte(query) {
		if b <= ' ' || b > '~' || b == '"' || b == '<' || b == '>' || b == '\\' {
			escaped = fmt.Appendf(escaped, "%%%02X", b)
		} else {
			escaped = append(escaped, b)
		}
	}
	return string(escaped)
}

// splitReturn takes the parameter rd out of a query. nginx and Caddy write the address into it without escaping it.
// Such an address begins with a bare slash or scheme, and all that follows its "?" is its own query.
func splitReturn(rawQuery string) (address, rest string) {
	before, value, found := strings.Cut("&"+rawQuery, "&rd=")
	if !found {
		return "", rawQuery
	}
	first, after, _ := strings.Cut(value, "&")
	isUnescaped := strings.HasPrefix(first, "/") || strings.HasPrefix(first, "http://") || strings.HasPrefix(first, "https://")
	switch {
	case isUnescaped && strings.Contains(first, "?"):
		return value, before
	case isUnescaped:
		return first, before + "&" + after
	}
	address, _ = url.QueryUnescape(first) // one that cannot be read counts as none
	return address, before + "&" + after
}

// requestedReturn is where a request asks to go afterwards. It has yet to be checked.
func requestedReturn(r *http.Request) string {
	address, _ := splitReturn(r.URL.RawQuery)
	return cmp.Or(address, r.Header.Get("X-Auth-Request-Redirect"), r.Header.Get("X-Forwarded-Uri"))
}
