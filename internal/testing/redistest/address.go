package redistest

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"sync/atomic"
	"testing"
)

// Address stands for a DNS name or a load balancer. New connections reach the node that it points
// at, and open ones stay where they are.
type Address struct {
	Addr string

	node        atomic.Pointer[Node]
	hideCluster atomic.Bool
}

// NewAddress returns an address that points at node and ends with the test.
func NewAddress(t testing.TB, node *Node) *Address {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	a := &Address{Addr: listener.Addr().String()}
	a.PointAt(node)
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go a.serve(client)
		}
	}()
	return a
}

// URL names the address, without TLS or a password.
func (a *Address) URL() string { return "redis://" + a.Addr }

// PointAt moves the address.
func (a *Address) PointAt(node *Node) { a.node.Store(node) }

// HideCluster makes HELLO say "standalone" of a Cluster's node, as some proxies do.
func (a *Address) HideCluster() { a.hideCluster.Store(true) }

func (a *Address) serve(client net.Conn) {
	defer client.Close() //nolint:errcheck // nothing is left to send
	server, err := net.Dial("tcp", a.node.Load().Addr)
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(server, client)
		_ = server.Close()
	}()
	for buffer := make([]byte, 32<<10); err == nil; {
		var n int
		n, err = server.Read(buffer)
		reply := buffer[:n]
		if a.hideCluster.Load() {
			reply = bytes.ReplaceAll(reply, []byte("mode\r\n$7\r\ncluster"), []byte("mode\r\n$10\r\nstandalone"))
		}
		_, _ = client.Write(reply) // if the client has gone, the copy above closes the server's side
	}
}

// Demote hands a primary's role to its replica with no write lost, outside a Cluster. The node
// stays a replica whose link is down, so its data grows stale. Its clients stay connected.
func (n *Node) Demote(t testing.TB, replica *Node) {
	t.Helper()
	await(t, func() error { // refused until the replica is online
		return n.Client.Do(context.Background(), "failover", "to", "127.0.0.1", replica.port).Err()
	})
	await(t, func() error {
		if n.Info(t, "master_failover_state") != "no-failover" || replica.Info(t, "role") != "master" {
			return errors.New("the failover has not ended")
		}
		return nil
	})
	n.Strand(t)
}

// Follow makes the node a replica of the server at a loopback address, and waits until it has that server's data.
func (n *Node) Follow(t testing.TB, addr string) {
	t.Helper()
	host, port, err := net.SplitHostPort(addr)
	must(t, err)
	n.do(t, "replicaof", host, port)
	n.awaitSync(t)
}

// Promote makes a replica a primary, outside a Cluster.
func (n *Node) Promote(t testing.TB) {
	t.Helper()
	n.do(t, "replicaof", "no", "one")
}

// Strand makes the node a replica of a port on which nothing listens.
func (n *Node) Strand(t testing.TB) {
	t.Helper()
	n.do(t, "replicaof", "127.0.0.1", freePort(t))
}
