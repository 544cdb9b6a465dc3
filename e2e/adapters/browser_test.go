//go:build adapters

package adapters

import (
	"crypto/rand"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
)

// page is a request to an application. It is a POST if it has a form.
type page struct {
	path string
	form url.Values
}

func getPage(path string) page  { return page{path: path} }
func postPage(path string) page { return page{path, url.Values{}} }

func setPage(name, value string) page {
	return page{"/set", url.Values{"name": {name}, "value": {value}}}
}

func streamPage(name, value string) page { return page{"/stream", setPage(name, value).form} }
func timeoutPage(seconds string) page    { return page{"/timeout", url.Values{"seconds": {seconds}}} }

func removePage(name string) page { return page{"/remove", url.Values{"name": {name}}} }
func secondFactorPage() page      { return page{"/second-factor", url.Values{"method": {"otp"}}} }
func logoutAndSetPage(name, value string) page {
	return page{"/logout-and-set", setPage(name, value).form}
}

func loginPage(user string) page {
	return page{"/login", url.Values{"username": {user}, "password": {"secret"}}}
}

// with returns the page with one more field in its form.
func (p page) with(name, value string) page {
	p.form = maps.Clone(p.form)
	p.form.Set(name, value)
	return p
}

// then returns the page with an order for what follows its work: "crash" or "redirect".
func (p page) then(what string) page { return page{p.path + "?then=" + what, p.form} }

// browser holds one session cookie. A copy of it is a tab whose request left with the cookie of that moment.
type browser struct {
	t     *testing.T
	url   string
	agent string
	token string // the cookie's value, or empty for none
	// remember is the value of the framework's remember-me cookie, or empty for none.
	remember string
	// reconnects gives each request a new connection. After an exception, uvicorn closes one without saying so.
	reconnects bool
	// renewable lets an answer that keeps the cookie send it again. See whileLive.
	renewable bool
	// balancer, if set, takes the place of url. It names the instance for each request.
	balancer func() string
}

func (b browser) client() harness.Client {
	if b.balancer != nil {
		b.url = b.balancer()
	}
	return harness.NewClient(b.t, b.url, "")
}

func (b browser) withCookies(tokens ...string) *browser {
	b.token = strings.Join(tokens, "; "+sessionCookie+"=")
	return &b
}

func (b browser) request(p page) harness.Request {
	request := harness.Request{Method: http.MethodGet, Path: p.path, Header: map[string]string{"User-Agent": b.agent}}
	if p.form != nil {
		request.Method, request.Body = http.MethodPost, p.form.Encode()
		request.Header["Content-Type"] = "application/x-www-form-urlencoded"
	}
	if b.token != "" {
		request.Header["Cookie"] = "theme=dark; " + sessionCookie + "=" + b.token
	}
	if b.reconnects {
		request.Header["Connection"] = "close"
	}
	if b.remember != "" {
		request.Header["Cookie"] = strings.TrimPrefix(request.Header["Cookie"]+"; "+rememberCookie+"="+b.remember, "; ")
	}
	return request
}

// send leaves the browser's cookie as it is.
func (b browser) send(p page) harness.Response {
	b.t.Helper()
	return b.client().Do(b.request(p))
}

// open sends a request, and obeys the answer's Set-Cookie.
func (b *browser) open(p page) harness.Response {
	b.t.Helper()
	return b.receive(b.send(p))
}

func (b *browser) receive(answer harness.Response) harness.Response {
	for name, held := range map[string]*string{sessionCookie: &b.token, rememberCookie: &b.remember} {
		for _, cookie := range cookiesNamed(name, answer) {
			*held = cookie.Value
			if clears(cookie) {
				*held = ""
			}
		}
	}
	return answer
}

func clears(cookie *http.Cookie) bool {
	return cookie.MaxAge < 0 || cookie.MaxAge == 0 && !cookie.Expires.IsZero() && cookie.Expires.Before(time.Now())
}

func cookiesSetBy(answer harness.Response) []*http.Cookie { return cookiesNamed(sessionCookie, answer) }

