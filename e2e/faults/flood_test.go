//go:build faults

package faults

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
)

// The tests of this file are not parallel, because each opens thousands of connections.

const (
	maxMemoryMiB = 256
	// journalMiB is what the remembered endings may take beside a flood, with the garbage that the collector allows for them.
	journalMiB = 26
)

func requireBoundedMemory(t *testing.T, p *harness.Process) {
	t.Helper()
	require.Less(t, peakMemoryMiB(t, p), maxMemoryMiB-journalMiB, "MiB")
}

// peakMemoryMiB is the most memory that a process has ever had resident.
func peakMemoryMiB(t *testing.T, p *harness.Process) int {
	t.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.PID()))
	require.NoError(t, err)
	kib, err := strconv.Atoi(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]))
	require.NoError(t, err)
	note(t, "the API's memory peaked at %d MiB", kib>>10)
	return kib >> 10
}

func rawRequest(route, body string) []byte {
	return fmt.Appendf(nil, "%s HTTP/1.1\r\nHost: sojourn\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n\r\n%s",
		route, harness.APIKey, len(body), body)
}

// connectAll opens n connections.
func connectAll(t *testing.T, api harness.API, n int) []net.Conn {
	t.Helper()
	conns := make([]net.Conn, n)
	for i := range conns {
		conns[i] = dial(t, api.Base)
		require.NoError(t, conns[i].(*net.TCPConn).SetLinger(0)) // or closed sockets would use up the machine's ports
	}
	return conns
}

// flood sends n requests at once, each on a connection of its own, and counts the answers by
// status. The connections stay open, as those of a client's pool would.
func flood(t *testing.T, api harness.API, n int, request func(i int) []byte) map[int]int {
	t.Helper()
	var mu sync.Mutex
	var clients sync.WaitGroup
	statuses := map[int]int{}
	for i := range n {
		conn := connectAll(t, api, 1)[0]
		clients.Go(func() {
			_, _ = conn.Write(request(i)) // a refusal may come first
			answer, err := http.ReadResponse(bufio.NewReader(conn), nil)
			if !assert.NoError(t, err) {
				return
			}
			defer answer.Body.Close()
			if answer.StatusCode == http.StatusServiceUnavailable {
				text, _ := io.ReadAll(answer.Body)
				assert.Contains(t, string(text), "overloaded")
				assert.NotEmpty(t, answer.Header.Get("Retry-After"))
			}
			_, _ = io.Copy(io.Discard, answer.Body)
			if answer.Close {
				_ = conn.Close()
			}
			mu.Lock()
			defer mu.Unlock()
			statuses[answer.StatusCode]++
		})
	}
	clients.Wait()
	t.Logf("%d requests got %v", n, statuses)
	return statuses
}

// withBystander runs a load beside a client who logs in, validates and logs out, and must never be refused.
func withBystander(t *testing.T, api harness.API, load func()) {
	t.Helper()
	ctx, stop := context.WithCancel(t.Context())
	var bystander sync.WaitGroup
	defer bystander.Wait()
	defer stop()
	bystander.Go(func() {
		for first := true; first || ctx.Err() == nil; first = false {
			token := api.Login(harness.Object{"userId": "bystander"}).Token
			api.Validate(token).Want(http.StatusOK)
			api.Logout(token).Want(http.StatusNoContent)
			time.Sleep(10 * time.Millisecond)
		}
	})
	load()
}

var largestAttributes = harness.Object{"a": strings.Repeat("x", 64<<10-16)}

func TestAFloodIsShedInBoundedMemory(t *testing.T) {
	emptyObjects := func(size int) string { return `{"a":[` + strings.Repeat("{},", size/3-20) + `{}]}` }
	store := newRun(t, standalone).store
	setup := store.API()
	harness.Parallel(t, 4, 1000, func(int) { setup.Login(harness.Object{"userId": "many"}) })
	for i := range 8 * 16 {
		setup.Login(harness.Object{"userId": fmt.Sprint("large-", i%8), "attributes": largestAttributes})
	}

	for _, load := range []struct {
		name, class string
		n, served   int // served is the status of a request that is not shed
		requests    [][]byte
	}{
		{"large bodies", "write", 1000, 413, [][]byte{rawRequest("POST /v1/sessions", `{"attributes":`+emptyObjects(128<<10)+`}`)}},
		{"large wrong bodies", "write", 150, 422, [][]byte{rawRequest("POST /v1/sessions", emptyObjects(128<<10))}},
		{"lists of many sessions", "scan", 500, 200, [][]byte{rawRequest("GET /v1/users/many/sessions?limit=1000", "")}},
		{"lists of large sessions", "scan", 200, 200, listsOfLargeSessions(8)},
	} {
		t.Run(load.name, func(t *testing.T) {
			api := store.API()
			defer api.Stop()
			shed := 0
			for _, n := range []int{load.n, 10 * load.n} {
				withBystander(t, api, func() {
					statuses := flood(t, api, n, func(i int) []byte { return load.requests[i%len(load.requests)] })
					assert.Positive(t, statuses[load.served])
					assert.Equal(t, n, statuses[load.served]+statuses[http.StatusServiceUnavailable])
					shed += statuses[http.StatusServiceUnavailable]
				})
			}
			assert.Positive(t, shed)
			assert.EqualValues(t, shed, api.Metrics().Sum("sojourn_http_shed_total"))
			assert.EqualValues(t, shed, api.Metrics().Sum("sojourn_http_shed_by_cause_total", `class="`+load.class+`"`))
			requireBoundedMemory(t, api.Process)
		})
	}
}

