package httpconn

import (
	"errors"
	"net"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// socket is a TCP connection, below any TLS, that knows whether a read or a write is in progress.
type socket struct {
	net.Conn
	onHandshakeRead func(bytes int) // nil unless a TLS handshake has yet to finish

	reading, writing, halfClosed atomic.Bool
}

func (s *socket) Read(p []byte) (int, error) {
	s.reading.Store(true)
	n, err := s.Conn.Read(p)
	s.reading.Store(false)
	if s.onHandshakeRead != nil {
		s.onHandshakeRead(n)
	}
	return n, err
}

func (s *socket) Write(p []byte) (int, error) {
	s.writing.Store(true)
	defer s.writing.Store(false)
	return s.Conn.Write(p)
}

func (s *socket) CloseWrite() error {
	defer s.halfClosed.Store(true)
	return s.Conn.(*net.TCPConn).CloseWrite()
}

// waitsForInput asks the kernel, because on a busy server the bytes may have arrived long before their reader runs.
func (s *socket) waitsForInput() (waits bool) {
	if s.halfClosed.Load() { // only the client's own close is missing
		return true
	}
	if !s.reading.Load() {
		return false
	}
	raw, _ := s.Conn.(*net.TCPConn).SyscallConn() // it fails only for a nil connection
	_ = raw.Control(func(fd uintptr) {            // a closed socket does not wait
		_, _, err := unix.Recvfrom(int(fd), make([]byte, 1), unix.MSG_PEEK)
		waits = errors.Is(err, unix.EAGAIN) && s.reading.Load()
	})
	return waits
}
