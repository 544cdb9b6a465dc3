// Package stack runs Redis, Sojourn, the peers and the applications as processes on loopback, and reads what they use.
package stack

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/prometheus/procfs"

	"github.com/sojourn-sessions/sojourn/internal/testing/testproc"
)

// What an application keeps its sessions in. The last two are values of the applications' variable STORE.
const (
	Sojourn = "sojourn"
	Stock   = "stock"
	NoStore = "none"
)

const (
	// APIKey opens Sojourn's API.
	APIKey = "benchmark-key-0123456789abcdef"
	// CookieName is the name of the applications' session cookie.
	CookieName = "session"
)

// System is a server that takes load, with everything behind it.
type System struct {
	Addr  string
	Redis *Redis
	// APIOps and JanitorOps are the addresses of Sojourn's metrics and profiles. They are empty in a system without Sojourn.
	APIOps, JanitorOps string
	Console            string // its address, if there is one

	pids map[string]int
}

// CPU returns the user and system time that each of the system's processes has used, by its role.
func (s *System) CPU() (map[string]time.Duration, error) {
	used := map[string]time.Duration{}
	for role, pid := range s.pids {
		var err error
		if used[role], err = cpuTime(pid); err != nil {
			return nil, err
		}
	}
	return used, nil
}

// PeakMemory returns the most bytes that the API or the gateway has had resident since it started.
func (s *System) PeakMemory() (uint64, error) {
	process, err := procfs.NewProc(s.pids["api"])
	if err != nil {
		return 0, err
	}
	status, err := process.NewStatus()
	return status.VmHWM, err
}

// Servers starts what `make bench-programs` built, and stops it all together.
type Servers struct{ fixture fixture }

// Stop kills every process. Servers can be started again afterwards.
func (g *Servers) Stop() { g.fixture.stop() }

// newSystem returns a system with its own Redis, so that none pays for another's keys or notifications.
func (g *Servers) newSystem() (*System, error) {
	redis, err := g.startRedis()
	if err != nil {
		return nil, err
	}
	return &System{Redis: redis, pids: map[string]int{"redis": redis.pid}}, nil
}

// StartSojourn starts one API and one janitor, with the same flags.
func (g *Servers) StartSojourn(ctx context.Context, flags ...string) (*System, error) {
	s, err := g.newSystem()
	if err != nil {
		return nil, err
	}
	if err := assignAddrs(&s.Addr); err != nil {
		return nil, err
	}
	return s, g.startWithJanitor(ctx, s, []string{"api", "--listen", s.Addr, "--api-key", APIKey}, flags...)
}

// startWithJanitor starts a command of Sojourn that listens on s.Addr, and a janitor. Both get the flags.
func (g *Servers) startWithJanitor(ctx context.Context, s *System, command []string, flags ...string) (err error) {
	if err := assignAddrs(&s.APIOps, &s.JanitorOps); err != nil {
		return err
	}
	// In production the operator turns notifications on.
	if err := s.Redis.client.ConfigSet(ctx, "notify-keyspace-events", "Exe").Err(); err != nil {
		return err
	}
	common := append([]string{"--redis-url", s.Redis.url, "--log-level", "warn", "--pprof"}, flags...)
	api := slices.Concat([]string{"bin/sojourn"}, command, []string{"--ops-listen", s.APIOps})
	janitor := []string{"bin/sojourn", "janitor", "--ops-listen", s.JanitorOps}
	if s.pids["api"], err = g.start(ctx, s.Addr, slices.Concat(api, common)); err != nil {
		return err
	}
	if s.pids["janitor"], err = g.start(ctx, s.JanitorOps, slices.Concat(janitor, common)); err != nil {
		return err
	}
	return Await(ctx, "Sojourn to be ready", func() (bool, error) {
		_, apiErr := Fetch(ctx, s.APIOps, "/readyz")
		_, janitorErr := Fetch(ctx, s.JanitorOps, "/readyz")
		return errors.Join(apiErr, janitorErr) == nil, nil
	})
}

// StartPeer starts the hand-written store of tools/bench/peer.
func (g *Servers) StartPeer(ctx context.Context) (*System, error) {
	s, err := g.newSystem()
	if err != nil {
		return nil, err
	}
	if err := assignAddrs(&s.Addr); err != nil {
		return nil, err
	}
	s.pids["api"], err = g.start(ctx, s.Addr, []string{"bin/peer", "-listen", s.Addr, "-redis-url", s.Redis.url})
	return s, err
}

// StartApplication starts the adapters' test application for a framework, on one of the stores.
func (g *Servers) StartApplication(ctx context.Context, framework, store string) (s *System, err error) {
	if store == Sojourn {
		s, err = g.StartSojourn(ctx)
	} else {
		s, err = g.newSystem()
	}
	if err != nil {
		return nil, err
	}
	port, err := testproc.Port()
	if err != nil {
		return nil, err
	}
	env := []string{
		"PORT=" + strconv.Itoa(port), "COOKIE_NAME=" + CookieName,
		"NODE_ENV=production", "GUNICORN_CMD_ARGS=--log-level=warning",
		// Without JAVA_OPTS, the application's script turns the optimising compiler off for a quick start.
		"JAVA_OPTS=-server", "LOGGING_LEVEL_ROOT=warn", "SERVER_TOMCAT_MAXKEEPALIVEREQUESTS=-1",
	}
	if store == Sojourn {
		env = append(env, "SOJOURN_URL=http://"+s.Addr, "SOJOURN_API_KEY="+APIKey)
	} else {
		env = append(env, "STORE="+store, "STOCK_REDIS_URL="+s.Redis.url)
	}
	s.Addr = loopback(port)
	s.pids["application"], err = g.start(ctx, s.Addr, []string{filepath.Join("e2e/adapters/apps", framework, "run")}, env...)
	return s, err
}
