//go:build faults

package faults

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/checker"
	"github.com/sojourn-sessions/sojourn/e2e/harness"
	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
)

// copyData has Redis make the copy of its data from which it will restart.
func (r *run) copyData(save func()) checker.Failover {
	f := checker.Failover{Synced: time.Now(), Affects: func(string) bool { return true }}
	save()
	f.Detached = time.Now()
	return f
}

func (r *run) snapshot() { r.everyNode("save") }

// awaitPublished returns once Redis has sent every acknowledged ending to the subscribed processes. It writes a
// script's reply before the script's publications, but both before it reads another command.
func (r *run) awaitPublished() { r.everyNode("ping") }

// restartFrom kills Redis, calls damage, and restarts Redis, while the probes must keep their answers.
func (r *run) restartFrom(f checker.Failover, probes []probe, damage func()) {
	r.t.Helper()
	node := r.redis.Nodes()[0]
	finish := r.poll(probes, r.apis...)
	f.Failed = time.Now()
	node.Kill()
	damage()
	node.Restart(r.t)
	f.Promoted = time.Now()
	r.load.FailedOver(f)
	finish()
}

func TestRestartFromOneSnapshotTwice(t *testing.T) {
	t.Parallel()
	r := newRun(t, standalone).start()
	r.once(func() {
		first := r.logIn(r.apis[0], anyUser)
		second := r.logIn(r.apis[0], func(name string) string { return name + "-2" })
		f := r.copyData(r.snapshot)
		var probes []probe
		for i, e := range []endings{first, second} {
			e.end(r.apis[i])
			probes = append(probes, e.probes()...)
			r.advance(300)
			r.restartFrom(f, probes, func() {})
			r.requireRepairReported(e.user("logged-out"))
		}
		first.dismiss()
		second.dismiss()
	})
	r.verify(checker.Model{})
}

func TestRestartWithTheTailOfTheAOFCutOff(t *testing.T) {
	t.Parallel()
	r := newRun(t, redistest.Options{Config: []string{"appendonly yes", "appendfsync no"}}).start()
	file := filepath.Join(r.redis.Nodes()[0].Dir(), "appendonlydir", "appendonly.aof.1.incr.aof")
	r.once(func() {
		e := r.logIn(r.apis[0], anyUser)
		var kept int64
		f := r.copyData(func() {
			info, err := os.Stat(file)
			require.NoError(t, err)
			kept = info.Size() + 5 // in the middle of a command
		})
		e.end(r.apis[0])
		r.advance(500)
		r.restartFrom(f, e.probes(), func() { require.NoError(t, os.Truncate(file, kept)) })
		r.requireRepairReported("logged-out")
		e.dismiss()
	})
	r.verify(checker.Model{})
}

func TestRestartWithoutData(t *testing.T) {
	t.Parallel()
	r := newRun(t, standalone)
	f := r.copyData(func() {})
	r.start().once(func() {
		e := r.logIn(r.apis[0], anyUser)
		e.end(r.apis[0])
		r.apis[1].Get("/v1/policies/single").Want(http.StatusOK) // so that it has the policy to write back
		r.restartFrom(f, e.restrictions(), func() {})
		r.apis[1].Validate(e.tokens["bystander"]).Want(http.StatusNotFound)
		e.dismiss()
	})
	r.verify(checker.Model{})
}

