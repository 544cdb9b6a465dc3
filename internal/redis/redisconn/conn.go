// Package redisconn connects to a standalone, Sentinel or Cluster Redis. It batches the commands
// of concurrent callers, keeps their deadlines, never repeats a write that may have run,
// and passes on only the answers of a primary whose history has been checked.
package redisconn

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
)

// Timeout bounds every wait for Redis, so that the API can say 503 within three seconds.
const Timeout = 2500 * time.Millisecond

// Topology is how the Redis nodes are arranged.
type Topology string

// The topologies that Connect tells apart.
const (
	Standalone Topology = "standalone"
	Sentinel   Topology = "sentinel"
	Cluster    Topology = "cluster"
)

// ErrMisconfigured marks a failure to connect that trying again cannot mend.
var ErrMisconfigured = errors.New("cannot use Redis")

var errNotConnected = errors.New("not connected to Redis yet")

// Conn is a connection to every node of one Redis. It is safe for concurrent use.
type Conn struct {
	target    *dataTarget
	link      atomic.Pointer[link]
	endpoints sync.Map // *redis.Client → *endpoint
	inspector atomic.Pointer[Inspector]
	checks    atomic.Int32 // that are running

	mu     sync.Mutex
	direct map[string]*redis.Client // by address
}

// link holds the topology that Connect found, and the client for it. Exactly one of single and cluster is set.
type link struct {
	topology Topology
	single   *redis.Client
	cluster  *redis.ClusterClient

	// A proxy may call a Cluster standalone. Commands then follow its redirections.
	probed, hidesCluster atomic.Bool
}

func init() { redis.SetLogger(debugLogger{}) }

// debugLogger keeps go-redis's log lines off standard error; callers report the errors themselves.
type debugLogger struct{}

func (debugLogger) Printf(ctx context.Context, format string, args ...any) {
	slog.DebugContext(ctx, "go-redis", "detail", fmt.Sprintf(format, args...))
}

// New checks the options. It does no I/O, and its errors hold no password.
func New(o Options) (*Conn, error) {
	t, err := parse(o)
	if err != nil {
		return nil, err
	}
	return &Conn{target: &dataTarget{target: t}, direct: map[string]*redis.Client{}}, nil
}

// Connect finds out the topology. Once it has succeeded it returns at once. While the
// address, or the master that the Sentinels name, is a replica, it returns ErrNotPrimary.
func (c *Conn) Connect(ctx context.Context) error {
	if c.link.Load() != nil {
		return nil
	}
	var err error
	for _, seed := range c.target.seeds {
		var l *link
		if l, err = c.detect(ctx, seed); err == nil {
			if l.single != nil {
				c.guard(l.single)
			}
			if !c.link.CompareAndSwap(nil, l) {
				return l.client().Close()
			}
			return nil
		}
	}
	return c.explain(err)
}

func (c *Conn) detect(ctx context.Context, seed string) (*link, error) {
	if c.target.master != "" {
		return c.detectSentinel(ctx, seed)
	}
	client := c.newClient(c.target.options(seed).Simple(), false)
	mode, err := hello(ctx, client)
	if err == nil && mode == Standalone {
		return &link{topology: Standalone, single: client}, nil
	}
	_ = c.closeClient(client)
	switch {
	case err != nil:
		return nil, err
	case mode == Sentinel:
		return nil, misconfigured("the address is a Sentinel, so name its master (--redis-sentinel-master)")
	case c.target.db != 0:
		return nil, misconfigured("a Cluster has only database 0")
	}
	o := c.target.options(c.target.seeds...).Cluster()
	o.ClusterStateReloadInterval = time.Second // a frozen primary sends no MOVED
	o.NewClient = func(node *redis.Options) *redis.Client { return c.newClient(node, false) }
	return &link{topology: Cluster, cluster: redis.NewClusterClient(o)}, nil
}

// hello asks a server for its mode with the one command that no ACL can refuse.
func hello(ctx context.Context, client *redis.Client) (Topology, error) {
	reply := redis.NewMapStringInterfaceCmd(ctx, "hello", 2)
	err := client.Process(ctx, reply)
	if redis.HasErrorPrefix(err, "unknown command") {
		return "", misconfigured("it is older than Redis 7.0")
	}
	if err != nil {
		return "", err
	}
	version, _ := reply.Val()["version"].(string)
	first, _, _ := strings.Cut(version, ".")
	if major, _ := strconv.Atoi(first); major < 7 {
		return "", misconfigured("version %s is older than 7.0", version)
	}
	mode, _ := reply.Val()["mode"].(string)
	return Topology(mode), nil
}

func (l *link) client() redis.UniversalClient {
	if l.cluster != nil {
		return l.cluster
	}
	return l.single
}

// Topology is known once Connect has succeeded, and empty until then. A Cluster behind a proxy
// may count as Standalone until Nodes or Primaries has been called.
func (c *Conn) Topology() Topology {
	switch l := c.link.Load(); {
	case l == nil:
		return ""
	case l.hidesCluster.Load():
		return Cluster
	default:
		return l.topology
	}
}

// DB is the database number.
func (c *Conn) DB() int { return c.target.db }

// Client serves commands that are safe to repeat, once Connect has succeeded. A command on data
// fails with ErrNotPrimary if a replica answers it.
func (c *Conn) Client() redis.UniversalClient { return c.link.Load().client() }

// Close closes every connection.
func (c *Conn) Close() error {
	c.closeClientsExcept(nil)
	if l := c.link.Load(); l != nil {
		return l.client().Close()
	}
	return nil
}
