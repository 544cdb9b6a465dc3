//go:build faults

package faults

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/checker"
	"github.com/sojourn-sessions/sojourn/e2e/harness"
	"github.com/sojourn-sessions/sojourn/e2e/manual"
	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
	"github.com/sojourn-sessions/sojourn/lua"
)

// documentedACL returns the words of the ACL SETUSER commands in docs/security.md.
func documentedACL(t *testing.T) (data, sentinel []string) {
	t.Helper()
	blocks := manual.Read(t, "../../docs/security.md").Blocks(t, "redis")
	require.Len(t, blocks, 2)
	return strings.Fields(blocks[0]), strings.Fields(blocks[1])
}

func command(words []string) (args []any) {
	for _, word := range words {
		args = append(args, word)
	}
	return args
}

func TestDocumentedACL(t *testing.T) {
	t.Parallel()
	data, sentinel := documentedACL(t)
	for _, topology := range []redistest.Topology{redistest.Sentinel, redistest.Cluster} {
		t.Run(string(topology), func(t *testing.T) {
			t.Parallel()
			options := redistest.Options{Topology: topology, Password: "root", SentinelPassword: "root"}
			if topology == redistest.Sentinel {
				options.DB, options.Replicas = 1, 1
			}
			r := newRun(t, options)
			r.everyNode(command(data)...)
			nodes := r.redis.Nodes()
			r.store.Prefix, r.store.URL = "sojourn", r.redis.URLAs("sojourn", "PASSWORD")
			if topology == redistest.Sentinel {
				require.NoError(t, r.redis.Sentinel.Client.Do(t.Context(), command(sentinel)...).Err())
				nodes = append(nodes, r.redis.Sentinel)
				r.store.URL = fmt.Sprintf("redis://sojourn:PASSWORD@%s/%d", r.redis.Sentinel.Addr, options.DB)
				r.setenv("SOJOURN_WAIT_REPLICAS=1")
			}
			r.setenv("SOJOURN_SCAN_INTERVAL=1s")
			r.start()

			r.once(func() {
				if topology == redistest.Cluster {
					move := r.halfMove(0, true)
					r.advance(300)
					move.Finish(t)
				}
				r.janitor.AwaitMetric(1, "sojourn_janitor_scans_total")
				r.janitor.AwaitMetric(1, "sojourn_janitor_listening_nodes")
				r.apis[0].Get("/v1/users/user-0/events").Want(http.StatusOK)
				r.apis[0].Subscribe("brief")
				r.apis[0].Delete("/v1/subscriptions/brief").Want(http.StatusNoContent)
			})
			r.verify(checker.Model{})
			assert.Zero(t, r.store.Start("revoke", "--everyone", "--yes").Wait())
			for _, node := range nodes {
				refusals, err := node.Client.Do(t.Context(), "acl", "log").Result()
				require.NoError(t, err)
				assert.Empty(t, refusals)
			}
		})
	}
}

// A load does not reach every branch of every script.
func TestDocumentedACLCoversEveryScript(t *testing.T) {
	t.Parallel()
	data, _ := documentedACL(t)
	call := regexp.MustCompile(`redis\.p?call\("(\w+)"`)
	for _, script := range lua.All() {
		for _, match := range call.FindAllStringSubmatch(script.Source, -1) {
			assert.Contains(t, data, "+"+strings.ToLower(match[1]), script.Name)
		}
	}
}

func TestPasswordRotatedOverTLS(t *testing.T) {
	t.Parallel()
	r := newRun(t, redistest.Options{
		Topology: redistest.Cluster, TLS: true, Password: "root", Config: []string{"user app on >secret-0 ~* &* +@all"},
	})
	file := harness.File(t, "secret-0\n")
	r.store.URL = r.redis.URLAs("app", "")
	r.setenv("SOJOURN_REDIS_PASSWORD_FILE=" + file)
	r.start()
	generation := 0
	r.repeat(func() {
		old, next := fmt.Sprint("secret-", generation), fmt.Sprint("secret-", generation+1)
		generation++
		r.everyNode("acl", "setuser", "app", ">"+next)
		harness.Rewrite(t, file, next+"\n")
		r.everyNode("acl", "setuser", "app", "<"+old)
		r.everyNode("client", "kill", "user", "app")
		r.advance(500)
	})
	r.verify(checker.Model{})
	for _, process := range []*harness.Process{r.apis[0].Process, r.apis[1].Process, r.janitor} {
		assert.NotContains(t, process.Log(), "secret-")
	}
}

// oauth2-proxy 2052.
func TestSentinelWithADatabaseAndTwoPasswords(t *testing.T) {
	t.Parallel()
	options := replicated(redistest.Sentinel)
	options.DB, options.Password, options.SentinelPassword = 3, "for-data", "for-sentinel"
	s := newRun(t, options).start().pickShard()
	s.once(func() {
		s.janitor.AwaitMetric(1, "sojourn_sessions_reaped_total", `path="notification"`)
		s.sync()
		s.fail((*redistest.Node).Kill)
		s.awaitService()
	})
	s.verify(checker.Model{})
	assert.NotEmpty(t, s.replica.Info(t, "db3"))
	assert.Empty(t, s.replica.Info(t, "db0"))
}
