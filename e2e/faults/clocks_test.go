//go:build faults

package faults

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/checker"
	"github.com/sojourn-sessions/sojourn/e2e/harness"
	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
)

// buildSkewed builds a sojourn whose time.Now is ten minutes out if CLOCK is "ahead" or "behind".
// Go reads the clock without libc and time namespaces leave the wall clock alone, so the skew
// goes into the standard library.
func buildSkewed(t *testing.T) (binary string) {
	t.Helper()
	built := t.Run("build", func(t *testing.T) {
		// Go refuses to overlay a toolchain that it has downloaded, unless that goes by another path.
		root, err := exec.Command("go", "env", "GOROOT").Output()
		require.NoError(t, err)
		link := filepath.Join(t.TempDir(), "go")
		require.NoError(t, os.Symlink(strings.TrimSpace(string(root)), link))
		t.Setenv("GOROOT", link)

		const reading = "func Now() Time {\n\tsec, nsec, mono := runtimeNow()\n"
		binary = buildWith(t, filepath.Join(link, "src/time/time.go"),
			"import (\n", "import (\n\t\"syscall\"\n",
			reading, `var clock, _ = syscall.Getenv("CLOCK")
				var skew = map[string]int64{"ahead": 600, "behind": -600}[clock]
				`+reading+"sec += skew\n")
	})
	require.True(t, built)
	return binary
}

// spring-session 742.
func TestClocksSkewed(t *testing.T) {
	binary := buildSkewed(t)
	t.Parallel()
	r := newRun(t, standalone)
	r.store.Binary = binary
	for clock, skew := range map[string]time.Duration{"ahead": 10 * time.Minute, "behind": -10 * time.Minute} {
		r.setenv("CLOCK=" + clock) // the last value counts
		api := r.store.API()
		r.apis = append(r.apis, api)
		r.store.Janitor()
		date, err := http.ParseTime(api.Get("/v1/policies").Header.Get("Date"))
		require.NoError(t, err)
		require.WithinDuration(t, time.Now().Add(skew), date, time.Minute, "the clock that is %s", clock)
	}
	r.config.IdleTimeoutSeconds = 9 * 60 // to the API that is ahead, every session is past its deadline
	r.start()

	r.once(func() {
		for _, creator := range r.apis {
			long := creator.Login(harness.Object{"userId": "alice", "idleTimeoutSeconds": 9 * 60})
			brief := creator.Login(harness.Object{"userId": "alice", "idleTimeoutSeconds": 1})
			require.WithinDuration(t, r.store.Now(), long.Session.CreatedAt, time.Minute)
			r.store.AwaitTime(brief.Session.ExpiresAt)
			for _, api := range r.apis {
				assert.Equal(t, long.Session, api.Peek(long.Token).Session())
				assert.Equal(t, []harness.Session{long.Session}, api.Sessions("alice"))
				api.Validate(brief.Token).Want(http.StatusNotFound)
			}
			creator.Logout(long.Token).Want(http.StatusNoContent)
		}
	})
	r.verify(checker.Model{})
}

func TestAStepOfRedisClockIsReportedAndAPauseIsNot(t *testing.T) {
	const steps = "sojourn_redis_clock_steps_total"
	offsets := t.TempDir()
	library := filepath.Join(offsets, "stepped_clock.so")
	output, err := exec.Command("cc", "-shared", "-fPIC", "-o", library, "testdata/stepped_clock.c").CombinedOutput()
	require.NoError(t, err, string(output))
	var server *redistest.Server
	// The subtest limits the variables to the start of Redis, which belongs to the whole test.
	require.True(t, t.Run("start", func(start *testing.T) {
		start.Setenv("LD_PRELOAD", library)
		start.Setenv("CLOCK_OFFSETS", offsets)
		server = redistest.Start(t, cluster)
	}))
	t.Parallel()
	store := harness.NewStore(t, server)
	processes := []*harness.Process{store.API().Process, store.Janitor()}
	node := server.Primaries(t)[1]
	offset := filepath.Join(offsets, strconv.Itoa(node.PID()))

	processes[0].Signal(syscall.SIGSTOP)
	node.Freeze()
	time.Sleep(3500 * time.Millisecond) // the fault itself: a reading falls into it, and is answered late or never
	node.Thaw()
	processes[0].Signal(syscall.SIGCONT)

	require.NoError(t, os.Symlink("-10", offset))
	for _, process := range processes {
		process.AwaitWarning(`clock stepped back, so sessions and locks end late","node":"` + node.Addr)
		process.AwaitMetric(1, steps, `direction="back"`)
	}
	require.NoError(t, os.Remove(offset))
	for _, process := range processes {
		process.AwaitWarning("clock stepped forward")
		process.AwaitMetric(1, steps, `direction="forward"`)
		assert.EqualValues(t, 2, process.Metrics().Sum(steps))
	}
}
