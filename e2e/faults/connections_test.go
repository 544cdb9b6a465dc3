//go:build faults

package faults

import (
	"bufio"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
)

// Like the other floods, these are not parallel.

const keylessHead = "GET /metrics HTTP/1.1\r\nHost: sojourn\r\n"

// keylessFlood is what each connection of a flood sends. It reads nothing, and stays until the flood ends.
type keylessFlood struct {
	name, text string
	tls        bool // the API and forward auth speak TLS
	handshake  bool // the flood finishes a handshake before it sends its text
}

func shortHeaders(n int) string {
	var head strings.Builder
	for i := range n {
		fmt.Fprintf(&head, "%x:\r\n", i)
	}
	return head.String()
}

// send opens n connections to the listeners in turn, and returns when each has sent its text or has been closed.
func (f keylessFlood) send(t *testing.T, api harness.API, n int, listeners ...string) {
	t.Helper()
	text := []byte(f.text)
	var senders sync.WaitGroup
	defer senders.Wait()
	for _, listener := range listeners {
		base := api.URL(listener)
		for range n / len(listeners) {
			conn := dial(t, base)
			require.NoError(t, conn.(*net.TCPConn).SetLinger(0))
			if f.handshake && listener != "ops" {
				conn = tls.Client(conn, &tls.Config{InsecureSkipVerify: true, CurvePreferences: []tls.CurveID{tls.X25519}})
			}
			senders.Go(func() { _, _ = conn.Write(text) }) // it may be evicted first
		}
	}
}

// askAnew sends a GET with a large cookie on a new connection, as a new caller or a probe would.
func askAnew(api harness.API, secure bool, listener, path, token string) (status int, err error) {
	url := api.URL(listener) + path
	if secure && listener != "ops" {
		url = strings.Replace(url, "http:", "https:", 1)
	}
	request, _ := http.NewRequest(http.MethodGet, url, nil)
	if token != "" {
		request.Header = http.Header{
			"Authorization": {"Bearer " + harness.APIKey}, "Session-Token": {token}, "Cookie": {"a=" + strings.Repeat("x", 30<<10)},
		}
	}
	transport := &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}
	answer, err := (&http.Client{Transport: transport, Timeout: harness.Patience}).Do(request)
	if err != nil {
		return 0, err
	}
	return answer.StatusCode, answer.Body.Close()
}

// withNewCallers runs a load while every listener is asked on new connections, and once more after it. The
// test shares its processor with the flood, and so may itself stall for longer than a grace: a call has three tries.
func withNewCallers(t *testing.T, api harness.API, secure bool, token string, load func()) {
	t.Helper()
	var done atomic.Bool
	var callers sync.WaitGroup
	defer callers.Wait()
	defer done.Store(true)
	for _, c := range []struct{ listener, path, token string }{
		{"ops", "/healthz", ""}, {"ops", "/readyz", ""}, {"api", "/v1/session", token}, {"forward-auth", "/", token},
	} {
		callers.Go(func() {
			var slowest time.Duration
			calls, failures := 0, 0
			for last := false; !last; time.Sleep(20 * time.Millisecond) {
				last = done.Load()
				began := time.Now()
				status, err := askAnew(api, secure, c.listener, c.path, c.token)
				for try := 1; err != nil && try < 3; try++ {
					failures++
					status, err = askAnew(api, secure, c.listener, c.path, c.token)
				}
				assert.Equal(t, http.StatusOK, status, "%s: %v", c.listener, err)
				calls, slowest = calls+1, max(slowest, time.Since(began))
			}
			t.Logf("%s %s: %d calls, %d repeats, the slowest took %d ms", c.listener, c.path, calls, failures, slowest.Milliseconds())
		})
	}
	load()
}

