package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"time"

	"github.com/sojourn-sessions/sojourn/tools/bench/stack"
)

const (
	idleSockets = 1000
	// idleTime spans several garbage collections. The gateway makes garbage as it reads each socket's session once a second.
	idleTime = 20 * time.Second
)

// socketServer is an upstream that accepts every WebSocket, and sends nothing over it.
type socketServer struct {
	*httptest.Server
	open atomic.Int64
}

func startSocketServer() *socketServer {
	s := new(socketServer)
	s.Server = httptest.NewServer(http.HandlerFunc(s.accept))
	return s
}

func (s *socketServer) accept(w http.ResponseWriter, _ *http.Request) {
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	defer func() { _ = conn.Close() }()
	s.open.Add(1)
	defer s.open.Add(-1)
	// The gateway checks no more of the handshake than this.
	fmt.Fprint(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
	_, _ = io.Copy(io.Discard, conn) // until the gateway closes it
}

// holdSockets measures the gateway's peak memory while it proxies idle WebSockets.
func (b *bench) holdSockets(ctx context.Context, gateway *stack.System, upstream *socketServer, users []signedIn) error {
	log.Printf("holding %d WebSockets", idleSockets)
	for i := range idleSockets {
		socket, err := openSocket(ctx, gateway, users[i%len(users)])
		if err != nil {
			return fmt.Errorf("WebSocket %d: %w", i, err)
		}
		defer socket.Close()
	}
	if b.quick {
		time.Sleep(idleTime / 5)
	} else {
		time.Sleep(idleTime)
	}
	if open := upstream.open.Load(); open != idleSockets {
		return fmt.Errorf("%d of %d WebSockets stayed open", open, idleSockets)
	}
	return b.notePeakMemory("sockets", gateway)
}

func openSocket(ctx context.Context, gateway *stack.System, user signedIn) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+gateway.Addr+"/socket", http.NoBody)
	if err != nil {
		return nil, err
	}
	request.Header = http.Header{
		"Connection": {"Upgrade"}, "Upgrade": {"websocket"}, "Origin": {"http://" + gateway.Addr},
		"User-Agent": {referenceUserAgent}, "Cookie": {user.cookies},
	}
	answer, err := http.DefaultTransport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if answer.StatusCode != http.StatusSwitchingProtocols {
		answer.Body.Close()
		return nil, fmt.Errorf("status %d", answer.StatusCode)
	}
	return answer.Body, nil
}
