package charts_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTheLoginURLAndTheRealmReachTheAPI(t *testing.T) {
	t.Parallel()
	resources := render(t, "sojourn", "sojourn", "--set", least+",forwardAuth.enabled=true,forwardAuth.loginURL=/login,forwardAuth.realm=staff")
	assert.Subset(t, envOf(podOf(t, resources, "Deployment/sojourn-api")),
		map[string]string{"SOJOURN_FORWARD_AUTH_LOGIN_URL": "/login", "SOJOURN_FORWARD_AUTH_REALM": "staff"})
}
