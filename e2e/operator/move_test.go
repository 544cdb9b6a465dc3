package operator_test

import (
	"net"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/controlplane"
	"github.com/sojourn-sessions/sojourn/e2e/harness"
	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
)

// These are the steps of "Moving to another Redis" in docs/operations.md. A process stands for each pod.
func TestMovingToAnotherRedisLogsNobodyOut(t *testing.T) {
	t.Parallel()
	services, target := harness.NewStore(t, redistest.Start(t, redistest.Options{})), redistest.Start(t, redistest.Options{})
	from, to := services.Redis.Nodes()[0], target.Nodes()[0]
	run := func(node *redistest.Node, other *redistest.Node, command ...any) error {
		host, port, err := net.SplitHostPort(other.Addr)
		require.NoError(t, err)
		return node.Client.Do(t.Context(), append(command, host, port)...).Err()
	}
	oldPod := services.API()
	ns := controlplane.New(t)
	ns.Operator()
	store := ns.Store("main", specOf(services))
	ns.Await(store, "DataIntact", "True", "NoWipe")
	early, leaving := oldPod.Login(harness.Object{"userId": "ann"}), oldPod.Login(harness.Object{"userId": "bob"})

	require.NoError(t, run(to, from, "replicaof"))
	harness.Await(t, "the copy", func() bool { return to.Info(t, "master_link_status") == "up" })

	newPod := services.Start("api", "--redis-url", target.URL)
	patch(t, ns, store, `{"spec": {"redis": {"url": "`+target.URL+`"}}}`)
	ns.Await(store, "Ready", "False", "NotPrimary")
	newPod.Ops().Get("/readyz").Want(http.StatusServiceUnavailable)
	late := oldPod.Login(harness.Object{"userId": "cy"})
	oldPod.Logout(leaving.Token).Want(http.StatusNoContent)

	harness.Await(t, "the failover to begin", func() bool { return run(from, to, "failover", "to") == nil })
	newPod.AwaitReady()
	api := harness.NewClient(t, newPod.URL("api"), harness.APIKey)
	oldPod.Validate(early.Token).Want(http.StatusServiceUnavailable)

	from.Kill()
	api.Validate(early.Token).Want(http.StatusOK)
	api.Validate(late.Token).Want(http.StatusOK)
	api.Validate(leaving.Token).WantProblem(http.StatusNotFound, "session_not_found")
	ns.Await(store, "DataIntact", "True", "NoWipe")
	assert.Nil(t, store.Status.LastWipeTime)
}
