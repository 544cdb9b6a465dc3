package harness

import (
	"encoding/json"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/internal/testing/testproc"
)

// TokenPattern matches a session token of either format.
var TokenPattern = regexp.MustCompile(`sjn_[0-9A-Za-z]{14}(_[\w-]{43}|[\w-]{22})`)

// Process is a running sojourn command. It is killed when its test ends, and fails
// that test if it reported a data race, panicked or logged a token.
type Process struct {
	*testproc.Process

	t              testing.TB
	binary         string
	env, args      []string
	stdout, stderr transcript
	logStart       int // where the present run's log begins
}

// Start starts binary with env in place of any inherited SOJOURN_ variable. It waits for nothing.
func Start(t testing.TB, binary string, env []string, args ...string) *Process {
	t.Helper()
	inherited := slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "SOJOURN_") })
	p := &Process{t: t, binary: binary, args: args, env: slices.Concat(inherited, []string{"GORACE=atexit_sleep_ms=0"}, env)}
	p.launch()
	t.Cleanup(p.finish)
	return p
}

func (p *Process) launch() {
	p.t.Helper()
	p.logStart = len(p.Log())
	cmd := exec.Command(p.binary, p.args...)
	cmd.Env, cmd.Stdout, cmd.Stderr = p.env, &p.stdout, &p.stderr
	cmd.WaitDelay = 5 * time.Second // a child of its own may hold the pipes open
	process, err := testproc.Start(cmd)
	require.NoError(p.t, err)
	p.Process = process
}

func (p *Process) finish() {
	p.Kill()
	log := p.Log()
	if at := regexp.MustCompile(`WARNING: DATA RACE|panic: |panic serving|fatal error: `).FindStringIndex(log); at != nil {
		p.t.Errorf("sojourn %v:\n%.8000s", p.args, log[at[0]:])
	}
	assert.Empty(p.t, TokenPattern.FindString(log), "sojourn %v logged a token", p.args)
	if p.t.Failed() {
		p.t.Logf("the log of sojourn %v ends:\n%s", p.args, log[max(0, len(log)-2000):])
	}
}

// Log returns what the process wrote to standard error, restarts included.
func (p *Process) Log() string { return p.stderr.String() }

// Output returns what the process wrote to standard output.
func (p *Process) Output() string { return p.stdout.String() }

// URL waits for the listener "api", "ops", "gateway" or "forward-auth" to be logged, and returns its base URL.
func (p *Process) URL(listener string) string {
	p.t.Helper()
	var url string
	p.await("the "+listener+" listener", func() bool {
		for line := range strings.Lines(p.Log()[p.logStart:]) {
			var entry struct{ Msg, Listener, Addr string }
			if json.Unmarshal([]byte(line), &entry) == nil && entry.Msg == "listening" && entry.Listener == listener {
				url = "http://" + entry.Addr
				return true
			}
		}
		return false
	})
	return url
}

// Ops returns a client of the ops listener.
func (p *Process) Ops() Client {
	p.t.Helper()
	return NewClient(p.t, p.URL("ops"), "")
}

// AwaitReady waits until /readyz says 200.
func (p *Process) AwaitReady() {
	p.t.Helper()
	ops := p.Ops()
	p.await("readiness", func() bool {
		r, err := ops.Try(p.t.Context(), Request{Method: http.MethodGet, Path: "/readyz"})
		return err == nil && r.Status == http.StatusOK
	})
}

func (p *Process) await(what string, done func() bool) {
	p.t.Helper()
	Await(p.t, what, func() bool {
		ended := p.Ended()
		if done() {
			return true
		}
		require.False(p.t, ended, "sojourn %v ended before %s", p.args, what)
		return false
	})
}

// Wait waits for the process to end, and returns its exit code.
func (p *Process) Wait() int {
	p.t.Helper()
	Await(p.t, "the process to end", p.Ended)
	return p.ExitCode()
}

// Refusal requires that the process fails with one line, routine log entries apart, and returns it.
func (p *Process) Refusal() string {
	p.t.Helper()
	require.Positive(p.t, p.Wait(), "the exit code of sojourn %v", p.args)
	lines := slices.DeleteFunc(slices.Collect(strings.Lines(p.Output()+p.Log())), func(line string) bool {
		return strings.Contains(line, `"level":"INFO"`)
	})
	require.Len(p.t, lines, 1)
	return lines[0]
}

// Stop sends SIGTERM and requires a clean exit.
func (p *Process) Stop() {
	p.t.Helper()
	p.Signal(syscall.SIGTERM)
	require.Zero(p.t, p.Wait(), "the exit code of sojourn %v", p.args)
}

// Restart kills the process if it runs, starts it as before and waits until it is ready.
func (p *Process) Restart() {
	p.t.Helper()
	p.Kill()
	p.launch()
	p.AwaitReady()
}

// Replace stops the process cleanly, and starts another binary with the same settings, as a rollout does.
func (p *Process) Replace(binary string) {
	p.t.Helper()
	p.Stop()
	p.binary = binary
	p.Restart()
}

// transcript is a buffer that can be read while a process writes to it.
type transcript struct {
	mu   sync.Mutex
	text strings.Builder
}

func (t *transcript) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.Write(p)
}

func (t *transcript) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.String()
}
