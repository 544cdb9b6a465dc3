package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// upstreamHeaderBytes is half of the room, because an upstream gets the identity under two sets of names.
const upstreamHeaderBytes = 2000

// ParseUpstream reads one --upstream. Its path chooses the requests that it gets, and is not added to theirs.
func ParseUpstream(text string) (*url.URL, error) {
	address, err := url.Parse(text)
	if err == nil && address.Scheme == "static" {
		if status, _ := strconv.Atoi(address.Host); status >= 200 && status <= 599 {
			return address, nil
		}
	} else if err == nil && isWebAddress(address) && address.RawQuery == "" && address.Fragment == "" {
		return address, nil
	}
	return nil, errors.New("it must be an address such as http://127.0.0.1:3000/, or static://202; leave it out beside a proxy that asks " + authPath)
}

// upstream is an application behind the gateway.
type upstream struct {
	*url.URL
	prefix string // without a slash at its end
	proxy  *httputil.ReverseProxy
}

// newUpstreams returns the longest prefix first.
func (g *Gateway) newUpstreams() (upstreams []upstream) {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.Proxy = nil // HTTPS_PROXY is for the provider
	transport.DisableCompression = true
	transport.MaxIdleConns, transport.MaxIdleConnsPerHost = 256, 256
	for _, address := range g.Upstreams {
		upstreams = append(upstreams, upstream{URL: address, prefix: strings.TrimSuffix(address.Path, "/"), proxy: &httputil.ReverseProxy{
			Transport: transport, Rewrite: func(r *httputil.ProxyRequest) { g.rewrite(r, address) }, ModifyResponse: g.inspectResponse,
			ErrorHandler: g.upstreamFailed, ErrorLog: slog.NewLogLogger(g.log.Handler(), slog.LevelDebug),
		}})
	}
	slices.SortStableFunc(upstreams, func(a, b upstream) int { return len(b.prefix) - len(a.prefix) })
	return upstreams
}

// proxy serves every path that is not the gateway's own.
func (g *Gateway) proxy(w http.ResponseWriter, r *http.Request) {
	i := slices.IndexFunc(g.upstreams, func(u upstream) bool { return strings.HasPrefix(r.URL.Path+"/", u.prefix+"/") })
	if i < 0 {
		g.show(w, r, page{
			Status: http.StatusNotFound, Title: "There is no such page", Text: []string{"The sign-in gateway has no --upstream for this address."},
			Links: []link{{"Your devices", g.Site.absolute(devicesPath)}},
		})
		return
	}
	target, asked := g.upstreams[i], r.URL.RequestURI()
	if target.Scheme == "static" { // Traefik is asking about another request
		asked = cmp.Or(r.Header.Get("X-Forwarded-Uri"), asked)
	}
	switch v, ok := g.admitRequest(w, r, asked); {
	case !ok:
	case target.Scheme == "static":
		status, _ := strconv.Atoi(target.Host)
		g.setIdentity(w.Header(), v, nil, checkHeaderBytes)
		w.WriteHeader(status)
	default:
		g.serveWatched(w, r, v, target.proxy)
	}
}

// isIdentityHeader also knows the spellings with "_" or ".", which some frameworks read as the same name.
func isIdentityHeader(name string) bool {
	name = strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return '-'
	}, name)
	return strings.HasPrefix(name, "x-auth-request-") || slices.Contains([]string{
		"x-session-id", "x-session-user", "x-session-policy", "x-real-ip", "x-forwarded-for", "x-forwarded-host", "x-forwarded-proto",
		"x-forwarded-user", "x-forwarded-email", "x-forwarded-groups", "x-forwarded-preferred-username", "x-forwarded-access-token",
	}, name)
}

func (g *Gateway) rewrite(r *httputil.ProxyRequest, target *url.URL) {
	r.Out.URL.Scheme, r.Out.URL.Host = target.Scheme, target.Host
	r.Out.URL.RawQuery = r.In.URL.RawQuery // the gateway takes nothing from it, so it need not be one that Go can parse
	r.Out.Trailer = nil
	header := r.Out.Header
	for name := range header {
		if isIdentityHeader(name) {
			delete(header, name)
		}
	}
	g.Cookies.removeFrom(header)

	if g.isTrustedProxy(peerOf(r.In)) {
		header["X-Forwarded-For"] = r.In.Header["X-Forwarded-For"]
	}
	r.SetXForwarded()
	header.Set("X-Forwarded-Proto", g.Site.callback.Scheme)
	header.Set("X-Real-Ip", g.clientAddress(r.In))
	g.setIdentity(header, *streamOf(r.In).visitor, nil, upstreamHeaderBytes)
	streamOf(r.In).visitor = nil
	for _, name := range []string{"User", "Email", "Groups", "Preferred-Username"} {
		header["X-Forwarded-"+name] = header["X-Auth-Request-"+name]
	}
}

// inspectResponse keeps an upstream from overwriting the gateway's cookie.
func (g *Gateway) inspectResponse(response *http.Response) error {
	response.Header["Set-Cookie"] = slices.DeleteFunc(response.Header["Set-Cookie"], func(line string) bool {
		name, _, _ := strings.Cut(line, "=")
		isOwn := g.Cookies.isOwn(strings.TrimSpace(name))
		if isOwn {
			g.warn("dropping an upstream's cookie that has the gateway's name; choose another --cookie-name", "name", g.Cookies.name)
		}
		return isOwn
	})
	streamOf(response.Request).follow(response)
	return nil
}

func (g *Gateway) upstreamFailed(w http.ResponseWriter, r *http.Request, err error) {
	if errors.Is(context.Cause(r.Context()), errSessionOver) {
		w.Header().Set("Connection", "close")
		http.Error(w, "Your session has ended.", http.StatusUnauthorized)
		return
	} else if r.Context().Err() == nil {
		g.warn("an upstream failed", "error", fmt.Sprintf("%.200s", err))
	}
	g.show(w, r, page{Status: http.StatusBadGateway, Title: "The application is not answering", Text: []string{"You are still signed in. Try again in a moment."}})
}
