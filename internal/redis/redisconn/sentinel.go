package redisconn

import (
	"context"
	"errors"
	"net"

	"github.com/redis/go-redis/v9"

	"github.com/sojourn-sessions/sojourn/internal/configfile"
)

// primaryError is a failure to connect to the primary that a Sentinel named.
type primaryError struct {
	addr string
	err  error
}

func (e primaryError) Error() string { return "the primary at " + e.addr + ": " + e.err.Error() }
func (e primaryError) Unwrap() error { return e.err }

func (c *Conn) detectSentinel(ctx context.Context, seed string) (*link, error) {
	sentinel := redis.NewSentinelClient(c.target.sentinelOptions(seed))
	defer sentinel.Close() //nolint:errcheck // only read from
	primary, err := sentinel.GetMasterAddrByName(ctx, c.target.master).Result()
	switch {
	case errors.Is(err, redis.Nil):
		return nil, misconfigured("the Sentinel knows no master named %q; give --redis-sentinel-master a name from SENTINEL MASTERS", c.target.master)
	case redis.HasErrorPrefix(err, "unknown command"):
		return nil, misconfigured("a Sentinel master is named, but the address is not a Sentinel; use a Sentinel's port, or drop --redis-sentinel-master")
	case isLoginError(err) && configfile.Quoted(c.target.sentinel.password):
		return nil, misconfigured("the Sentinel refused the user or password; %s", quotesRemedy)
	case isLoginError(err):
		return nil, misconfigured("the Sentinel refused the user or password; give its password with --redis-sentinel-password-file " +
			"or before the @ of the URL, since --redis-password-file and ?password= are for the data nodes")
	case redis.IsPermissionError(err):
		return nil, misconfigured("the Sentinel's user may not ask for the master; give it the Sentinel ACL of docs/security.md")
	case err != nil:
		return nil, err
	}
	client := c.newEndpoint(false, func(onConnect func(context.Context, *redis.Conn) error) *redis.Client {
		o := c.target.options(c.target.seeds...).Failover()
		o.OnConnect = onConnect
		return redis.NewFailoverClient(o)
	})
	if _, err := hello(ctx, client); err != nil {
		_ = c.closeClient(client)
		return nil, primaryError{addr: net.JoinHostPort(primary[0], primary[1]), err: err}
	}
	return &link{topology: Sentinel, single: client}, nil
}
