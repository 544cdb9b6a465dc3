package stack

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/sojourn-sessions/sojourn/internal/testing/testproc"
)

// start runs a server, and returns once it takes connections at addr.
func (g *Servers) start(ctx context.Context, addr string, args []string, env ...string) (pid int, err error) {
	cmd := exec.Command(args[0], args[1:]...) //nolint:gosec,noctx // our own programs, which testproc ends
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), env...), os.Stderr, os.Stderr
	process, err := testproc.Start(cmd)
	if err != nil {
		return 0, err
	}
	g.fixture.Cleanup(process.Kill)
	return process.PID(), Await(ctx, args[0]+" to listen", func() (bool, error) {
		if process.Ended() {
			return false, fmt.Errorf("exit code %d", process.ExitCode())
		}
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
		return err == nil && conn.Close() == nil, nil
	})
}

// cpuTime returns the CPU time of a process and of its children, such as gunicorn's worker.
// It reads their CPU clocks, because the 10 ms ticks of /proc are too coarse for a short sample.
func cpuTime(pid int) (time.Duration, error) {
	clock := int32(^pid<<3 | 2) //nolint:gosec // what clock_getcpuclockid(3) returns on Linux
	var own unix.Timespec
	if err := unix.ClockGettime(clock, &own); err != nil {
		return 0, err
	}
	processes, err := procfs.AllProcs()
	if err != nil {
		return 0, err
	}
	total := time.Duration(own.Nano())
	for _, process := range processes {
		// A process whose status cannot be read has just ended.
		if stat, err := process.Stat(); err == nil && stat.PPID == pid {
			child, err := cpuTime(process.PID)
			if err != nil {
				return 0, err
			}
			total += child
		}
	}
	return total, nil
}

// DescribeMachine names the processor and the versions of Redis and Go.
func DescribeMachine(ctx context.Context) (string, error) {
	var servers Servers
	defer servers.Stop()
	redis, err := servers.startRedis()
	if err != nil {
		return "", err
	}
	version := redis.client.InfoMap(ctx, "server").Item("Server", "redis_version")
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return "", err
	}
	cpus, err := proc.CPUInfo()
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("%d cores of %s, Redis %s, %s", runtime.NumCPU(), strings.TrimSpace(cpus[0].ModelName), version, runtime.Version()), nil
}

// Await polls done until it is true or fails, for two minutes at most.
func Await(ctx context.Context, what string, done func() (bool, error)) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	for {
		ok, err := done()
		if ok && err == nil {
			return nil
		}
		if err == nil {
			err = ctx.Err()
		}
		if err != nil {
			return fmt.Errorf("waiting for %s: %w", what, err)
		}
		time.Sleep(100 * time.Millisecond)
	}
}

// assignAddrs gives each address a free port on loopback.
func assignAddrs(addrs ...*string) error {
	for _, addr := range addrs {
		port, err := testproc.Port()
		if err != nil {
			return err
		}
		*addr = loopback(port)
	}
	return nil
}

func loopback(port int) string { return net.JoinHostPort("127.0.0.1", strconv.Itoa(port)) }
