package ops

import (
	"bufio"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/internal/httpconn"
	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
)

const (
	keyless = "GET / HTTP/1.1\r\nHost: a\r\n"
	keyed   = keyless + "Authorization: key\r\n"
)

// variant is one way in which a listener can serve.
type variant struct{ TLS bool }

func eachVariant(t *testing.T, test func(t *testing.T, v variant)) {
	t.Helper()
	for _, v := range []variant{{TLS: false}, {TLS: true}} {
		t.Run(fmt.Sprintf("%+v", v), func(t *testing.T) { t.Parallel(); test(t, v) })
	}
}

// replica trusts a request with an Authorization header, and holds one for /wait until its client leaves.
type replica struct {
	variant
	t       *testing.T
	addr    string
	served  atomic.Int64
	stop    func()
	metrics *prometheus.Registry
}

func (v variant) start(t *testing.T, adjust func(*httpconn.Config)) *replica {
	t.Helper()
	r := &replica{variant: v, t: t, metrics: prometheus.NewRegistry()}
	listener, err := Listen("api", "127.0.0.1:0", http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if request.Header.Get("Authorization") != "" {
			httpconn.Trust(request.Context())
		}
		r.served.Add(1)
		if request.URL.Path == "/wait" {
			<-request.Context().Done()
		}
	}))
	require.NoError(t, err)
	r.addr = listener.Addr()
	if v.TLS {
		listener.Connections.TLS = &tls.Config{NextProtos: []string{"h2", "http/1.1"}, Certificates: []tls.Certificate{redistest.SelfSigned(t, redistest.Naming("127.0.0.1")).Pair}}
	}
	listener.Connections.Metrics = r.metrics
	listener.server.ReadHeaderTimeout = time.Minute // so that only a limit closes a connection
	adjust(&listener.Connections)
	ctx, cancel := context.WithCancel(context.Background())
	served := make(chan error)
	go func() { served <- listener.Serve(ctx, slog.New(slog.DiscardHandler)) }()
	r.stop = sync.OnceFunc(func() { cancel(); assert.NoError(t, <-served) })
	t.Cleanup(r.stop)
	return r
}

// evicted returns how many connections have been closed under a limit.
func (r *replica) evicted(limit string) float64 {
	families, _ := r.metrics.Gather()
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			if family.GetName() == "sojourn_connections_evicted_total" && metric.GetLabel()[0].GetValue() == limit {
				return metric.GetCounter().GetValue()
			}
		}
	}
	return 0
}

func defaults(*httpconn.Config) {}

func limitOf(n int) func(*httpconn.Config) {
	return func(config *httpconn.Config) { config.MaxConnections = n }
}

type caller struct {
	net.Conn
	t       *testing.T
	answers *bufio.Reader
}

// connect leaves a TLS handshake to the first write.
func (r *replica) connect() *caller {
	r.t.Helper()
	conn, err := net.Dial("tcp", r.addr)
	require.NoError(r.t, err)
	r.t.Cleanup(func() { _ = conn.Close() })
	require.NoError(r.t, conn.SetDeadline(time.Now().Add(time.Minute)))
	c := &caller{Conn: conn, t: r.t}
	if r.TLS {
		c.Conn = tls.Client(conn, &tls.Config{InsecureSkipVerify: true})
	}
	c.answers = bufio.NewReader(c)
	return c
}

// kept returns a trusted connection.
func (r *replica) kept() *caller {
	r.t.Helper()
	c := r.connect()
	require.False(r.t, c.ask(keyed).Close)
	return c
}

func (c *caller) send(text string) {
	c.t.Helper()
	_, err := io.WriteString(c, text)
	require.NoError(c.t, err)
}

// outcome is what the tests need of an answer.
type outcome struct {
	Status int
	Close  bool
}

func (c *caller) answer() outcome {
	c.t.Helper()
	answer, err := http.ReadResponse(c.answers, nil)
	require.NoError(c.t, err)
	require.NoError(c.t, answer.Body.Close())
	return outcome{answer.StatusCode, answer.Close}
}

