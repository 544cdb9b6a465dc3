package redistest

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
)

const shards, slots = 3, 16384

func (s *Server) startCluster(t testing.TB) {
	t.Helper()
	var addrs []string
	for i := range shards {
		n := s.addClusterNode(t)
		n.do(t, "cluster", "set-config-epoch", i+1)
		n.do(t, "cluster", "addslotsrange", i*slots/shards, (i+1)*slots/shards-1)
		addrs = append(addrs, n.Addr)
	}
	s.join(t, s.Nodes()...)
	s.URL = s.url(s.Nodes()[0], s.options.Password).String()
	s.Client = redis.NewClusterClient(&redis.ClusterOptions{
		Addrs: addrs, Password: s.options.Password, TLSConfig: s.tls, ReadTimeout: clientTimeout,
	})
}

// AddShard adds a primary with no slots, and its replicas, to the Cluster.
func (s *Server) AddShard(t testing.TB) *Node {
	t.Helper()
	n := s.addClusterNode(t)
	s.join(t, n)
	return n
}

func (s *Server) addClusterNode(t testing.TB) *Node {
	t.Helper()
	busPort := freePort(t)
	n := s.addNode(t, "cluster-enabled yes", "cluster-port "+busPort, "cluster-allow-replica-migration no",
		fmt.Sprintf("cluster-node-timeout %d", s.options.FailAfter.Milliseconds()))
	id, err := n.Client.Do(context.Background(), "cluster", "myid").Text()
	must(t, err)
	n.ID, n.busPort = id, busPort
	return n
}

// join gives new primaries their replicas, and waits until every node knows every other's role.
func (s *Server) join(t testing.TB, primaries ...*Node) {
	t.Helper()
	primaryOf := map[*Node]*Node{}
	for _, primary := range primaries {
		for range s.options.Replicas {
			primaryOf[s.addClusterNode(t)] = primary
		}
	}
	nodes := s.Nodes()
	for i, a := range nodes { // Gossip would get there too, in seconds.
		for _, b := range nodes[:i] {
			a.do(t, "cluster", "meet", "127.0.0.1", b.port, b.busPort)
		}
	}
	for _, n := range nodes {
		s.awaitView(t, n.ID)
	}
	for replica, primary := range primaryOf {
		replica.do(t, "cluster", "replicate", primary.ID)
	}
	for replica, primary := range primaryOf {
		replica.awaitSync(t)
		s.awaitView(t, "slave "+primary.ID)
	}
	s.AwaitCluster(t)
	// A Cluster that does not require full coverage says that it is ok before every node knows every slot.
	s.awaitReply(t, "info", fmt.Sprint("cluster_slots_assigned:", slots))
}

// Replica returns a running replica of a primary.
func (s *Server) Replica(t testing.TB, primary *Node) *Node {
	t.Helper()
	for _, n := range s.Nodes() {
		if !n.down.Load() && n.Info(t, "master_port") == primary.port {
			return n
		}
	}
	t.Fatalf("redistest: %s has no replica", primary.Addr)
	return nil
}

// HandOver makes a Cluster primary change places with its replica, which it returns. No write is lost.
func (s *Server) HandOver(t testing.TB, primary *Node) *Node {
	t.Helper()
	replica := s.Replica(t, primary)
	replica.do(t, "cluster", "failover")
	s.awaitView(t, "slave "+replica.ID)
	primary.awaitSync(t)
	return replica
}

// awaitView waits until CLUSTER NODES holds text on every running node.
func (s *Server) awaitView(t testing.TB, text string) {
	t.Helper()
	s.awaitReply(t, "nodes", text)
}

// AwaitCluster waits until every running node says that the Cluster serves requests.
func (s *Server) AwaitCluster(t testing.TB) {
	t.Helper()
	s.awaitReply(t, "info", "cluster_state:ok")
}

func (s *Server) awaitReply(t testing.TB, subcommand, text string) {
	t.Helper()
	for _, n := range s.Nodes() {
		await(t, func() error {
			if n.down.Load() {
				return nil
			}
			reply, err := n.Client.Do(context.Background(), "cluster", subcommand).Text()
			if err == nil && !strings.Contains(reply, text) {
				return fmt.Errorf("CLUSTER %s on %s lacks %q:\n%s", subcommand, n.Addr, text, reply)
			}
			return err
		})
	}
}
