package redisconn

import (
	"context"
	"crypto/tls"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"
)

// dataTarget is a target whose connections to data nodes can be retired.
type dataTarget struct {
	target
	generation atomic.Uint64 // connections dialled in an earlier one are retired
	sockets    sync.Map      // those that are open; each is a *socket
}

// retireConnections ends the reuse of every open connection. Commands under way still get their replies.
func (t *dataTarget) retireConnections() { t.generation.Add(1) }

// closeRetired also fails the commands that are under way on retired connections.
func (t *dataTarget) closeRetired() {
	t.sockets.Range(func(key, _ any) bool {
		if s := key.(*socket); s.retired() {
			_ = s.Close()
		}
		return true
	})
}

func (t *dataTarget) options(addrs ...string) *redis.UniversalOptions {
	o := t.target.options(addrs...)
	o.Dialer = func(ctx context.Context, network, addr string) (net.Conn, error) {
		generation := t.generation.Load()
		conn, err := t.dial(ctx, network, addr)
		if err != nil {
			return nil, err
		}
		s := &socket{Conn: conn, retired: func() bool { return t.generation.Load() != generation }, openSockets: &t.sockets}
		t.sockets.Store(s, nil)
		return s, nil
	}
	return o
}

func (t *target) dialSocket(ctx context.Context, network, addr string) (net.Conn, error) {
	conn, err := t.dial(ctx, network, addr)
	if err != nil {
		return nil, err
	}
	return &socket{Conn: conn}, nil
}

func (t *target) dial(ctx context.Context, network, addr string) (net.Conn, error) {
	named := addr // a certificate names the host that Redis or the URL gave, not the mapped one
	if host, port, err := net.SplitHostPort(addr); err == nil && t.mapHost != nil {
		addr = net.JoinHostPort(t.mapHost(ctx, host), port)
	}
	if t.tls != nil {
		return (&tls.Dialer{Config: t.tlsFor(named)}).DialContext(ctx, network, addr)
	}
	return new(net.Dialer).DialContext(ctx, network, addr)
}

// options configures every client. go-redis resends a command whose reply was lost unless
// retries are off, and ignores deadlines unless told otherwise.
func (t *target) options(addrs ...string) *redis.UniversalOptions {
	return &redis.UniversalOptions{
		Addrs:                      addrs,
		DB:                         t.db,
		MasterName:                 t.master,
		SentinelUsername:           t.sentinel.user,
		SentinelPassword:           t.sentinel.password,
		CredentialsProviderContext: t.credentials,
		TLSConfig:                  t.tls,
		Dialer:                     t.dialSocket,
		Protocol:                   2,
		PipelinePoolSize:           -1, // one pool for all commands, so that all can use the connections that are open
		MaxRetries:                 -1,
		DialerRetries:              1,
		DialTimeout:                2 * time.Second,
		ReadTimeout:                Timeout,
		ContextTimeoutEnabled:      true,
		DisableIdentity:            true,
		MaintNotificationsConfig:   &maintnotifications.Config{Mode: maintnotifications.ModeDisabled},
	}
}
