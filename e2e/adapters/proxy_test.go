//go:build adapters

package adapters

import (
	"bytes"
	"encoding/json"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
)

const (
	readCall   = "POST /v1/browser/read"
	commitCall = "POST /v1/browser/commit"
)

// apiCall is a request that an application sent to Sojourn.
type apiCall struct {
	route  string // such as readCall
	header http.Header
	body   string
}

// callItem is an item of a read or of a commit.
type callItem struct {
	Touch  *bool
	Intent string
	Set    harness.Attributes
	Remove []string
}

func (c apiCall) items() []callItem {
	var list struct{ Items []callItem }
	_ = json.Unmarshal([]byte(c.body), &list) // any other call has no items
	return list.Items
}

func everyCall(apiCall) bool { return true }

// fault answers a call in Sojourn's place. It may pass the call on to api.
type fault func(w http.ResponseWriter, r *http.Request, api http.Handler)

// faultProxy stands between an application and Sojourn. It records the calls about
// sessions and users, and lets a test spoil them.
type faultProxy struct {
	url, caFile string
	api         http.Handler

	mu     sync.Mutex
	calls  []apiCall
	choose func(apiCall) fault // nil, or a nil result, passes a call on
}

func startFaultProxy(t *testing.T, api string) *faultProxy {
	t.Helper()
	target, err := url.Parse(api)
	require.NoError(t, err)
	quiet := log.New(io.Discard, "", 0)
	forward := httputil.NewSingleHostReverseProxy(target)
	forward.ErrorLog = quiet
	proxy := &faultProxy{api: forward}
	server := httptest.NewUnstartedServer(proxy)
	server.Config.ErrorLog = quiet
	server.StartTLS()
	t.Cleanup(server.Close)
	proxy.url = server.URL
	proxy.caFile = harness.File(t, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	return proxy
}

var recordedPath = regexp.MustCompile(`^/v1/(browser|session|users)`)

func (p *faultProxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if recordedPath.MatchString(r.URL.Path) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		call := apiCall{route: r.Method + " " + r.URL.Path, header: r.Header.Clone(), body: string(body)}
		if spoil := p.record(call); spoil != nil {
			spoil(w, r, p.api)
			return
		}
	}
	p.api.ServeHTTP(w, r)
}

func (p *faultProxy) record(call apiCall) fault {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.calls = append(p.calls, call)
	if p.choose == nil {
		return nil
	}
	return p.choose(call)
}

// during returns the calls made while action runs.
func (p *faultProxy) during(action func()) []apiCall {
	p.mu.Lock()
	p.calls = nil
	p.mu.Unlock()
	action()
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.calls)
}

// spoiling applies a fault to the calls that match, while action runs. Only one match runs at a time.
func (p *faultProxy) spoiling(match func(apiCall) bool, spoil fault, action func()) []apiCall {
	set := func(choose func(apiCall) fault) {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.choose = choose
	}
	set(func(call apiCall) fault {
		if match(call) {
			return spoil
		}
		return nil
	})
	defer set(nil)
	return p.during(action)
}

func routesOf(calls []apiCall) []string {
	var routes []string
	for _, call := range calls {
		routes = append(routes, call.route)
	}
	return routes
}

func refuseWith(status int, code string) fault {
	return func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		w.Header().Set("Content-Type", "application/problem+json")
		w.Header().Set("Retry-After", "1")
		w.WriteHeader(status)
		_, _ = io.WriteString(w, `{"code":"`+code+`","detail":"The test's proxy refused this call."}`)
	}
}

// failItems answers a list with 200, and each of its items with an error. Any other call is refused as a whole.
func failItems(status int, code string) fault {
	return func(w http.ResponseWriter, r *http.Request, api http.Handler) {
		body, _ := io.ReadAll(r.Body)
		items := apiCall{body: string(body)}.items()
		if len(items) == 0 {
			refuseWith(status, code)(w, r, api)
			return
		}
		failed := harness.Object{"error": harness.Object{"status": status, "code": code, "detail": "The test's proxy failed this item."}}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(harness.Object{"results": slices.Repeat([]any{failed}, len(items))})
	}
}

// withKey passes a call on with another key.
func withKey(key string) fault {
	return func(w http.ResponseWriter, r *http.Request, api http.Handler) {
		r.Header.Set("Authorization", "Bearer "+key)
		api.ServeHTTP(w, r)
	}
}

func errorPage(status int) fault {
	return func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		w.Header().Set("Content-Type", "text/html")
		w.WriteHeader(status)
		_, _ = io.WriteString(w, "<h1>"+http.StatusText(status)+"</h1>")
	}
}

func closeConnection(http.ResponseWriter, *http.Request, http.Handler) { panic(http.ErrAbortHandler) }

func staySilent(_ http.ResponseWriter, r *http.Request, _ http.Handler) { <-r.Context().Done() }

// afterItHappened lets Sojourn carry out the call, and spoils only the answer.
func afterItHappened(spoil fault) fault {
	return func(w http.ResponseWriter, r *http.Request, api http.Handler) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		api.ServeHTTP(httptest.NewRecorder(), r)
		r.Body = io.NopCloser(bytes.NewReader(body))
		spoil(w, r, api)
	}
}