// ask ends a head, and requires a 200.
func (c *caller) ask(head string) outcome {
	c.t.Helper()
	c.send(head + "\r\n")
	answer := c.answer()
	require.Equal(c.t, http.StatusOK, answer.Status)
	return answer
}

func (c *caller) requireClosed() {
	c.t.Helper()
	_, err := c.answers.ReadByte()
	require.ErrorIs(c.t, err, io.EOF)
}

func TestTheDefaultTimes(t *testing.T) {
	t.Parallel()
	listener, err := Listen("api", "127.0.0.1:0", nil)
	require.NoError(t, err)
	require.NoError(t, listener.socket.Close())
	assert.GreaterOrEqual(t, listener.server.IdleTimeout, 620*time.Second, "what Google's load balancer needs")
	const longestPull = 30 * time.Second
	assert.LessOrEqual(t, listener.Connections.MaxAge+2*longestPull, 2*time.Minute, "one pull may be under way, and the next one closes")
	assert.GreaterOrEqual(t, listener.Connections.DrainIdle, time.Second)
}

func TestAtTheLimitUntrustedConnectionsGiveWayFirst(t *testing.T) {
	t.Parallel()
	eachVariant(t, func(t *testing.T, v variant) {
		r := v.start(t, limitOf(3))
		kept, untrusted := r.kept(), r.connect()
		for range 6 {
			untrusted.ask(keyless)
		}
		r.connect().ask(keyless)
		r.connect().ask(keyed)
		untrusted.requireClosed()
		kept.ask(keyed)
	})
}

func TestAtTheLimitAnIdleConnectionGivesWayButNoRequest(t *testing.T) {
	t.Parallel()
	eachVariant(t, func(t *testing.T, v variant) {
		r := v.start(t, limitOf(2))
		waiting := r.connect()
		waiting.send(strings.Replace(keyed, "/", "/wait", 1) + "\r\n")
		require.Eventually(t, func() bool { return r.served.Load() == 1 }, time.Minute, time.Millisecond)
		idle := r.kept()
		r.connect().ask(keyed)
		idle.requireClosed()
	})
}

func TestAtTheLimitABusyConnectionIsAskedToClose(t *testing.T) {
	t.Parallel()
	eachVariant(t, func(t *testing.T, v variant) {
		for _, head := range []string{keyed, keyless} {
			r := v.start(t, limitOf(1))
			busy := r.connect()
			busy.ask(head)
			next := r.connect()
			for !busy.ask(head).Close {
			}
			next.ask(keyed)
		}
	})
}

func TestAFewKeylessConnectionsDoNotMakeABurstAFlood(t *testing.T) {
	t.Parallel()
	r := variant{}.start(t, func(config *httpconn.Config) { config.Grace, config.MaxConnections = time.Minute, 2000 })
	healthChecks := []*caller{r.connect(), r.connect(), r.connect()}
	for _, c := range healthChecks {
		c.ask(keyless)
	}
	distant := make([]*caller, 1050) // more than may be untrusted at a time
	for i := range distant {
		distant[i] = r.connect()
		distant[i].send(keyed)
	}
	for _, c := range healthChecks {
		time.Sleep(50 * time.Millisecond) // the callers' round trips, which outlast a flood's grace
		require.NoError(t, c.Close())
	}
	for _, c := range distant {
		c.send("\r\n")
	}
	for _, c := range distant {
		assert.Equal(t, http.StatusOK, c.answer().Status)
	}
}

func TestLargeHeadsAreServedAndThoseOfTooManyLinesRefused(t *testing.T) {
	t.Parallel()
	eachVariant(t, func(t *testing.T, v variant) {
		r := v.start(t, defaults)
		cookie := "Cookie: " + strings.Repeat("x", 60<<10) + "\r\n"
		for range 200 { // more than fit the budget at a time
			r.connect().ask(keyed + cookie)
		}
		c := r.kept()
		for range 3 {
			c.ask(keyed + strings.Repeat("A: b\r\n", 490))
		}
		body := strings.Repeat("\n", 20_000)
		c.send(fmt.Sprintf("POST / HTTP/1.1\r\nHost: a\r\nContent-Length: %d\r\n\r\n%s", len(body), body))
		require.Equal(t, http.StatusOK, c.answer().Status)

		for i, c := range []*caller{c, r.kept(), r.connect()} {
			c.send(keyless + strings.Repeat([]string{"A: b\r\n", "A:\n", "A:\n \n"}[i], 8000))
			assert.Equal(t, outcome{http.StatusRequestHeaderFieldsTooLarge, true}, c.answer())
		}
	})
}

