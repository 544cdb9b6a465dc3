//go:build faults

package faults

import (
	"net"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/checker"
	"github.com/sojourn-sessions/sojourn/e2e/harness"
	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
	"github.com/sojourn-sessions/sojourn/lua"
)

// interpose puts a proxy before each node. A Cluster node then announces its proxy's port.
func (r *run) interpose() []*proxy {
	r.t.Helper()
	var proxies []*proxy
	for _, node := range r.redis.Nodes() {
		p := startProxy(r.t, node.Addr)
		proxies = append(proxies, p)
		if r.redis.Topology == redistest.Cluster {
			_, port, _ := net.SplitHostPort(p.addr)
			require.NoError(r.t, node.Client.ConfigSet(r.t.Context(), "cluster-announce-port", port).Err())
			r.awaitAnnounced(p.addr)
		}
	}
	r.store.URL = "redis://" + proxies[0].addr
	return proxies
}

func (r *run) awaitAnnounced(addr string) {
	r.t.Helper()
	harness.Eventually(r.t, func(c *assert.CollectT) {
		for _, node := range r.redis.Nodes() {
			assert.Contains(c, node.Client.ClusterNodes(r.t.Context()).Val(), addr+"@")
		}
	})
}

// dropReplies loses some replies of commands that Redis has run, and then cuts every connection.
func (r *run) dropReplies(proxies []*proxy) {
	r.t.Helper()
	p := proxies[r.random.IntN(len(proxies))]
	for range 10 {
		p.drop.Add(3)
		r.advance(30)
	}
	p.drop.Store(0)
	p.cut()
}

func TestRepliesLost(t *testing.T) {
	t.Parallel()
	for name, options := range map[string]redistest.Options{"standalone": standalone, "cluster": cluster} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRun(t, options)
			proxies := r.interpose()
			r.start()

			proxies[0].swallow.Store(4) // These end in a timeout, the dropped ones in a closed connection.
			harness.Await(t, "the replies to be swallowed", func() bool { return proxies[0].swallow.Load() == 0 })
			r.repeat(func() { r.dropReplies(proxies) })

			r.verify(checker.Model{})
			assert.NotEmpty(t, r.unanswered(checker.Create, checker.Patch), "the fault hit no write")
		})
	}
}

func TestAWriteThatGot503NeverLandsLater(t *testing.T) {
	t.Parallel()
	const lock, policy = "/v1/users/mallory/lock", "/v1/policies/staff"
	r := newRun(t, standalone)
	api := r.store.API()
	token := api.Login(harness.Object{"userId": "alice"}).Token
	for name, c := range map[string]struct {
		script      string
		late, newer func(harness.Client) harness.Response
		read        func(harness.Client) harness.Response
	}{
		"unlock": {
			script: "unlock",
			late:   func(c harness.Client) harness.Response { return c.Delete(lock) },
			newer:  func(c harness.Client) harness.Response { return c.Put(lock, harness.Object{}) },
			read:   func(c harness.Client) harness.Response { return c.Get(lock) },
		},
		"patch": {
			script: "swap_record",
			late:   func(c harness.Client) harness.Response { return c.Patch(token, harness.Object{"role": "admin"}) },
			newer:  func(c harness.Client) harness.Response { return c.Patch(token, harness.Object{"role": "guest"}) },
			read:   func(c harness.Client) harness.Response { return c.Peek(token) },
		},
		"policy": {
			script: "swap_meta",
			late:   func(c harness.Client) harness.Response { return c.Put(policy, harness.Object{"maxSessionsPerUser": 9}) },
			newer:  func(c harness.Client) harness.Response { return c.Put(policy, harness.Object{"maxSessionsPerUser": 1}) },
			read:   func(c harness.Client) harness.Response { return c.Get(policy) },
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := startProxy(t, r.redis.Nodes()[0].Addr)
			store := harness.NewStore(t, r.redis)
			store.Prefix = r.store.Prefix
			direct, delayed := api.For(t), store.API("--redis-url", "redis://"+p.addr).Client
			require.Less(t, c.late(delayed).Status, 300, "in time it lands, and Redis has its script")
			c.newer(delayed).Want(http.StatusOK)

			deliver := p.delayNext(t, lua.Load(c.script).SHA)
			c.late(delayed).WantProblem(http.StatusServiceUnavailable, "store_unavailable")
			c.newer(direct).Want(http.StatusOK)
			want := c.read(direct).Want(http.StatusOK).Body
			assert.NotContains(t, deliver(), "NOSCRIPT")
			assert.JSONEq(t, string(want), string(c.read(store.API().Client).Want(http.StatusOK).Body)) // a new API has cached no policy
		})
	}
}
