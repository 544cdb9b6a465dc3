package charts_test

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
)

// Argo CD runs `helm template` with each group version and each kind that the cluster has before the
// sync. Those of the CRDs that the same application brings are not among them.
var asArgoCD = []string{"--kube-version=1.34", "--include-crds", "--api-versions=v1,v1/Pod,v1/Secret,apps/v1,apps/v1/Deployment"}

func TestBothChartsRenderInOneArgoCDApplication(t *testing.T) {
	t.Parallel()
	services := render(t, "shop", "sojourn", append([]string{everything}, asArgoCD...)...)
	for _, id := range []string{"SessionStore/shop-sojourn", "SessionPolicy/shop-sojourn-admin", "ServiceMonitor/shop-sojourn", "PrometheusRule/shop-sojourn"} {
		assert.Contains(t, services, id)
	}
	for _, values := range []string{"serviceMonitor.enabled=true", "serviceMonitor.enabled=true,crds.install=false"} {
		operator := render(t, "shop", "sojourn-operator", append([]string{"--set", values}, asArgoCD...)...)
		assert.Contains(t, operator, "ServiceMonitor/shop-sojourn-operator")
		for id := range operator {
			assert.NotContains(t, slices.Collect(maps.Keys(services)), id, "both charts have the application's name as their release")
		}
	}
}
