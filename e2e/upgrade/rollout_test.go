//go:build upgrade

package upgrade_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/checker"
	"github.com/sojourn-sessions/sojourn/e2e/controlplane"
	"github.com/sojourn-sessions/sojourn/e2e/harness"
	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
)

// longestGap is how long requests may get 503 or no answer while the APIs are replaced.
const longestGap = 10 * time.Second

func TestUpgradeUnderLoad(t *testing.T) {
	t.Parallel()
	today := harness.Binary(t)
	for _, topology := range []redistest.Topology{redistest.Standalone, redistest.Cluster} {
		t.Run(string(topology), func(t *testing.T) {
			t.Parallel()
			in := installRelease(t, topology)
			keeper := in.apis[0].Login(harness.Object{"userId": "keeper", "attributes": harness.Object{"cart": "tea"}})

			in.store.Binary = today
			in.replaceJanitor()
			in.runOperator()
			in.runCommands()
			in.work()
			require.Equal(t, "1", storedFormat(t, in.store), "only an API may raise the format")
			require.Zero(t, in.load.Unknown(), "the released APIs go on serving")

			in.replaceAPIs()
			in.work()
			assert.Equal(t, "2", storedFormat(t, in.store))
			assert.Equal(t, keeper.Session.Attributes, in.apis[1].Validate(keeper.Token).Session().Attributes)
			in.apis[1].Logout(keeper.Token).Want(http.StatusNoContent)

			report, err := in.load.Verify(checker.Model{}, in.store, in.apis[0].Client)
			require.NoError(t, err)
			t.Logf("requests got 503 or no answer for %s: %+v", in.gap().Round(10*time.Millisecond), report)
			assert.LessOrEqual(t, in.gap(), longestGap)
		})
	}
}

// installation is two APIs and a janitor under the checker's load.
type installation struct {
	t       *testing.T
	store   *harness.Store
	apis    [2]harness.API
	janitor *harness.Process
	load    *checker.Load
}

func installRelease(t *testing.T, topology redistest.Topology) *installation {
	t.Helper()
	store := releasedStore(t, topology)
	in := &installation{t: t, store: store, apis: [2]harness.API{store.API(), store.API()}, janitor: store.Janitor()}
	in.apis[0].Subscribe(checker.Subscription)
	t.Logf("rerun with SEED=%d", *seed)
	var err error
	in.load, err = checker.Start(checker.Config{
		Seed: *seed, APIKey: harness.APIKey, Rate: 200, APIs: []string{in.apis[0].Base, in.apis[1].Base}, Partitions: store.Partitions,
	})
	require.NoError(t, err)
	t.Cleanup(in.load.Stop)
	in.work()
	return in
}

func (in *installation) advance() {
	in.t.Helper()
	target := in.load.Answered() + 400
	harness.Await(in.t, "the load to get answers", func() bool { return in.load.Answered() >= target })
}

// work waits until the present mix of builds has served the load, reaped a session and scanned the store.
func (in *installation) work() {
	in.t.Helper()
	before := in.janitor.Metrics()
	in.advance()
	for _, counter := range []string{"sojourn_sessions_reaped_total", "sojourn_janitor_scans_total"} {
		in.janitor.AwaitMetric(before.Sum(counter)+1, counter)
	}
	assert.Zero(in.t, in.janitor.Metrics().Sum("sojourn_janitor_repairs_total"), "one build takes the other's data for drift")
}

// replaceJanitor lets the janitors of both builds run side by side for a while, as a rollout does.
func (in *installation) replaceJanitor() {
	in.t.Helper()
	outgoing := in.janitor
	in.janitor = in.store.Janitor()
	in.advance()
	outgoing.Stop()
}

// runOperator has today's operator write a policy, which a released API must apply.
func (in *installation) runOperator() {
	in.t.Helper()
	ns := controlplane.New(in.t)
	ns.Operator()
	resource := ns.Store("sojourn", fmt.Sprintf("{redis: {url: %q}, keyPrefix: %s}", in.store.Redis.URL, in.store.Prefix))
	ns.Await(resource, "MatchesServices", "True", "InUse")
	ns.Policy("admin", "{storeRef: {name: sojourn}, idleTimeout: 15m}")
	harness.Await(in.t, "the operator's policy", func() bool { return in.apis[0].Get("/v1/policies/admin").Status == http.StatusOK })
	admin := in.apis[0].Login(harness.Object{"userId": "dismissed", "policy": "admin"})
	assert.Equal(in.t, 900, admin.Session.IdleTimeoutSeconds)
}

// runCommands runs today's doctor and revoke. A released API must see the revocation, and be able to read its event.
func (in *installation) runCommands() {
	in.t.Helper()
	doctor := in.store.Start("doctor", "--fix", "--redis-url", in.store.Redis.URL)
	require.Zero(in.t, doctor.Wait(), doctor.Output())

	dismissed := in.apis[0].Login(harness.Object{"userId": "dismissed"})
	require.Zero(in.t, in.store.Start("revoke", "--user", "dismissed").Wait())
	in.apis[0].Validate(dismissed.Token).WantProblem(http.StatusNotFound, "session_not_found")
	state, err := harness.Replay(in.apis[0].History("dismissed"))
	require.NoError(in.t, err)
	assert.Equal(in.t, "admin", state.Ended[dismissed.Session.ID].Data.Reason)
}

// replaceAPIs replaces one API while the other serves. That one must then exit by itself, and is replaced too.
func (in *installation) replaceAPIs() {
	in.t.Helper()
	in.apis[0].Replace(in.store.Binary)
	outgoing := in.apis[1]
	require.True(in.t, outgoing.Ended(), "a released API still runs when the first new one is ready")
	requireFormatRefusal(in.t, outgoing.Process)
	in.apis[1] = in.store.API("--listen", strings.TrimPrefix(outgoing.Base, "http://"))
}

// gap returns the time from the first request that got no verdict to the end of the last.
func (in *installation) gap() time.Duration {
	failed := slices.DeleteFunc(in.load.Records(), func(r checker.Record) bool { return !r.Output.Unknown() })
	if len(failed) == 0 {
		return 0
	}
	first := slices.MinFunc(failed, func(a, b checker.Record) int { return a.Call.Compare(b.Call) })
	last := slices.MaxFunc(failed, func(a, b checker.Record) int { return a.Return.Compare(b.Return) })
	return last.Return.Sub(first.Call)
}
