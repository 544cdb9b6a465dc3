//go:build faults

package faults

import (
	"fmt"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/checker"
	"github.com/sojourn-sessions/sojourn/e2e/harness"
	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
)

func replicated(topology redistest.Topology) redistest.Options {
	return redistest.Options{
		Topology: topology, Replicas: 1, FailAfter: 2 * time.Second,
		// By default Redis itself refuses every slot between a primary's failure and the promotion.
		Config: []string{"cluster-require-full-coverage no"},
	}
}

// shard is a primary that is about to fail, and its replica.
type shard struct {
	*run
	primary, replica *redistest.Node
	partitions       []bool // those it holds
	failover         checker.Failover
	takeOver         func() // where Redis does not promote the replica by itself
}

// pickShard chooses the shard that holds the store's meta key, whose loss could trouble every user.
func (r *run) pickShard() *shard {
	r.t.Helper()
	owner := func(key string) *redistest.Node {
		if r.redis.Topology == redistest.Cluster {
			return r.redis.Owner(r.t, r.redis.Slot(r.t, key))
		}
		return r.redis.Primaries(r.t)[0]
	}
	s := &shard{run: r, primary: owner("{meta}")}
	for partition := range r.store.Partitions {
		s.partitions = append(s.partitions, owner(r.logKey(partition)) == s.primary)
	}
	for _, node := range r.redis.Nodes() {
		if "127.0.0.1:"+node.Info(r.t, "master_port") == s.primary.Addr {
			s.replica = node
		}
	}
	require.NotNil(r.t, s.replica)
	s.failover.Affects = s.holds
	return s
}

func (s *shard) holds(userID string) bool { return s.partitions[s.partitionOf(userID)] }

// user returns a user of the shard whom the load does not know.
func (s *shard) user(name string) string {
	for i := 0; ; i++ {
		if id := fmt.Sprint(name, i); s.holds(id) {
			return id
		}
	}
}

// sync waits until the replica has every write so far. Only later ones may be lost.
func (s *shard) sync() {
	s.t.Helper()
	s.failover.Synced = time.Now()
	written := infoNumber(s.t, s.primary, "master_repl_offset")
	harness.Await(s.t, "the replica to catch up", func() bool { return infoNumber(s.t, s.replica, "slave_repl_offset") >= written })
}

// detach cuts the replica off, so that it falls behind.
func (s *shard) detach() {
	s.t.Helper()
	require.NoError(s.t, s.primary.Client.ACLSetUser(s.t.Context(), "default", "-psync", "-sync").Err())
	require.NoError(s.t, s.primary.Client.ClientKillByFilter(s.t.Context(), "type", "replica").Err())
	s.failover.Detached = time.Now()
}

// fail kills or freezes the primary, and waits for the promotion.
func (s *shard) fail(how func(*redistest.Node)) {
	s.t.Helper()
	s.failover.Failed = time.Now()
	how(s.primary)
	if s.takeOver != nil {
		s.takeOver()
	}
	harness.Await(s.t, "the promotion", func() bool { return s.replica.Info(s.t, "role") == "master" })
	s.failover.Promoted = time.Now()
	s.load.FailedOver(s.failover)
}

// awaitService waits until every API has served a write and a read on the shard, and returns
// how long after the promotion that was. Its tries overlap: one sent to a frozen primary is stuck for seconds.
func (s *shard) awaitService() time.Duration {
	s.t.Helper()
	login := harness.Object{"userId": s.user("probe"), "idleTimeoutSeconds": 2}
	var tries sync.WaitGroup
	defer tries.Wait()
	served := make([]atomic.Bool, len(s.apis))
	harness.Await(s.t, "service to resume", func() bool {
		all := true
		for i, api := range s.apis {
			if !served[i].Load() {
				all = false
				tries.Go(func() {
					created := api.Create(login)
					if created.Status == http.StatusCreated &&
						api.Peek(harness.Decode[harness.Grant](created, http.StatusCreated).Token).Status == http.StatusOK {
						served[i].Store(true)
					}
				})
			}
		}
		return all
	})
	return time.Since(s.failover.Promoted)
}

// rejoin brings the old primary back as a replica. No request is under way meanwhile: until a
// primary learns that it was replaced, it answers from old data, and no client can tell.
func (s *shard) rejoin(revive func()) {
	s.t.Helper()
	s.load.Paused(func() {
		revive()
		if s.redis.Topology == redistest.Sentinel { // which would do the same, ten seconds later
			s.primary.Follow(s.t, s.replica.Addr)
		}
		harness.Await(s.t, "the old primary to follow the new", func() bool { return s.primary.Info(s.t, "master_link_status") == "up" })
	})
}

// serveOthers keeps users of the other shards busy, as the load does not while it waits for the failed one.
// The function that it returns ends this, and gives the number of requests.
func (s *shard) serveOthers() (stop func() int) {
	stopping, count := make(chan struct{}), make(chan int, 1)
	go func() {
		requests := 0
		defer func() { count <- requests }()
		for i := 0; ; i++ {
			if userID := fmt.Sprint("bystander", i); !s.holds(userID) {
				api := s.apis[i%len(s.apis)]
				token := api.Login(harness.Object{"userId": userID}).Token
				api.Validate(token).Want(http.StatusOK)
				api.Logout(token).Want(http.StatusNoContent)
				requests += 3
			}
			select {
			case <-stopping:
				return
			case <-time.After(20 * time.Millisecond):
			}
		}
	}()
	stop = sync.OnceValue(func() int {
		close(stopping)
		return <-count
	})
	s.t.Cleanup(func() { stop() })
	return stop
}

func TestFailover(t *testing.T) {
	t.Parallel()
	for _, topology := range []redistest.Topology{redistest.Cluster, redistest.Sentinel} {
		t.Run(string(topology)+"-killed", func(t *testing.T) {
			t.Parallel()
			testFailover(t, topology, (*redistest.Node).Kill, func(n *redistest.Node) { n.Restart(t) })
		})
		t.Run(string(topology)+"-frozen", func(t *testing.T) {
			t.Parallel()
			testFailover(t, topology, (*redistest.Node).Freeze, (*redistest.Node).Thaw)
		})
	}
}

func testFailover(t *testing.T, topology redistest.Topology, fail, revive func(*redistest.Node)) {
	t.Helper()
	s := newRun(t, replicated(topology)).start().pickShard()
	s.once(func() {
		stop := s.serveOthers()
		s.sync()
		s.fail(fail)
		resumed := s.awaitService()
		assert.Less(t, resumed, 5*time.Second, "from the promotion until service resumed")
		note(t, "service resumed %.2f s after the promotion", resumed.Seconds())
		if requests := stop(); topology == redistest.Cluster {
			assert.Positive(t, requests, "requests for other shards")
		}
		s.advance(300)
		s.rejoin(func() { revive(s.primary) })
		if topology == redistest.Cluster { // A planned failover back, of which the model is not told: it may lose nothing.
			harness.Await(t, "the old primary to take over", func() bool {
				_ = s.primary.Client.ClusterFailover(t.Context()).Err() // refused until it has met the others again
				s.advance(200)
				return s.primary.Info(t, "role") == "master"
			})
		}
	})
	s.verify(checker.Model{})
	mayNeedShard := func(r checker.Record) bool { return s.holds(r.User) || r.Input.SpansPartitions() }
	assert.Empty(t, slices.DeleteFunc(s.unanswered(), mayNeedShard), "errors on other shards")
}
