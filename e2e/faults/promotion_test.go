//go:build faults

package faults

import (
	"net/http"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/sojourn-sessions/sojourn/e2e/checker"
	"github.com/sojourn-sessions/sojourn/e2e/harness"
	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
)

// linkedShard is a primary behind one address, and a replica that follows it through a proxy.
type linkedShard struct {
	*shard
	link *proxy
}

func (r *run) startLinked() *linkedShard {
	r.t.Helper()
	s := &linkedShard{shard: r.pickShard()}
	address := redistest.NewAddress(r.t, s.primary)
	r.store.URL = address.URL()
	s.takeOver = func() {
		s.link.cut()
		s.replica.Promote(r.t)
		address.PointAt(s.replica)
	}
	s.connect()
	r.start()
	return s
}

func (s *linkedShard) connect() {
	s.t.Helper()
	s.link = startProxy(s.t, s.primary.Addr)
	s.replica.Follow(s.t, s.link.addr)
	s.sync()
}

// silence keeps the primary's writes from the replica, which stays connected.
func (s *linkedShard) silence() {
	s.link.silent.Store(true)
	s.failover.Detached = time.Now()
}

func TestFailoverUndoesNoEnding(t *testing.T) {
	t.Parallel()
	for _, topology := range []redistest.Topology{redistest.Cluster, redistest.Sentinel} {
		t.Run(string(topology), func(t *testing.T) {
			t.Parallel()
			s := newRun(t, replicated(topology)).start().pickShard()
			s.testEndingsSurvive(s.detach, 1000)
		})
	}
	t.Run("one-address", func(t *testing.T) {
		t.Parallel()
		s := newRun(t, redistest.Options{Replicas: 1}).startLinked()
		s.testEndingsSurvive(s.detach, 1000)
	})
	t.Run("silent-link", func(t *testing.T) {
		t.Parallel()
		s := newRun(t, redistest.Options{Replicas: 1}).startLinked()
		s.testEndingsSurvive(s.silence, 20) // each of the load's endings waits for a second
	})
}

// testEndingsSurvive fails over to a replica that lacks one ending of each kind, and some operations of the load.
func (s *shard) testEndingsSurvive(cutOff func(), lacked int) {
	s.t.Helper()
	s.once(func() {
		e := s.logIn(s.apis[0], s.user)
		s.sync()
		cutOff()
		e.end(s.apis[0])
		s.advance(lacked)

		finish := s.poll(e.probes(), s.apis...)
		s.fail((*redistest.Node).Kill)
		note(s.t, "service resumed %.2f s after the promotion", s.awaitService().Seconds())
		finish()
		assert.Empty(s.t, s.apis[0].Sessions(s.user("newcomer")), "the replica lacked this login, or the test shows nothing")
		assert.Equal(s.t, shorterIdle, s.apis[1].Peek(e.tokens["shortened"]).Session().IdleTimeoutSeconds)
		s.apis[1].Create(e.login("unlocked")).Want(http.StatusCreated)
		s.requireRepairReported(s.user("logged-out"))
		e.dismiss()
	})
	s.verify(checker.Model{})
}

// Only the replica survives, so it must hold each ending that was acknowledged.
func TestFailoverKillsEveryProcess(t *testing.T) {
	t.Parallel()
	s := newRun(t, redistest.Options{Replicas: 1}).startLinked()
	s.once(s.failWithEveryProcess)
	s.verify(checker.Model{})
}

// failWithEveryProcess lets the replica lag, kills every service and the primary, and starts them again.
func (s *linkedShard) failWithEveryProcess() {
	s.t.Helper()
	signal := func(sig syscall.Signal) {
		for _, p := range s.services() {
			p.Signal(sig)
		}
	}
	// After a second an ending is acknowledged without the replica, so a try that a busy machine has stretched does not count.
	harness.Await(s.t, "the replica to lag by less than a second", func() bool {
		s.sync()
		s.silence()
		time.Sleep(300 * time.Millisecond)
		signal(syscall.SIGSTOP)
		if time.Since(s.failover.Synced) < 900*time.Millisecond {
			return true
		}
		s.link.silent.Store(false)
		signal(syscall.SIGCONT)
		return false
	})
	for _, p := range s.services() {
		p.Kill()
	}
	s.load.Paused(func() {
		s.fail((*redistest.Node).Kill)
		s.primary, s.replica = s.replica, s.primary
		s.replica.Restart(s.t)
		s.connect()
		for _, p := range s.services() {
			p.Restart()
		}
	})
}
