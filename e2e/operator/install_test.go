package operator_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sojourn-sessions/sojourn/e2e/controlplane"
	"github.com/sojourn-sessions/sojourn/e2e/harness"
	"github.com/sojourn-sessions/sojourn/e2e/kubetool"
	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
)

func TestOneReplicaLeadsAndServesOnlyTheListedNamespaces(t *testing.T) {
	t.Parallel()
	home, served, other := controlplane.New(t), controlplane.New(t), controlplane.New(t)
	home.Helm(t, "install", controlplane.Release, kubetool.Chart("sojourn-operator"), "--set", "crds.install=false,namespaces={"+served.Namespace+"}")
	account := client.ObjectKey{Namespace: home.Namespace, Name: controlplane.Release}
	flags := []string{"--lease", account.String(), "--namespaces", served.Namespace}
	redis := redistest.Start(t, redistest.Options{})
	createSecret(t, served, "redis", map[string]string{"url": redis.URL})
	served.Store("main", "redis: {urlFrom: {name: redis, key: url}}")
	policy := served.Policy("admin", "storeRef: {name: main}")
	ignored := other.Store("main", specFor(redis))

	leader := home.OperatorAs(account, flags...)
	served.Await(policy, "Ready", "True", "Stored")
	awaitEvent(t, served, "Normal Stored")
	standby := home.OperatorAs(account, flags...)
	standby.AwaitReady()
	awaitChecks(leader, "sessionstore")
	reconciles, _ := standby.Metrics().Find("controller_runtime_reconcile_total") // absent until its controllers start
	assert.Zero(t, reconciles)

	leader.Stop()
	require.NoError(t, redis.Nodes()[0].Client.ScriptFlush(t.Context()).Err())
	standby.AwaitMetric(1, "sojourn_operator_repairs_total", `kind="scripts"`)
	assert.EqualValues(t, -1, other.Read(t, ignored).ObservedGeneration)
	assert.NotContains(t, leader.Log()+standby.Log(), "forbidden")

	for _, request := range []string{"get secrets -n " + other.Namespace, "get secrets -n " + home.Namespace, "list secrets", "update sessionstores"} {
		answer, _ := served.Try("", "kubectl", strings.Fields("auth can-i --as system:serviceaccount:"+home.Namespace+":"+account.Name+" "+request)...)
		assert.Equal(t, "no\n", answer, request)
	}

	overreaching := home.OperatorAs(account)
	harness.Await(t, "the refusal to be logged", func() bool { return strings.Contains(overreaching.Log(), "forbidden") })
	overreaching.Ops().Get("/readyz").Want(http.StatusServiceUnavailable)
}

func TestBadFlagsStopTheOperatorWithTheirCause(t *testing.T) {
	t.Parallel()
	ns := controlplane.New(t)
	for flag, cause := range map[string]string{
		"--interval=0s":    "must be longer than zero",
		"--lease=name":     "--lease must be NAMESPACE/NAME",
		"--log-level=loud": "--log-level must be",
		"start":            `unexpected argument "start"`,
	} {
		operator := ns.OperatorAs(controlplane.Account, flag, "--namespaces", ns.Namespace)
		assert.Equal(t, 1, operator.Wait())
		assert.Contains(t, operator.Log(), cause)
	}
}

// The namespace warns of any pod template that is not restricted, and Apply fails on a warning.
func TestTheAPIServerTakesBothChartsWithEveryFeatureOn(t *testing.T) {
	t.Parallel()
	ns := controlplane.New(t)
	ns.Kubectl(t, "create", "serviceaccount", "default")
	ns.Apply(t, ns.Helm(t, "template", "sojourn", kubetool.Chart("sojourn"), "--values", "../charts/testdata/everything.yaml",
		"--set", "serviceMonitor.enabled=false,prometheusRule.enabled=false"))
	ns.Apply(t, ns.Helm(t, "template", "x", kubetool.Chart("sojourn-operator"), "--set", "crds.install=false,networkPolicy.enabled=true"))
	assert.ElementsMatch(t, []string{"admin", "Remember_Me", "default"},
		strings.Fields(ns.Kubectl(t, "get", "sessionpolicies", "-o", "jsonpath={.items[*].spec.policyName}")))

	_, err := ns.Try("", "helm", "install", "sojourn", kubetool.Chart("sojourn"), "--values", "../charts/testdata/everything.yaml")
	require.ErrorContains(t, err, "need the Prometheus Operator")
	_, err = ns.Try("", "helm", "install", "y", kubetool.Chart("sojourn-operator"), "--namespace", "not-yet-created", "--create-namespace",
		"--set", "crds.install=false,serviceMonitor.enabled=true")
	assert.ErrorContains(t, err, "needs the Prometheus Operator")
}
