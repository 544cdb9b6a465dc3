package redistest

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/sojourn-sessions/sojourn/internal/testing/testproc"
)

// Node is one server process. Kill, Freeze, Thaw and Restart belong to one goroutine at a time.
type Node struct {
	Addr   string
	ID     string        // in the Cluster; otherwise empty
	Client *redis.Client // of the default user

	port, busPort string
	dir           string
	args          []string
	process       *testproc.Process
	down          atomic.Bool
}

// addNode starts a data node.
func (s *Server) addNode(t testing.TB, config ...string) *Node {
	t.Helper()
	config = append(config, `save ""`, "repl-diskless-sync-delay 0")
	if s.options.Password != "" {
		config = append(config, fmt.Sprintf("masterauth %q", s.options.Password))
	}
	n := s.newNode(t, s.options.Password, s.options.DB, append(config, s.options.Config...))
	s.mu.Lock()
	s.nodes = append(s.nodes, n)
	s.mu.Unlock()
	n.run(t)
	return n
}

func (s *Server) newNode(t testing.TB, password string, db int, config []string) *Node {
	t.Helper()
	dir, err := testproc.Dir()
	must(t, err)
	n := &Node{port: freePort(t), dir: dir, args: []string{filepath.Join(dir, "redis.conf")}}
	n.Addr = net.JoinHostPort("127.0.0.1", n.port)
	n.Client = s.connect(n.Addr, password, db)

	lines := []string{"bind 127.0.0.1", "logfile redis.log", "port " + n.port}
	if s.options.TLS {
		lines = append(lines, "port 0", "tls-port "+n.port, "tls-auth-clients no", "tls-replication yes", "tls-cluster yes",
			fmt.Sprintf("tls-cert-file %q\ntls-ca-cert-file %[1]q\ntls-key-file %q", s.CAFile, s.keyFile))
	}
	if password != "" {
		lines = append(lines, fmt.Sprintf("requirepass %q", password))
	}
	must(t, os.WriteFile(n.args[0], []byte(strings.Join(append(lines, config...), "\n")+"\n"), 0o600))
	return n
}

const clientTimeout = 30 * time.Second

func (s *Server) connect(addr, password string, db int) *redis.Client {
	return redis.NewClient(&redis.Options{Addr: addr, Password: password, DB: db, TLSConfig: s.tls, ReadTimeout: clientTimeout})
}

func freePort(t testing.TB) string {
	t.Helper()
	port, err := testproc.Port()
	must(t, err)
	return strconv.Itoa(port)
}

func (n *Node) run(t testing.TB) {
	t.Helper()
	var output strings.Builder // A bad configuration is reported here, not in the log file.
	cmd := exec.Command(Program(), n.args...)
	cmd.Dir, cmd.Stderr, cmd.WaitDelay = n.dir, &output, time.Second
	var err error
	n.process, err = testproc.Start(cmd)
	must(t, err)
	await(t, func() error {
		if n.process.Ended() {
			log, _ := os.ReadFile(filepath.Join(n.dir, "redis.log"))
			t.Fatalf("%s ended at once:\n%s%s", Program(), output.String(), log)
		}
		// go-redis logs failed dials and backs off after them, so dial first.
		conn, err := net.Dial("tcp", n.Addr)
		if err != nil {
			return err
		}
		_ = conn.Close()
		return n.Client.Ping(context.Background()).Err()
	})
	n.down.Store(false)
}

func (n *Node) stop() {
	_ = n.Client.Close()
	if n.process != nil {
		n.Kill()
	}
	_ = os.RemoveAll(n.dir)
}

// PID returns the id of the node's present process.
func (n *Node) PID() int { return n.process.PID() }

// Dir returns the directory in which the node saves its data.
func (n *Node) Dir() string { return n.dir }

// Kill ends the node with SIGKILL. Its port stays reserved.
func (n *Node) Kill() {
	n.down.Store(true)
	n.process.Kill()
}

// Freeze stops the node with SIGSTOP: its connections stay open and get no answer.
func (n *Node) Freeze() {
	n.down.Store(true)
	n.process.Signal(syscall.SIGSTOP)
}

// Thaw undoes Freeze.
func (n *Node) Thaw() {
	n.process.Signal(syscall.SIGCONT)
	n.down.Store(false)
}

// Restart kills the node if it runs, and starts it at the same address.
// Its data is lost unless Options.Config has it saved.
func (n *Node) Restart(t testing.TB) {
	t.Helper()
	n.Kill()
	n.run(t)
}

// Info returns one field of INFO, or "" if there is none.
func (n *Node) Info(t testing.TB, field string) string {
	t.Helper()
	info, err := n.Client.Info(context.Background(), "all").Result()
	must(t, err)
	_, rest, _ := strings.Cut(info, "\n"+field+":")
	value, _, _ := strings.Cut(rest, "\r")
	return value
}

func (n *Node) do(t testing.TB, args ...any) {
	t.Helper()
	if err := n.Client.Do(context.Background(), args...).Err(); err != nil {
		t.Fatalf("redistest: %v on %s: %v", args, n.Addr, err)
	}
}

func (n *Node) awaitSync(t testing.TB) {
	t.Helper()
	await(t, func() error {
		if n.Info(t, "master_link_status") != "up" {
			return fmt.Errorf("replica %s has not caught up", n.Addr)
		}
		return nil
	})
}
