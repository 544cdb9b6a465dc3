//go:build faults

package faults

import (
	"bytes"
	"io"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
)

// proxy stands between the services and one Redis node, and loses replies on demand.
// A reply is lost only after Redis has run the command.
type proxy struct {
	addr     string
	listener net.Listener // closing it refuses new connections, and leaves the open ones

	drop    atomic.Int64 // replies still to drop, each with its connection
	swallow atomic.Int64 // replies still to drop, leaving the connection open and silent
	trap    atomic.Pointer[trap]
	delay   atomic.Pointer[delay]
	silent  atomic.Bool // replies wait while it is set, and their connections stay open

	mu    sync.Mutex
	conns map[net.Conn]struct{}
}

func startProxy(t *testing.T, target string) *proxy {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	p := &proxy{addr: listener.Addr().String(), listener: listener, conns: map[net.Conn]struct{}{}}
	t.Cleanup(func() {
		_ = listener.Close()
		p.cut()
		p.silent.Store(false)
	})
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go p.serve(client, target)
		}
	}()
	return p
}

func (p *proxy) serve(client net.Conn, target string) {
	p.mu.Lock()
	p.conns[client] = struct{}{}
	p.mu.Unlock()
	defer func() {
		_ = client.Close()
		p.mu.Lock()
		delete(p.conns, client)
		p.mu.Unlock()
	}()
	server, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	var delayed atomic.Pointer[delay] // whose request Redis has yet to answer
	go func() {
		p.copyRequests(server, client, &delayed)
		_ = server.Close()
	}()
	p.copyReplies(client, server, &delayed)
}

// trap keeps from Redis every request that holds all of some texts, and what follows on its connection.
type trap struct {
	texts  []string
	spare  atomic.Int64 // such requests still to let pass
	sprung atomic.Bool
}

func (t *trap) catches(request []byte) bool {
	return t != nil && !slices.ContainsFunc(t.texts, func(text string) bool { return !bytes.Contains(request, []byte(text)) })
}

// delay holds back the first request that its trap catches, and delivers it even if its sender has given up.
type delay struct {
	trap
	released, answered chan struct{}
	reply              string
}

// delayNext returns a function that delivers the next request with these texts, and returns Redis's reply.
func (p *proxy) delayNext(t *testing.T, texts ...string) (deliver func() string) {
	d := &delay{trap: trap{texts: texts}, released: make(chan struct{}), answered: make(chan struct{})}
	p.delay.Store(d)
	return func() string {
		t.Helper()
		require.True(t, d.sprung.Load(), "no request held %q", texts)
		close(d.released)
		select {
		case <-d.answered:
		case <-time.After(harness.Patience):
			t.Fatal("Redis did not answer the delayed request")
		}
		return d.reply
	}
}

func (p *proxy) copyRequests(server io.Writer, client io.Reader, delayed *atomic.Pointer[delay]) {
	buffer := make([]byte, 32<<10)
	for {
		n, err := client.Read(buffer)
		if err != nil {
			return
		}
		if trap := p.trap.Load(); trap.catches(buffer[:n]) && !take(&trap.spare) {
			server = io.Discard
			trap.sprung.Store(true)
		}
		if d := p.delay.Load(); d != nil && d.catches(buffer[:n]) && d.sprung.CompareAndSwap(false, true) {
			<-d.released
			delayed.Store(d)
			defer func() { <-d.answered }()
		}
		if _, err := server.Write(buffer[:n]); err != nil {
			return
		}
	}
}

func (p *proxy) copyReplies(client io.Writer, server io.Reader, delayed *atomic.Pointer[delay]) {
	buffer := make([]byte, 32<<10)
	for {
		n, err := server.Read(buffer)
		if err != nil || take(&p.drop) {
			return
		}
		if d := delayed.Swap(nil); d != nil {
			d.reply = string(buffer[:n])
			close(d.answered)
		}
		for p.silent.Load() {
			time.Sleep(10 * time.Millisecond)
		}
		if take(&p.swallow) {
			client = io.Discard
		}
		if _, err := client.Write(buffer[:n]); err != nil {
			return
		}
	}
}

// take counts one off, unless none is left.
func take(counter *atomic.Int64) bool {
	n := counter.Load()
	return n > 0 && counter.CompareAndSwap(n, n-1)
}

// cut closes every connection, whatever is under way on it.
func (p *proxy) cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for conn := range p.conns {
		_ = conn.Close()
	}
}
