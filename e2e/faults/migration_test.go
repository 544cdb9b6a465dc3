//go:build faults

package faults

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/checker"
	"github.com/sojourn-sessions/sojourn/e2e/harness"
	"github.com/sojourn-sessions/sojourn/internal/store/format"
	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
)

func TestFailoverInMidMigration(t *testing.T) {
	t.Parallel()

	// The source still knows that the slot is open, so the moved keys get 503 and no promise is relaxed.
	t.Run("target", func(t *testing.T) {
		t.Parallel()
		s := newRun(t, replicated(redistest.Cluster)).start().pickShard()
		s.once(func() {
			move := s.halfMoveTo(s.primary, slices.Index(s.partitions, false), false)
			s.killAndRejoin()
			s.load.Paused(func() { s.withJanitorStopped(func() { move.Fix(t, move.From, s.replica) }) })
		})
		s.verify(checker.Model{})
	})

	// The source's replica takes half a partition for the whole. Nothing is promised to that
	// partition's users until the doctor's advice has been followed; all others keep every promise.
	t.Run("source", func(t *testing.T) {
		t.Parallel()
		s := newRun(t, replicated(redistest.Cluster)).start().pickShard()
		partition := slices.Index(s.partitions, true)
		split := func(userID string) bool { return s.partitionOf(userID) == partition }
		s.failover.Affects = func(userID string) bool { return s.holds(userID) && !split(userID) }
		s.once(func() {
			var from time.Time
			var move *redistest.Move
			s.load.Paused(func() {
				move = s.halfMove(partition, false)
				from = time.Now()
			})
			s.killAndRejoin()
			s.load.Paused(func() {
				s.withJanitorStopped(func() { move.Fix(t, s.replica, move.To) })
				s.revokeAgain(split)
				require.NoError(t, s.load.Scrambled(from, split))
			})
		})
		s.verify(checker.Model{})
	})
}

// withJanitorStopped keeps the janitor away, as the caller does the load. redis-cli --cluster fix closes a slot on its
// owner before it has moved the keys back, and a script would meanwhile take a part of them for the whole.
func (r *run) withJanitorStopped(mend func()) {
	r.t.Helper()
	r.janitor.Kill()
	mend()
	r.janitor.Restart()
	r.janitor.AwaitMetric(1, "sojourn_janitor_last_run_timestamp_seconds") // the doctor looks for its heartbeat
}

// killAndRejoin fails the shard over, and lets the load work on what is left.
func (s *shard) killAndRejoin() {
	s.t.Helper()
	s.sync()
	s.fail((*redistest.Node).Kill)
	s.awaitService()
	s.advance(500)
	s.rejoin(func() { s.primary.Restart(s.t) })
}

// revokeAgain follows the rest of the doctor's advice: it mends the store, and then revokes and unlocks the users of the split partition.
func (r *run) revokeAgain(split func(userID string) bool) {
	r.t.Helper()
	doctor := r.store.Start("doctor", "--fix")
	harness.Await(r.t, "every node to know that the old primary is a replica", func() bool {
		if doctor.Wait() == 0 || !strings.Contains(doctor.Output(), "wait for the failover to end") {
			return true
		}
		doctor = r.store.Start("doctor", "--fix")
		return false
	})
	require.Zero(r.t, doctor.Wait(), doctor.Output())
	var users []string
	for _, record := range r.load.Records() {
		users = append(users, record.User)
	}
	for _, user := range slices.Compact(users) {
		if split(user) {
			api := r.apis[0].Client
			realm, userID := format.SplitRealm(user)
			if realm == checker.OtherRealm {
				api = api.WithKey(otherKey)
			}
			api.Delete(harness.UserPath(userID) + "/sessions").Revoked()
			api.Delete(harness.UserPath(userID) + "/lock").Want(http.StatusNoContent)
		}
	}
}