func TestKeylessFloodsTakeBoundedMemoryAndShutNobodyOut(t *testing.T) {
	store := newRun(t, standalone).store
	token := store.API().Login(harness.Object{"userId": "alice"}).Token
	certificate := redistest.SelfSigned(t, redistest.Naming("127.0.0.1"))
	manyHeaders, longHeader := keylessHead+shortHeaders(8000), keylessHead+shortHeaders(490)+"Long: "+strings.Repeat("x", 60<<10)
	// A ClientHello that claims 65,535 bytes, of which three records arrive.
	unfinishedHello := "\x16\x03\x01\x00\x04\x01\x00\xff\xff" + strings.Repeat("\x16\x03\x01\x40\x00"+strings.Repeat("x", 16<<10), 3)

	for i, f := range []keylessFlood{
		{name: "unfinished heads of 8,000 headers", text: manyHeaders},
		{name: "finished heads of 8,000 headers", text: manyHeaders + "\r\n"},
		{name: "unfinished long heads", text: longHeader},
		{name: "finished long heads", text: longHeader + "\r\n\r\n"},
		{name: "a head behind a request", text: keylessHead + "\r\n" + keylessHead + shortHeaders(650)},
		{name: "pipelined requests", text: strings.Repeat("GET / HTTP/1.1\r\nHost: a\r\n\r\n", 40)},
		{name: "unread scrapes", text: strings.Repeat(keylessHead+"\r\n", 100)},
		{name: "silence"},
		{name: "unfinished handshakes", text: unfinishedHello, tls: true},
		{name: "unfinished long heads under TLS", text: longHeader, tls: true, handshake: true},
	} {
		all := []string{"api", "forward-auth", "ops"}
		runs := []struct {
			n         int
			listeners []string
		}{{1500, all}, {15_000, all[:1]}, {15_000, all}}
		if testing.Short() {
			runs = runs[:1]
			if i == 0 {
				runs = runs[:2]
			}
		}
		for _, run := range runs {
			t.Run(fmt.Sprint(f.name, run), func(t *testing.T) {
				flags := []string{"--forward-auth-listen=127.0.0.1:0"}
				if f.tls {
					flags = append(flags, "--tls-cert-file", certificate.CertFile, "--tls-key-file", certificate.KeyFile)
				}
				api := store.API(flags...)
				defer api.Kill()
				withNewCallers(t, api, f.tls, token, func() { f.send(t, api, run.n, run.listeners...) })
				requireBoundedMemory(t, api.Process)
			})
		}
	}
}

func TestMoreConnectionsThanDescriptorsShutNobodyOut(t *testing.T) {
	store := newRun(t, standalone).store
	store.Binary = harness.File(t, fmt.Sprintf("#!/bin/sh\nulimit -n 512 && exec '%s' \"$@\"\n", harness.Binary(t)))
	require.NoError(t, os.Chmod(store.Binary, 0o700))
	assert.Contains(t, store.Start("api", "--max-connections=500").Refusal(), "limit of 512 open files")

	api := store.API("--forward-auth-listen=127.0.0.1:0")
	token := api.Login(harness.Object{"userId": "alice"}).Token
	for _, text := range []string{"", keylessHead, keylessHead + "\r\n"} {
		withNewCallers(t, api, false, token, func() {
			withBystander(t, api, func() { keylessFlood{text: text}.send(t, api, 1800, "api", "forward-auth", "ops") })
		})
	}
	assert.NotContains(t, api.Log(), "too many open files")
	for _, listener := range []string{"api", "forward-auth", "ops"} {
		api.AwaitMetric(1, "sojourn_connections_evicted_total", `limit="connections"`, `listener="`+listener+`"`)
	}
}

func TestStoppingFailsNoRequestOnAKeptConnection(t *testing.T) {
	t.Parallel()
	api := newRun(t, standalone).store.API()
	token := api.Login(harness.Object{"userId": "alice"}).Token
	requests := []string{
		string(rawRequest("POST /v1/sessions", "{}")),
		strings.Replace(string(rawRequest("GET /v1/session", "")), "Host:", "Session-Token: "+token+"\r\nHost:", 1),
	}
	var warm, clients sync.WaitGroup
	for i, conn := range connectAll(t, api, 32) {
		warm.Add(1)
		clients.Go(func() {
			defer func() { _ = conn.Close() }()
			isWarm, answers := sync.OnceFunc(warm.Done), bufio.NewReader(conn)
			defer isWarm()
			for n := 0; ; n++ {
				_, _ = io.WriteString(conn, requests[i%2]) // after a failure the read fails too
				answer, err := http.ReadResponse(answers, nil)
				if !assert.NoError(t, err) || !assert.NoError(t, answer.Body.Close()) || !assert.Less(t, answer.StatusCode, 300) || answer.Close {
					return
				}
				if n == 8 {
					isWarm()
				}
				time.Sleep(time.Duration(i) * time.Millisecond)
			}
		})
	}
	warm.Wait()
	api.Stop()
	clients.Wait()
}
