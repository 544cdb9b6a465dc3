//go:build faults

package faults

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store/format"
	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
	"github.com/sojourn-sessions/sojourn/lua"
)

const (
	erasedUser = "alice"
	personal   = "personal-data" // is in everything that the erasure must remove
	unrelated  = "unrelated-data"
)

// erasure is a locked user who is to be erased, and a neighbour in the same partition. It runs without the load.
type erasure struct {
	*run
	api       harness.API
	neighbour string
	before    []harness.Event // the neighbour's
	visitor   string          // the id of the session that the user's first login replaced
}

func newErasureRun(t *testing.T, options redistest.Options) *run {
	t.Helper()
	options.Config = []string{"rdbcompression no", "repl-diskless-sync-delay 0"} // so that a snapshot can be searched
	return newRun(t, options)
}

// prepareErasure writes a log that takes over ten steps to copy, with the user's events at both ends.
func (r *run) prepareErasure() *erasure {
	r.t.Helper()
	e := &erasure{run: r, api: r.store.API()}
	e.api.Subscribe("erasure")
	partition := r.partitionOf(erasedUser)
	for i := 0; e.neighbour == "" || r.partitionOf(e.neighbour) != partition; i++ {
		e.neighbour = fmt.Sprint("neighbour-", i)
	}
	var visitor harness.Grant
	for visitor.Token == "" || session.ID(visitor.Session.ID).Partition(r.store.Partitions) == partition {
		visitor = e.api.Login(harness.Object{})
	}
	e.visitor = visitor.Session.ID
	e.api.Patch(visitor.Token, harness.Object{"cart": personal}).Want(http.StatusOK)
	login := harness.Object{"userId": erasedUser, "replaces": visitor.Token, "client": harness.Object{"userAgent": personal}}
	token := e.api.CreateOnce("the-login-of-the-erased-user", login).Granted().Token
	for range 50 {
		e.api.Login(harness.Object{"userId": e.neighbour, "attributes": harness.Object{"a": unrelated + strings.Repeat(".", 60_000)}})
	}
	e.api.Patch(token, harness.Object{"name": personal}).Want(http.StatusOK)
	e.before = e.api.History(e.neighbour)
	return e
}

func (e *erasure) lock() {
	e.t.Helper()
	e.api.Put(harness.UserPath(erasedUser)+"/lock?note="+personal, harness.Object{"reason": personal}).Want(http.StatusOK)
}

func (e *erasure) erase() {
	e.t.Helper()
	e.api.Delete(harness.UserPath(erasedUser)).Want(http.StatusOK)
}

// partitionKey names a key beside the user's log.
func (e *erasure) partitionKey(name string) string {
	return strings.TrimSuffix(e.logKey(e.partitionOf(erasedUser)), "log") + name
}

// eraseUntilMidCopy erases the user, and keeps all but the first steps of the copy from Redis until release is called.
func (e *erasure) eraseUntilMidCopy(proxies ...*proxy) (release func()) {
	e.t.Helper()
	trap := &trap{texts: []string{lua.Load("scrub").SHA}}
	trap.spare.Store(4)
	for _, p := range proxies {
		p.trap.Store(trap)
	}
	e.erase()
	harness.Await(e.t, "the copy to begin", trap.sprung.Load)
	require.Len(e.t, e.store.Keys(format.ScrubLogKey), 1, "the copy is under way")
	return func() {
		for _, p := range proxies {
			p.trap.Store(nil)
			p.cut()
		}
	}
}

// holds reports whether a text is in a snapshot of any primary.
func (e *erasure) holds(text string) bool {
	e.t.Helper()
	return slices.ContainsFunc(e.redis.Primaries(e.t), func(node *redistest.Node) bool {
		require.NoError(e.t, node.Client.Save(e.t.Context()).Err())
		snapshot, err := os.ReadFile(filepath.Join(node.Dir(), "dump.rdb"))
		require.NoError(e.t, err)
		return bytes.Contains(snapshot, []byte(text))
	})
}

