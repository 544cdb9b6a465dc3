package charts_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestByDefaultEndingsWaitAndEvictionIsRefused(t *testing.T) {
	t.Parallel()
	for _, values := range []string{least, "auth.apiKey=key,bundledRedis.enabled=true"} {
		resources := render(t, "sojourn", "sojourn", "--set", values)
		for _, id := range []string{"Deployment/sojourn-api", "CronJob/"} {
			assert.Equal(t, "auto", envOf(podOf(t, resources, id))["SOJOURN_WAIT_REPLICAS"], id)
		}
		for id, text := range resources {
			assert.NotRegexp(t, "ALLOW_EVICTION|MAX_CONNECTIONS", text, id)
		}
	}
}

func TestEvictionConnectionsAndReplicasCanBeSet(t *testing.T) {
	t.Parallel()
	// As in a values file, --set-json makes a float of a number, which a template would print as 1e+06.
	resources := render(t, "sojourn", "sojourn", "--set", least+",allowEviction=true", "--set-json", "api.maxConnections=1000000,api.waitReplicas=2")
	assert.Subset(t, envOf(podOf(t, resources, "Deployment/sojourn-api")),
		map[string]string{"SOJOURN_ALLOW_EVICTION": "true", "SOJOURN_MAX_CONNECTIONS": "1000000", "SOJOURN_WAIT_REPLICAS": "2"})
	assert.Equal(t, "true", envOf(podOf(t, resources, "Deployment/sojourn-janitor"))["SOJOURN_ALLOW_EVICTION"])
}
