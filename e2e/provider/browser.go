package provider

import (
	"context"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"
	"sync/atomic"
)

// maxRequests bounds the redirects and forms of one navigation.
const maxRequests = 30

// Browser navigates like a user's browser: it keeps cookies, follows redirects, and submits the provider's
// login and logout forms. It does not enforce SameSite. Concurrent navigations act as tabs.
// Change its fields only between navigations.
type Browser struct {
	User      string            // the name to sign in with; if empty, a navigation ends at the login form
	Header    http.Header       // added to each request, replacing the browser's own
	Transport http.RoundTripper // http.DefaultTransport if nil
	Jar       http.CookieJar

	// FillForm, if set, handles the forms of another provider, in place of User. It gets the first form of each page,
	// may change its fields, and returns whether to submit it. Concurrent navigations call it concurrently.
	FillForm func(action *url.URL, fields url.Values) (submit bool)

	loginForms atomic.Int64
}

// Page is where a navigation ended.
type Page struct {
	URL     string
	Status  int
	Header  http.Header
	Body    string
	Stopped bool     // URL matched the prefix to stop at, and was not requested. The response is the one that led there.
	Visited []string // every URL that was requested, in order
}

// NewBrowser returns a browser without cookies.
func NewBrowser(user string) *Browser {
	jar, _ := cookiejar.New(nil) // it never fails
	return &Browser{User: user, Header: http.Header{}, Jar: loopbackJar{jar}}
}

// LoginForms returns how many times the browser has been shown the provider's login form.
func (b *Browser) LoginForms() int { return int(b.loginForms.Load()) }

// Open navigates to address, as if the user had typed it.
func (b *Browser) Open(address string) (Page, error) { return b.OpenUntil(address, "") }

// OpenUntil is like Open, but stops before it is led to a URL that starts with prefix.
func (b *Browser) OpenUntil(address, prefix string) (Page, error) {
	target, err := url.Parse(address)
	if err != nil {
		return Page{}, err
	}
	return b.navigate(step{method: http.MethodGet, url: target, site: "none"}, prefix)
}

// Post submits a form to address from a page of the same origin.
func (b *Browser) Post(address string, fields url.Values) (Page, error) {
	target, err := url.Parse(address)
	if err != nil {
		return Page{}, err
	}
	return b.navigate(form{method: http.MethodPost, action: target, fields: fields}.submit(target), "")
}

// Submit submits the first form of page, with the values that the page and FillForm give it.
func (b *Browser) Submit(page Page) (Page, error) {
	address, err := url.Parse(page.URL)
	if err != nil {
		return Page{}, err
	}
	found, ok := firstForm(address, page.Body)
	if !ok {
		return Page{}, fmt.Errorf("%s has no form", page.URL)
	}
	if b.FillForm != nil {
		b.FillForm(found.action, found.fields)
	}
	return b.navigate(found.submit(address), "")
}

// step is one request of a navigation.
type step struct {
	method string
	url    *url.URL
	body   string
	from   *url.URL // the page whose form began the navigation; nil for a typed address
	site   string   // Sec-Fetch-Site
}

// to returns the step with another URL. Sec-Fetch-Site describes the most distant URL of a chain of redirects.
func (s step) to(target *url.URL) step {
	s.url = target
	switch {
	case s.from == nil || s.site == "cross-site":
	case target.Scheme != s.from.Scheme || target.Hostname() != s.from.Hostname():
		s.site = "cross-site"
	case target.Host != s.from.Host:
		s.site = "same-site"
	}
	return s
}

func (b *Browser) navigate(current step, stopPrefix string) (Page, error) {
	var visited []string
	for range maxRequests {
		page, err := b.send(current)
		visited = append(visited, current.url.String())
		page.Visited = visited
		if err != nil {
			return page, err
		}
		next, ok := b.nextStep(current, page)
		if !ok {
			return page, nil
		}
		if stopPrefix != "" && strings.HasPrefix(next.url.String(), stopPrefix) {
			page.URL, page.Stopped = next.url.String(), true
			return page, nil
		}
		current = next
	}
	return Page{Visited: visited}, fmt.Errorf("too many redirects:\n%s", strings.Join(visited, "\n"))
}

// nextStep follows a redirect or submits one of the provider's forms. It returns false at any other page.
func (b *Browser) nextStep(current step, page Page) (step, bool) {
	if location := page.Header.Get("Location"); page.Status/100 == 3 && location != "" {
		target, err := current.url.Parse(location)
		if err != nil {
			return step{}, false
		}
		if page.Status != http.StatusTemporaryRedirect && page.Status != http.StatusPermanentRedirect {
			current.method, current.body = http.MethodGet, ""
		}
		return current.to(target), true
	}

	found, ok := firstForm(current.url, page.Body)
	switch {
	case ok && b.FillForm != nil:
		submit := b.FillForm(found.action, found.fields)
		return found.submit(current.url), submit
	case ok && strings.HasPrefix(found.action.Path, "/interaction/"):
		b.loginForms.Add(1)
		found.fields.Set("login", b.User)
		return found.submit(current.url), b.User != ""
	case ok && found.action.Path == "/session/end/confirm":
		found.fields.Set("logout", "yes")
		return found.submit(current.url), true
	}
	return step{}, false
}

func (b *Browser) send(s step) (Page, error) {
	request, err := http.NewRequestWithContext(context.Background(), s.method, s.url.String(), strings.NewReader(s.body))
	if err != nil {
		return Page{}, err
	}
	request.Header.Set("Accept", "text/html,application/xhtml+xml,*/*;q=0.8")
	request.Header.Set("Sec-Fetch-Mode", "navigate")
	request.Header.Set("Sec-Fetch-Dest", "document")
	request.Header.Set("Sec-Fetch-User", "?1")
	request.Header.Set("Sec-Fetch-Site", s.site)
	if s.method == http.MethodPost {
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		request.Header.Set("Origin", s.from.Scheme+"://"+s.from.Host)
	}
	maps.Copy(request.Header, b.Header.Clone())

	client := http.Client{
		Transport: b.Transport, Jar: b.Jar, Timeout: timeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	response, err := client.Do(request)
	if err != nil {
		return Page{}, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return Page{URL: s.url.String(), Status: response.StatusCode, Header: response.Header, Body: string(body)}, err
}

// loopbackJar sends Secure cookies to loopback over plain HTTP, as browsers do.
type loopbackJar struct{ http.CookieJar }

func (j loopbackJar) Cookies(address *url.URL) []*http.Cookie {
	secure := *address
	if host := address.Hostname(); host == "localhost" || net.ParseIP(host).IsLoopback() {
		secure.Scheme = "https"
	}
	return j.CookieJar.Cookies(&secure)
}