// requireErased requires that the first answer after the fault hides the user's data, that the data then leaves Redis, and that nothing else does.
func (e *erasure) requireErased() {
	e.t.Helper()
	var first harness.Response
	harness.Await(e.t, "service to resume", func() bool {
		first = e.api.Get(harness.UserPath(erasedUser) + "/events")
		return first.Status != http.StatusServiceUnavailable
	})
	assert.NotContains(e.t, string(first.Want(http.StatusOK).Body), personal)
	history := e.api.History(erasedUser)
	require.NotEmpty(e.t, history)
	assert.Equal(e.t, "user.erased", history[len(history)-1].Type)

	require.NoError(e.t, e.store.AwaitErased(harness.Patience))
	assert.False(e.t, e.holds(personal), "Redis holds the user's data")
	assert.True(e.t, e.holds(unrelated), "a search of the snapshot finds nothing")

	assert.Empty(e.t, e.api.Sessions(erasedUser))
	e.api.Create(harness.Object{"userId": erasedUser}).WantProblem(http.StatusForbidden, "user_locked")
	assert.True(e.t, assert.ObjectsAreEqual(e.before, e.api.History(e.neighbour)), "the neighbour's events are unchanged") // too long to print
	events, lost := e.api.Drain("erasure")
	assert.Zero(e.t, lost)
	state, err := harness.Replay(events)
	require.NoError(e.t, err)
	assert.Equal(e.t, map[string]int{"replaced": 1, "locked": 1}, state.Reasons())
	assert.True(e.t, state.Ended[e.visitor].Data.Erased, "the visitor is erased too")
}

func TestAnErasureThatRedisLostIsAppliedAgain(t *testing.T) {
	t.Parallel()
	t.Run("failover", func(t *testing.T) {
		t.Parallel()
		r := newErasureRun(t, redistest.Options{Replicas: 1})
		s := r.pickShard()
		address := redistest.NewAddress(t, s.primary)
		r.store.URL = address.URL()
		e := r.prepareErasure()
		e.lock()
		s.sync()
		s.detach()
		e.erase()
		require.NoError(t, r.store.AwaitErased(harness.Patience))
		s.primary.Kill()
		s.replica.Promote(t)
		require.True(t, e.holds(personal), "the replica lacks the erasure, or the test shows nothing")
		address.PointAt(s.replica)
		e.requireErased()
	})
	// The snapshot lacks the lock too, so the recovery writes the lock's reason again before it erases.
	t.Run("snapshot", func(t *testing.T) {
		t.Parallel()
		r := newErasureRun(t, standalone)
		e := r.prepareErasure()
		require.True(t, e.holds(personal)) // which takes the snapshot
		e.lock()
		e.erase()
		require.NoError(t, r.store.AwaitErased(harness.Patience))
		r.redis.Nodes()[0].Restart(t)
		e.requireErased()
	})
}

func TestAFailoverInTheMiddleOfAnErasuresCopy(t *testing.T) {
	t.Parallel()
	r := newErasureRun(t, redistest.Options{Replicas: 1})
	s := r.pickShard()
	address := redistest.NewAddress(t, s.primary)
	p := startProxy(t, address.Addr)
	r.store.URL = "redis://" + p.addr
	e := r.prepareErasure()
	e.lock()
	release := e.eraseUntilMidCopy(p)
	s.sync()
	s.primary.Kill()
	s.replica.Promote(t)
	require.Len(t, r.store.Keys(format.ScrubLogKey), 1, "the replica has the unfinished copy")
	address.PointAt(s.replica)
	release()
	e.requireErased()
}

// A step on either node would take a missing key for an empty one: it would begin the copy anew, or swap in an unblanked one.
func TestASlotMovesInTheMiddleOfAnErasuresCopy(t *testing.T) {
	t.Parallel()
	for name, first := range map[string][]string{
		"the-copy-first": {format.ScrubLogKey, format.ScrubErasuresKey},
		"the-log-first":  {"log", "state"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newErasureRun(t, cluster)
			proxies := r.interpose()
			e := r.prepareErasure()
			e.lock()
			release := e.eraseUntilMidCopy(proxies...)
			move := r.redis.BeginMove(t, r.slot(r.partitionOf(erasedUser)), nil)
			for _, key := range first {
				move.Keys(t, e.partitionKey(key))
			}
			release()

			// Any erasure has the API look for unfinished ones at once.
			other := "other"
			for r.partitionOf(other) == r.partitionOf(erasedUser) {
				other += "-other"
			}
			eraseOther := func() {
				harness.Await(t, "another erasure", func() bool { return e.api.Delete(harness.UserPath(other)).Status == http.StatusOK })
			}
			eraseOther()
			harness.Await(t, "that erasure to finish", func() bool { return len(r.store.Keys(format.ErasuresKey)) == 0 })
			answer := e.api.Get(harness.UserPath(erasedUser) + "/events")
			assert.NotContains(t, string(answer.Body), personal, "while the slot is half moved")

			move.Finish(t)
			eraseOther()
			e.requireErased()
		})
	}
}