func TestLongWaitsDoNotKeepTheBudgetForHeads(t *testing.T) {
	t.Parallel()
	r := variant{}.start(t, limitOf(1000))
	head := func(kib int) string { return keyed + "Cookie: " + strings.Repeat("x", kib<<10) + "\r\n" }
	for range 550 { // more than fit
		_, _ = io.WriteString(r.connect(), strings.Replace(head(60), "/", "/wait", 1)+"\r\n") // it may be closed to make room
	}
	require.Eventually(t, func() bool { return r.evicted("heads") > 10 }, time.Minute, time.Millisecond)
	r.connect().ask(head(12))
}

func TestUnfinishedHeadsWithoutAKeyCloseTheLargestAndNoTrustedOne(t *testing.T) {
	t.Parallel()
	eachVariant(t, func(t *testing.T, v variant) {
		r := v.start(t, defaults)
		cookie := func(kib int) string { return "Cookie: " + strings.Repeat("x", kib<<10) + "\r\n" }
		trusted, smaller := r.kept(), r.connect()
		trusted.send(keyed + cookie(63))
		smaller.send(keyed + cookie(12))
		for range 200 {
			_, _ = io.WriteString(r.connect(), keyless+cookie(60)) // it may be closed to make room
		}
		require.Eventually(t, func() bool { return r.evicted("heads") > 10 }, time.Minute, time.Millisecond)
		trusted.ask("")
		smaller.ask("")
	})
}

func TestANewReplicaGetsItsShareAndNoRequestFails(t *testing.T) {
	t.Parallel()
	eachVariant(t, func(t *testing.T, v variant) {
		shortLived := func(config *httpconn.Config) { config.MaxAge = 300 * time.Millisecond }
		replicas := []*replica{v.start(t, shortLived), v.start(t, shortLived)}
		callers := make([]*caller, 8)
		for i := range callers {
			callers[i] = replicas[0].connect()
		}
		for dials, deadline := 0, time.Now().Add(time.Minute); dials < 3*len(callers); time.Sleep(5 * time.Millisecond) {
			require.True(t, time.Now().Before(deadline), "the connections never aged")
			for i, c := range callers {
				if c.ask(keyed).Close {
					c.requireClosed()
					require.NoError(t, c.Close())
					dials++
					callers[i] = replicas[dials%2].connect() // as a load balancer would
				}
			}
		}
		assert.GreaterOrEqual(t, replicas[1].served.Load(), int64(len(callers)))
	})
}

func TestAPipeliningClientGetsTheAnswerThatCloses(t *testing.T) {
	t.Parallel()
	eachVariant(t, func(t *testing.T, v variant) {
		c := v.start(t, func(config *httpconn.Config) { config.MaxAge = 2 }).connect()
		c.send(strings.Repeat(keyed+"\r\n", 500))
		assert.True(t, c.answer().Close)
		c.requireClosed() // and not reset
	})
}

func TestAStoppingListenerAnswersOnceMoreOnEachConnection(t *testing.T) {
	t.Parallel()
	eachVariant(t, func(t *testing.T, v variant) {
		r := v.start(t, func(config *httpconn.Config) { config.DrainIdle = time.Minute })
		c := r.kept()
		go r.stop()
		require.Eventually(t, func() bool {
			conn, err := net.Dial("tcp", r.addr)
			return err != nil || conn.Close() != nil
		}, time.Minute, time.Millisecond)
		for !c.ask(keyed).Close {
		}
		c.requireClosed()
	})
}

func TestAStoppingListenerClosesIdleConnections(t *testing.T) {
	t.Parallel()
	eachVariant(t, func(t *testing.T, v variant) {
		r := v.start(t, func(config *httpconn.Config) { config.DrainIdle = time.Millisecond })
		c := r.kept()
		r.stop()
		c.requireClosed()
	})
}