func cookiesNamed(name string, answer harness.Response) []*http.Cookie {
	var cookies []*http.Cookie
	for _, cookie := range (&http.Response{Header: answer.Header}).Cookies() {
		if cookie.Name == name {
			cookies = append(cookies, cookie)
		}
	}
	return cookies
}

// wantCookieKept requires an answer with this status that neither sets nor clears the cookie.
func (b browser) wantCookieKept(answer harness.Response, status int) {
	b.t.Helper()
	if b.renewable {
		b.wantSameCookie(answer, status)
		return
	}
	require.Empty(b.t, cookiesSetBy(answer.Want(status)), "the browser may hold a newer cookie by now")
}

// whileLive returns a browser whose session is live, so that a framework which renews its cookie may send that again.
func (s scene) whileLive(b *browser) browser {
	live := *b
	live.renewable = features.cookieRenewal.isIn(s.framework)
	return live
}

// wantSameCookie requires an answer with this status that at most sends the browser's cookie again.
func (b browser) wantSameCookie(answer harness.Response, status int) {
	b.t.Helper()
	before := b.token
	b.receive(answer.Want(status))
	require.Equal(b.t, before, b.token)
}

// seen is the session as an application shows it.
type seen struct {
	User       string
	Attributes map[string]any
}

func (b *browser) me() seen {
	b.t.Helper()
	me := harness.Decode[seen](b.open(getPage("/me")), http.StatusOK)
	if len(me.Attributes) == 0 {
		me.Attributes = nil
	}
	return me
}

// requireNoUser asks every route that shows the user, or acts in the user's name.
func (b browser) requireNoUser() {
	b.t.Helper()
	require.Empty(b.t, harness.Decode[seen](b.send(getPage("/me")), http.StatusOK).User)
	for _, p := range []page{
		getPage("/private"), getPage("/devices"), postPage("/change-id"), secondFactorPage(),
		postPage("/logout-others"), postPage("/logout-everywhere"),
	} {
		b.wantCookieKept(b.send(p), http.StatusUnauthorized)
	}
}

func parseJSON(t *testing.T, text string) (value any) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(text), &value))
	return value
}

// holdServer keeps a request waiting inside an application, after its session has been loaded.
type holdServer struct {
	url   string
	holds sync.Map // from a path to the function that serves it
}

func startHoldServer(t *testing.T) *holdServer {
	t.Helper()
	h := &holdServer{}
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if wait, found := h.holds.LoadAndDelete(r.URL.Path); found {
			wait.(func())()
		}
	}))
	t.Cleanup(server.Close)
	h.url = server.URL
	return h
}

// hold sends a request, and returns once the application has loaded its session.
// The function that it returns lets the request go on, and waits for the answer.
func (h *holdServer) hold(b *browser, p page) (finish func() harness.Response) {
	b.t.Helper()
	try := h.holdAndTry(b, p)
	return func() harness.Response {
		b.t.Helper()
		answer, err := try()
		require.NoError(b.t, err)
		return answer
	}
}

// holdAndTry is hold for a request whose answer may break off.
func (h *holdServer) holdAndTry(b *browser, p page) (finish func() (harness.Response, error)) {
	b.t.Helper()
	name, arrived, released, answered := rand.Text(), make(chan struct{}), make(chan struct{}), make(chan struct{})
	release := sync.OnceFunc(func() { close(released) })
	b.t.Cleanup(release)
	h.holds.Store("/"+name, func() {
		close(arrived)
		<-released
	})
	request := b.request(page{p.path + "?hold=" + name, p.form})
	var answer harness.Response
	var err error
	go func() {
		defer close(answered)
		answer, err = b.client().Try(b.t.Context(), request)
	}()
	select {
	case <-arrived:
	case <-answered:
		b.t.Fatalf("%s was not held: status %d, error %v", p.path, answer.Status, err)
	}
	return func() (harness.Response, error) {
		release()
		<-answered
		return answer, err
	}
}