func listsOfLargeSessions(users int) (requests [][]byte) {
	for i := range users {
		requests = append(requests, rawRequest(fmt.Sprintf("GET /v1/users/large-%d/sessions", i), ""))
	}
	return requests
}

// waitUntilShed repeats a pull or a stream whenever it ends, and reports whether it was shed before ctx ended.
func waitUntilShed(ctx context.Context, t *testing.T, api harness.API, request []byte) bool {
	for ctx.Err() == nil {
		conn, err := net.Dial("tcp", strings.TrimPrefix(api.Base, "http://"))
		if !assert.NoError(t, err) {
			break
		}
		_ = conn.(*net.TCPConn).SetLinger(0) // see connectAll
		forget := context.AfterFunc(ctx, func() { _ = conn.Close() })
		_, _ = conn.Write(request) // after a failure the read fails too
		var text []byte
		answer, err := http.ReadResponse(bufio.NewReaderSize(conn, 256), nil)
		if err == nil {
			text, err = io.ReadAll(answer.Body)
			_ = answer.Body.Close()
		}
		_ = conn.Close()
		if !forget() || !assert.NoError(t, err) {
			break
		}
		if answer.StatusCode != http.StatusOK {
			return assert.Equal(t, http.StatusServiceUnavailable, answer.StatusCode) &&
				assert.Contains(t, string(text), "overloaded") && assert.NotEmpty(t, answer.Header.Get("Retry-After"))
		}
	}
	return false
}

func TestEverySlotForWaitingCanBeUsedInBoundedMemory(t *testing.T) {
	// Ten times as many clients as places come in waves, to stay within the test's own descriptors.
	const places, wave = 4096, 1024
	for name, request := range map[string][]byte{
		"pulls":   rawRequest("POST /v1/subscriptions/idle/pull", `{"waitSeconds": 30}`),
		"streams": rawRequest("GET /v1/events/stream?userId=nobody", ""),
	} {
		t.Run(name, func(t *testing.T) {
			api := newRun(t, standalone).store.API()
			api.Put("/v1/subscriptions/idle", harness.Object{"types": []string{"user.locked"}}).Want(http.StatusOK)
			ctx, stop := context.WithCancel(t.Context())
			var clients sync.WaitGroup
			defer clients.Wait()
			defer stop()
			var shed atomic.Int64
			withBystander(t, api, func() {
				for started := int64(wave); started <= 10*places; started += wave {
					for range wave {
						clients.Go(func() {
							if waitUntilShed(ctx, t, api, request) {
								shed.Add(1)
							}
						})
					}
					harness.Await(t, "the clients without a place to be shed", func() bool { return shed.Load() >= started-places || t.Failed() })
					require.False(t, t.Failed())
					api.AwaitMetric(float64(min(started, places)), "sojourn_http_in_flight", `class="wait"`)
				}
			})
			assert.EqualValues(t, 9*places, shed.Load())
			requireBoundedMemory(t, api.Process)
		})
	}
}

func TestSlowBodiesHoldNothingThatOthersNeed(t *testing.T) {
	api := newRun(t, standalone).store.API("--max-in-flight=4")
	small, large := rawRequest("POST /v1/sessions", `{"userId": "slow"}`), rawRequest("POST /v1/sessions", strings.Repeat(" ", 128<<10))
	withBystander(t, api, func() {
		for i, conn := range connectAll(t, api, 3000) {
			request := [][]byte{small, large, large}[i%3]
			_, err := conn.Write(request[:len(request)-1])
			require.NoError(t, err)
		}
		api.AwaitMetric(1, "sojourn_http_shed_by_cause_total", `cause="bytes"`)
		harness.Await(t, "a large login", func() bool {
			return api.Create(harness.Object{"attributes": largestAttributes}).Status == http.StatusCreated
		})
	})
	requireBoundedMemory(t, api.Process)
}

func TestSlowReadersHoldNothingThatOthersNeed(t *testing.T) {
	api := newRun(t, standalone).store.API("--max-in-flight=64")
	token := api.Login(harness.Object{"attributes": largestAttributes}).Token
	withBystander(t, api, func() {
		// Small segments keep the kernel's buffers small, so that it cannot take the answers in the client's place.
		dialer := net.Dialer{Control: smallSegments}
		for range 800 {
			conn, err := dialer.Dial("tcp", strings.TrimPrefix(api.Base, "http://"))
			require.NoError(t, err)
			t.Cleanup(func() { _ = conn.Close() })
			get := "GET /v1/session HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer " + harness.APIKey + "\r\nSession-Token: "
			_, err = io.WriteString(conn, strings.Repeat(get+token+"\r\n\r\n", 4))
			require.NoError(t, err)
			_, err = conn.Read(make([]byte, 1))
			require.NoError(t, err)
		}
		api.AwaitMetric(300, "sojourn_http_slow_readers_total")
		api.Validate(token).Want(http.StatusOK)
	})
	requireBoundedMemory(t, api.Process)
}

func smallSegments(_, _ string, socket syscall.RawConn) (err error) {
	return errors.Join(socket.Control(func(fd uintptr) {
		err = errors.Join(syscall.SetsockoptInt(int(fd), syscall.IPPROTO_TCP, syscall.TCP_MAXSEG, 536),
			syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_RCVBUF, 4096))
	}), err)
}