// In each case one process is left that knows of the endings when Redis goes back to its snapshot.
func TestOneProcessIsEnoughToKeepEndings(t *testing.T) {
	t.Parallel()
	// endAndKill has an API acknowledge the endings, and kills it.
	endAndKill := func(r *run, beforeEnding func()) endings {
		api := r.store.API()
		e := r.logIn(api, anyUser)
		r.snapshot()
		beforeEnding()
		e.end(api)
		api.Kill()
		r.awaitPublished()
		return e
	}
	for name, test := range map[string]func(r *run, node *redistest.Node){
		"another API": func(r *run, node *redistest.Node) {
			other := r.store.API()
			finish := r.poll(endAndKill(r, func() {}).probes(), other)
			node.Restart(r.t)
			finish()
		},
		"a janitor, for an API that starts afterwards": func(r *run, node *redistest.Node) {
			r.store.API().Kill() // it has set the store up
			r.store.Janitor()
			e := endAndKill(r, func() {})
			node.Restart(r.t)
			r.poll(e.probes(), r.store.API())()
		},
		"an API that is frozen during the restart": func(r *run, node *redistest.Node) {
			frozen := r.store.API()
			e := endAndKill(r, func() {})
			r.poll(e.probes(), frozen)()
			frozen.Signal(syscall.SIGSTOP)
			r.restartAndThaw(node, frozen, e)
		},
		"an API that was frozen before the endings": func(r *run, node *redistest.Node) {
			frozen := r.store.API()
			r.restartAndThaw(node, frozen, endAndKill(r, func() { frozen.Signal(syscall.SIGSTOP) }))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRun(t, standalone)
			test(r, r.redis.Nodes()[0])
		})
	}
}

// restartAndThaw thaws an API only after a new one has served the snapshot. What was done meanwhile must stay.
func (r *run) restartAndThaw(node *redistest.Node, frozen harness.API, e endings) {
	r.t.Helper()
	node.Restart(r.t)
	fresh := r.store.API()
	r.poll([]probe{e.validation("logged-out", http.StatusOK)}, fresh)() // no running process knows better
	e.tokens["later"] = fresh.Login(harness.Object{"userId": "revoked"}).Token
	probes := append(e.probes(), e.validation("later", http.StatusOK))

	finish := r.poll(probes, frozen)
	frozen.Signal(syscall.SIGCONT)
	finish()
	r.poll(probes, fresh)()
}

func TestRestartUndoesNoRevocationByTheCommand(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		args      []string
		bystander int
	}{
		"user":     {[]string{"revoke", "--user", "revoked"}, http.StatusOK},
		"everyone": {[]string{"revoke", "--everyone", "--yes"}, http.StatusNotFound},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRun(t, standalone)
			api := r.store.API()
			e := r.logIn(api, anyUser)
			r.snapshot()
			require.Zero(t, r.store.Start(c.args...).Wait())
			r.awaitPublished()
			finish := r.poll([]probe{e.validation("revoked", http.StatusNotFound), e.validation("bystander", c.bystander)}, api)
			r.redis.Nodes()[0].Restart(t)
			finish()
			api.Validate(api.Login(e.login("revoked")).Token).Want(http.StatusOK)
		})
	}
}

// The second API starts after a logout, so it knows that the partition has had an ending, but not which.
func TestEndingsThatNobodyCanNameEndTheirPartitionsOlderSessions(t *testing.T) {
	t.Parallel()
	r := newRun(t, standalone)
	first := r.store.API()
	e := endings{run: r, tokens: map[string]string{}}
	affected := r.partitionOf("user-0")
	var probes []probe
	for i := range 100 {
		user, want := fmt.Sprint("user-", i), http.StatusOK
		e.tokens[user] = first.Login(harness.Object{"userId": user}).Token
		if r.partitionOf(user) == affected {
			want = http.StatusNotFound
		}
		probes = append(probes, e.validation(user, want))
	}
	r.snapshot()
	first.Logout(e.tokens["user-0"]).Want(http.StatusNoContent)
	first.Kill()

	second, janitor := r.store.API(), r.store.Janitor()
	janitor.AwaitMetric(1, "sojourn_janitor_scans_total")
	finish := r.poll(probes[:1], second)
	r.redis.Nodes()[0].Restart(t)
	finish()
	r.poll(probes, second)()
	second.Validate(second.Login(harness.Object{"userId": "user-0"}).Token).Want(http.StatusOK)

	janitor.AwaitMetric(1, "sojourn_sessions_ended_total", `reason="rewind"`)
	const losses = "sojourn_recovery_unnamed_losses_total"
	second.AwaitMetric(1, losses, fmt.Sprintf(`partition="%d"`, affected))
	assert.EqualValues(t, 1, second.Metrics().Sum(losses))
	assert.Regexp(t, fmt.Sprintf(`\b%d\b`, affected), r.doctorOnRecovery())
}
