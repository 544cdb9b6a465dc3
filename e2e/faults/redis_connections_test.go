//go:build faults

package faults

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/checker"
	"github.com/sojourn-sessions/sojourn/e2e/harness"
	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
)

// demotion is a primary and its replica behind one name. Each API resolves the name by itself, so
// one can follow a move before the other does.
type demotion struct {
	*shard
	early, late *redistest.Address
}

func (r *run) startBehindOneName() demotion {
	r.t.Helper()
	primary := r.redis.Nodes()[0]
	d := demotion{early: redistest.NewAddress(r.t, primary), late: redistest.NewAddress(r.t, primary)}
	r.store.URL = d.early.URL()
	r.apis = append(r.apis, r.store.API(), r.store.API("--redis-url", d.late.URL()))
	d.shard = r.start().pickShard()
	return d
}

// demote loses no write, so the model is not told of it. It leaves the late address at the old primary.
func (d demotion) demote() {
	d.t.Helper()
	d.primary.Demote(d.t, d.replica)
	d.early.PointAt(d.replica)
}

func TestDemotionBehindOneAddress(t *testing.T) {
	t.Parallel()
	d := newRun(t, redistest.Options{Replicas: 1}).startBehindOneName()
	d.once(func() {
		d.demote()
		d.awaitUnanswered()
		d.advance(50)
		d.late.PointAt(d.replica)
		d.failover.Promoted = time.Now()
		resumed := d.awaitService()
		assert.Less(t, resumed, 2*time.Second, "from the address moving until service resumed")
		note(t, "service resumed %.2f s after the address moved", resumed.Seconds())
	})
	d.verify(checker.Model{})
}

func TestTLSConnectionsClosedByTheServer(t *testing.T) {
	t.Parallel()
	redistest.EachTopology(t, func(t *testing.T, topology redistest.Topology) {
		r := newRun(t, redistest.Options{Topology: topology, TLS: true}).start()
		closeAll := func() {
			r.everyNode("client", "kill", "type", "normal")
			r.everyNode("client", "kill", "type", "pubsub")
		}
		for range 5 {
			r.load.Paused(closeAll)
			r.advance(100)
		}
		assert.Empty(t, r.unanswered(), "requests that failed on connections closed while idle")

		r.repeat(closeAll) // A write that is on its way may get a 503, but must not run twice.
		r.verify(checker.Model{})
	})
}

// The services check every five seconds where the address leads, with a new connection.
func TestNewConnectionsRefused(t *testing.T) {
	t.Parallel()
	for name, refuse := range map[string]func(*run, *proxy){
		"maxclients": func(r *run, _ *proxy) { r.everyNode("config", "set", "maxclients", 1) },
		"port":       func(r *run, p *proxy) { require.NoError(r.t, p.listener.Close()) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRun(t, standalone)
			r.config.Rate = 200
			proxy := r.interpose()[0]
			refuse(r.start(), proxy)
			for began := time.Now(); time.Since(began) < 7*time.Second; {
				r.advance(100)
			}
			if name == "maxclients" {
				assert.Positive(t, infoNumber(t, r.redis.Nodes()[0], "rejected_connections"))
			}
			r.everyNode("config", "set", "maxclients", 1000) // for the checker's own connections
			assert.Zero(t, r.verify(checker.Model{}).Unknown, "no client notices")
		})
	}
}

func TestNewVisitorsAvoidAShardThatIsDown(t *testing.T) {
	t.Parallel()
	r := newRun(t, redistest.Options{Topology: redistest.Cluster, Config: []string{"cluster-require-full-coverage no"}})
	api := r.store.API()
	down := r.redis.Owner(t, r.redis.Slot(t, "{meta}"))
	down.Kill()
	harness.Parallel(t, 8, 40, func(i int) {
		api.Validate(api.Login(harness.Object{}).Token).Want(http.StatusOK)
		api.Validate(commit(t, api, harness.Object{"intent": "save", "set": harness.Object{"cart": i}})).Want(http.StatusOK)
	})
}

// The address moves while the old primary stays up, or is silent. Each API must leave that before another serves from the new one.
func TestEveryAPIFollowsAnAddressThatLeavesAPrimary(t *testing.T) {
	t.Parallel()
	for _, silent := range []bool{false, true} {
		t.Run(fmt.Sprint("silent=", silent), func(t *testing.T) {
			t.Parallel()
			r := newRun(t, redistest.Options{Replicas: 1})
			old, promoted := r.redis.Nodes()[0], r.redis.Nodes()[1]
			address := redistest.NewAddress(t, old)
			r.store.URL = address.URL()
			apis := []harness.API{r.store.API(), r.store.API()}
			var tokens []string
			for i := range 40 {
				tokens = append(tokens, apis[0].Login(harness.Object{"userId": fmt.Sprint("user-", i)}).Token)
			}
			apis[0].Logout(tokens[0]).Want(http.StatusNoContent) // which waits until the replica has the logins

			require.NoError(t, promoted.Client.Do(t.Context(), "replicaof", "no", "one").Err())
			if silent {
				old.Freeze()
			}
			address.PointAt(promoted)
			harness.Await(t, "an API to reach the new primary", func() bool { return promoted.Info(t, "cmdstat_evalsha") != "" })
			for i, token := range tokens[2:] {
				harness.Await(t, "a logout", func() bool { return apis[i%2].Logout(token).Status == http.StatusNoContent })
				require.NotEqual(t, http.StatusOK, apis[1-i%2].Peek(token).Status)
			}

			for _, api := range apis {
				harness.Await(t, "a verdict", func() bool { return api.Peek(tokens[1]).Status == http.StatusOK })
			}
		})
	}
}
