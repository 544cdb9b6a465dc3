package httpconn

import (
	"errors"
	"net"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"
)

// socket is a connection below any TLS. It knows whether the server is waiting for the client.
type socket struct {
	net.Conn
	raw   syscall.RawConn
	owner *conn

	// Only the goroutine that reads uses these.
	handshaking bool
	watching    bool // the read under way only watches for the client to leave

	reading, writing, halfClosed atomic.Bool
}

func newSocket(tcp *net.TCPConn, owner *conn) *socket {
	raw, _ := tcp.SyscallConn() // it fails only for a nil connection
	return &socket{Conn: tcp, raw: raw, owner: owner}
}

func (s *socket) Read(p []byte) (int, error) {
	switch {
	case s.watching:
	case s.owner.trusted.Load():
		s.reading.Store(true)
		defer s.reading.Store(false)
	default:
		// An untrusted connection's grace can be shorter than a busy server's wait for the processor.
		// So it must not count as reading once it has its bytes, which costs one more system call.
		s.awaitInput()
	}
	n, err := s.Conn.Read(p)
	if s.handshaking {
		s.owner.countBytes(n)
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

// awaitInput waits until a read would not block, and reports whether there is a byte to read.
func (s *socket) awaitInput() (hasByte bool) {
	defer s.reading.Store(false)
	_ = s.raw.Read(func(fd uintptr) (done bool) { // after a timeout or a close, a read fails too
		n, wouldBlock := peek(fd)
		hasByte = n > 0
		s.reading.Store(wouldBlock)
		return !wouldBlock
	})
	return hasByte
}

// isStalled asks the kernel, because a goroutine that has been woken may not have run yet.
func (s *socket) isStalled() (stalled bool) {
	if s.halfClosed.Load() {
		return true
	}
	if s.reading.Load() || s.writing.Load() {
		_ = s.raw.Control(func(fd uintptr) { // a closed socket is not stalled
			_, noInput := peek(fd)
			stalled = noInput && s.reading.Load() || s.writing.Load() && !isWritable(fd)
		})
	}
	return stalled
}

func peek(fd uintptr) (n int, wouldBlock bool) {
	n, _, err := unix.Recvfrom(int(fd), make([]byte, 1), unix.MSG_PEEK)
	return n, errors.Is(err, unix.EAGAIN)
}

func isWritable(fd uintptr) bool {
	ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLOUT}}, 0) //nolint:gosec // a descriptor fits
	return ready != 0
}
