//go:build kube

package kube_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
)

// longestGap is how long a client may get 503 or no answer during the upgrade.
const longestGap = 10 * time.Second

func (in installation) upgradeUnderLoad(t *testing.T) {
	in.shop.Apply(t, fmt.Sprintf(loadPod, apiKey))
	in.shop.Kubectl(t, "wait", "--for=condition=Ready", "--timeout=2m", "pod/load")
	in.awaitLoad(t)
	services := []string{"get", "pods", "--selector=app.kubernetes.io/component in (api,janitor)", "-o"}
	releasedPods := strings.Fields(in.shop.Kubectl(t, append(services, "name")...))
	require.Len(t, releasedPods, 3)

	in.system.Helm(t, "upgrade", "sojourn-operator", chart("sojourn-operator"), "--wait", "--reuse-values")
	before := in.awaitLoad(t)
	notes := in.shop.Helm(t, "upgrade", "sojourn", chart("sojourn"), "--wait", "--reset-then-reuse-values")
	assert.Contains(t, notes, "http://sojourn."+in.shop.Namespace+".svc:8080")
	in.shop.Kubectl(t, append([]string{"wait", "--for=delete", "--timeout=2m"}, releasedPods...)...)

	after := in.awaitLoad(t)
	t.Logf("%d verdicts, %d wrong; requests got 503 or no answer for %s", after.verdicts, after.wrong, after.gap-before.gap)
	assert.Zero(t, after.wrong, in.shop.Kubectl(t, "logs", "load"))
	assert.Zero(t, before.gap, "the released APIs go on serving beside the new operator")
	assert.LessOrEqual(t, after.gap, longestGap)

	apiPods := strings.Fields(in.shop.Kubectl(t, "get", "pods", "--selector=app.kubernetes.io/component=api", "-o", "name"))
	in.shop.Kubectl(t, "rollout", "restart", "deploy/sojourn-api")
	in.shop.Kubectl(t, append([]string{"wait", "--for=delete", "--timeout=2m"}, apiPods...)...)
	restarted := in.awaitLoad(t)
	assert.Zero(t, restarted.wrong)
	assert.Equal(t, after.gap, restarted.gap, "no request fails in a rollout that keeps the format")
	in.shop.Kubectl(t, "delete", "pod", "load", "--wait=false")

	assert.Equal(t, "0 0 0", in.shop.Kubectl(t, append(services, "jsonpath={..restartCount}")...))
	in.shop.Kubectl(t, "wait", "--for=jsonpath={.status.disruptionsAllowed}=1", "pdb/sojourn-api")
	in.shop.Kubectl(t, "wait", "--for=condition=Ready", "--timeout=1m", "sessionstores,sessionpolicies", "--all")
}

// loadFigures are the totals that the load prints.
type loadFigures struct {
	verdicts, wrong int
	gap             time.Duration
}

// awaitLoad waits until the load has got some more verdicts.
func (in installation) awaitLoad(t *testing.T) (figures loadFigures) {
	t.Helper()
	enough := 0
	harness.Await(t, "verdicts", func() bool {
		var milliseconds int
		line := in.shop.Kubectl(t, "logs", "load", "--tail=1")
		if _, err := fmt.Sscanf(line, "verdicts %d wrong %d gap %d ms", &figures.verdicts, &figures.wrong, &milliseconds); err != nil {
			return false
		}
		figures.gap = time.Duration(milliseconds) * time.Millisecond
		if enough == 0 {
			enough = figures.verdicts + 200
		}
		return figures.verdicts >= enough
	})
	return figures
}

// loadPod takes the API key.
const loadPod = `
apiVersion: v1
kind: Pod
metadata: {name: load}
spec:
  restartPolicy: Never
  securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
  containers:
    - name: load
      image: localhost/sojourn-load:e2e
      args: ["-url=http://sojourn:8080", "-api-key=%s"]
      securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}`
