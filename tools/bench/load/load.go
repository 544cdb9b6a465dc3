// Package load sends HTTP requests over kept connections and times the answers. It allocates
// nothing for a request, because it shares the machine with what it measures.
package load

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"slices"
	"sync/atomic"
	"time"

	"github.com/valyala/fasthttp"
	"golang.org/x/sync/errgroup"
)

// jobTimeout bounds a job, so that a server that hangs fails it.
const jobTimeout = 10 * time.Minute

// maxHeaderBytes bounds an answer's headers, which must fit the reader's buffer. oauth2-proxy lists all of a user's groups in one.
const maxHeaderBytes = 32 << 10

// Job is a run of numbered requests. Each connection sends one as soon as it has the answer to its last.
// The job ends at Count or Duration, whichever is set and comes first.
type Job struct {
	Addr        string
	Connections int
	Count       int
	Duration    time.Duration
	// Request appends the bytes of request i to buf.
	Request func(buf []byte, i int) []byte
	// Answer sees every answer, and its error ends the job. The default is Success.
	Answer func(i int, answer *fasthttp.Response) error
}

// Success refuses any answer but a 2xx.
func Success(_ int, answer *fasthttp.Response) error {
	if answer.StatusCode()/100 != 2 {
		return fmt.Errorf("status %d: %s", answer.StatusCode(), answer.Body())
	}
	return nil
}

// Run opens the connections, then starts the clock and sends the requests.
func (j Job) Run(ctx context.Context) (Result, error) {
	if j.Answer == nil {
		j.Answer = Success
	}
	ctx, cancel := context.WithTimeout(ctx, jobTimeout)
	defer cancel()
	group, ctx := errgroup.WithContext(ctx)
	conns := make([]net.Conn, j.Connections)
	for c := range conns {
		conn, err := j.dial(ctx)
		if err != nil {
			return Result{}, err
		}
		conns[c] = conn
	}

	var next atomic.Int64
	latencies := make([][]time.Duration, len(conns))
	start := time.Now()
	for c, conn := range conns {
		group.Go(func() (err error) {
			latencies[c], err = j.send(ctx, conn, start, &next)
			return err
		})
	}
	err := group.Wait()
	return Result{Elapsed: time.Since(start), Latencies: slices.Concat(latencies...)}, err
}

// dial opens a connection that closes when ctx ends.
func (j Job) dial(ctx context.Context) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", j.Addr)
	if err == nil {
		context.AfterFunc(ctx, func() { _ = conn.Close() })
	}
	return conn, err
}

// send uses one connection at a time. It sends every number that it takes, so a job's requests are 0 to Result.Count()-1.
func (j Job) send(ctx context.Context, conn net.Conn, start time.Time, next *atomic.Int64) ([]time.Duration, error) {
	var (
		latencies []time.Duration
		request   []byte
		answer    fasthttp.Response
	)
	answer.Header.DisableNormalizing()
	reader := bufio.NewReaderSize(conn, maxHeaderBytes)
	for sent := time.Since(start); j.Duration == 0 || sent < j.Duration; sent = time.Since(start) {
		i := int(next.Add(1) - 1)
		if j.Count > 0 && i >= j.Count {
			break
		}
		request = j.Request(request[:0], i)
		if _, err := conn.Write(request); err != nil {
			return nil, err
		}
		if err := answer.Read(reader); err != nil {
			return nil, err
		}
		latencies = append(latencies, time.Since(start)-sent)
		if err := j.Answer(i, &answer); err != nil {
			return nil, fmt.Errorf("request %d: %w", i, err)
		}
		if answer.ConnectionClose() { // the API closes a connection after 30 to 60 seconds
			_ = conn.Close()
			reopened, err := j.dial(ctx)
			if err != nil {
				return nil, err
			}
			conn = reopened
			reader.Reset(conn)
		}
	}
	return latencies, nil
}
