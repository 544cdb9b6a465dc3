package redisconn

import (
	"cmp"
	"context"
	"errors"
	"net"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"
)

// Node is one Redis server that holds data, or could.
type Node struct {
	Addr    string
	Primary bool
	// Client is owned by the Conn. A command on data fails with ErrNotPrimary if a replica answers it.
	Client *redis.Client

	generation uint64 // makes the Node unequal to an earlier one whose connections have been retired
}

// Primaries returns the nodes that take writes now. It fails as Nodes does.
func (c *Conn) Primaries(ctx context.Context) ([]Node, error) {
	nodes, err := c.list(ctx, false)
	return slices.DeleteFunc(nodes, func(n Node) bool { return !n.Primary }), err
}

// Nodes returns every node, with replicas and Cluster members that own no slot yet. A node
// known to be down is left out, unless it is a primary that no replica has replaced. While the
// address, or the master that the Sentinels name, is a replica, Nodes returns ErrNotPrimary.
func (c *Conn) Nodes(ctx context.Context) ([]Node, error) { return c.list(ctx, true) }

// list finds the replicas of a standalone Redis only if they are wanted, because that costs an INFO.
func (c *Conn) list(ctx context.Context, wantReplicas bool) ([]Node, error) {
	l := c.link.Load()
	if l == nil {
		return nil, errNotConnected
	}
	var nodes []Node
	var err error
	switch l.topology {
	case Cluster:
		nodes, err = c.clusterNodes(ctx, l.cluster)
	case Sentinel:
		nodes, err = c.sentinelNodes(ctx)
	case Standalone:
		nodes, err = c.standaloneNodes(ctx, l, wantReplicas)
	}
	if err != nil {
		return nil, err
	}
	for i := range nodes {
		nodes[i].generation = c.target.generation.Load()
		if nodes[i].Client == nil {
			nodes[i].Client = c.clientAt(nodes[i].Addr)
		}
	}
	slices.SortFunc(nodes, func(a, b Node) int { return cmp.Compare(a.Addr, b.Addr) })
	c.closeClientsExcept(nodes)
	return nodes, nil
}

func (c *Conn) sentinelNodes(ctx context.Context) (nodes []Node, err error) {
	for _, seed := range c.target.seeds {
		if nodes, err = c.askSentinel(ctx, seed); err == nil {
			break
		}
	}
	if err != nil {
		return nil, err
	}
	// The Sentinels' view can be behind. A primary that is silent stays listed, for callers to report.
	if err := c.checkRole(ctx, c.clientAt(nodes[0].Addr)); errors.Is(err, ErrNotPrimary) {
		return nil, err
	}
	return nodes, nil
}

func (c *Conn) askSentinel(ctx context.Context, addr string) ([]Node, error) {
	sentinel := redis.NewSentinelClient(c.target.sentinelOptions(addr))
	defer sentinel.Close() //nolint:errcheck // only read from
	primary, err := sentinel.GetMasterAddrByName(ctx, c.target.master).Result()
	if err != nil {
		return nil, err
	}
	replicas, err := sentinel.Replicas(ctx, c.target.master).Result()
	nodes := []Node{{Addr: net.JoinHostPort(primary[0], primary[1]), Primary: true}}
	for _, replica := range replicas {
		// During a failover the new primary is still listed as a replica.
		addr := net.JoinHostPort(replica["ip"], replica["port"])
		if addr != nodes[0].Addr && !strings.Contains(replica["flags"], "s_down") {
			nodes = append(nodes, Node{Addr: addr})
		}
	}
	return nodes, err
}

func (c *Conn) standaloneNodes(ctx context.Context, l *link, wantReplicas bool) ([]Node, error) {
	if err := c.checkRole(ctx, l.single); err != nil {
		return nil, err
	}
	if err := l.probeForCluster(ctx); err != nil {
		return nil, err
	}
	if l.hidesCluster.Load() {
		return c.hiddenClusterNodes(ctx, l.single)
	}
	nodes := []Node{{Addr: l.single.Options().Addr, Primary: true, Client: l.single}}
	if !wantReplicas {
		return nodes, nil
	}
	info, err := ReadInfo(ctx, l.single)
	for _, replica := range info.replicas() {
		nodes = append(nodes, Node{Addr: net.JoinHostPort(replica["ip"], replica["port"])})
	}
	return nodes, err
}

// dialable completes an address as Cluster prints it: IPv6 has no brackets, and an empty host
// means the host of the node that was asked.
func dialable(addr, asked string) string {
	colon := strings.LastIndex(addr, ":")
	host := strings.Trim(addr[:max(colon, 0)], "[]")
	if host == "" {
		host, _, _ = net.SplitHostPort(asked)
	}
	return net.JoinHostPort(host, addr[colon+1:])
}

func (c *Conn) clientAt(addr string) *redis.Client {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.direct[addr] == nil {
		c.direct[addr] = c.newClient(c.target.options(addr).Simple(), true) // replicas are checked and prepared through these too
		c.guard(c.direct[addr])
	}
	return c.direct[addr]
}

// closeClientsExcept closes the clients of nodes that have left.
func (c *Conn) closeClientsExcept(nodes []Node) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for addr, client := range c.direct {
		if !slices.ContainsFunc(nodes, func(n Node) bool { return n.Addr == addr }) {
			_ = c.closeClient(client)
			delete(c.direct, addr)
		}
	}
}
