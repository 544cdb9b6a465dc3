package redisconn

import (
	"crypto/tls"
	"errors"
	"net"
	"sync"
	"syscall"
)

var errRetired = errors.New("the connection is retired")

// socket is a connection that go-redis can check. Before go-redis reuses an idle connection, it
// peeks at the socket that SyscallConn returns, and dials anew if the server has closed it or
// SyscallConn fails. A bare tls.Conn has no such method, so a write would find out too late.
type socket struct {
	net.Conn
	retired     func() bool // nil if it is never retired
	openSockets *sync.Map   // if set, it lists the socket until that is closed
}

// Close implements net.Conn.
func (s *socket) Close() error {
	if s.openSockets != nil {
		s.openSockets.Delete(s)
	}
	return s.Conn.Close()
}

// SyscallConn implements syscall.Conn.
func (s *socket) SyscallConn() (syscall.RawConn, error) {
	if s.retired != nil && s.retired() {
		return nil, errRetired
	}
	conn := s.Conn
	if encrypted, ok := conn.(*tls.Conn); ok {
		conn = encrypted.NetConn()
	}
	return conn.(syscall.Conn).SyscallConn()
}
