package charts_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTheAPIKeyIsAVariable(t *testing.T) {
	t.Parallel()
	resources := render(t, "sojourn", "sojourn", "--set", least)
	for _, prefix := range []string{"Deployment/sojourn-api", "Pod/"} {
		pod := podOf(t, resources, prefix)
		assert.Equal(t, "sojourn/api-key", envOf(pod)["SOJOURN_API_KEY"])
		assert.Empty(t, filesOf(pod))
	}
	assert.Equal(t, "key", secretValue(t, resources, "api-key"))
}

func TestCallersAloneNeedNoKeyEvenForTheTest(t *testing.T) {
	t.Parallel()
	resources := render(t, "sojourn", "sojourn", "--set", "redis.url=redis://redis", "--set-json", `auth.callers=[
		{"name": "shop", "realm": "default", "subject": "web", "scopes": ["write"]},
		{"name": "ci", "realm": "staff", "issuer": "https://ci.example.com", "audience": "a", "subject": "main", "scopes": ["import"]}]`)
	assert.YAMLEq(t, `
- {name: shop, realm: default, issuer: "https://kubernetes.default.svc.cluster.local", audience: sojourn, subject: web, scopes: [write]}
- {name: ci, realm: staff, issuer: "https://ci.example.com", audience: a, subject: main, scopes: [import]}
- name: helm-test
  realm: helm-test
  issuer: https://kubernetes.default.svc.cluster.local
  audience: sojourn
  subject: system:serviceaccount:default:sojourn-test
  scopes: [validate, write]`, secretValue(t, resources, "callers.yaml"))
	api, test := podOf(t, resources, "Deployment/sojourn-api"), podOf(t, resources, "Pod/")
	assert.Equal(t, map[string]string{"api-keys.yaml": "sojourn/callers.yaml"}, filesOf(api))
	assert.True(t, *api.Spec.AutomountServiceAccountToken)
	assert.False(t, *podOf(t, resources, "Deployment/sojourn-janitor").Spec.AutomountServiceAccountToken)
	assert.Contains(t, resources, "ServiceAccount/"+test.Spec.ServiceAccountName)
	assert.Equal(t, map[string]string{"token": "sojourn"}, filesOf(test))
}

func TestOnlyTheAPIGetsTheServersPrivateKey(t *testing.T) {
	t.Parallel()
	resources := render(t, "sojourn", "sojourn", everything)
	assert.Subset(t, filesOf(podOf(t, resources, "Deployment/sojourn-api")),
		map[string]string{"tls.crt": "sojourn-tls/tls.crt", "tls.key": "sojourn-tls/tls.key", "client-ca.crt": "clients/ca.crt"})
	assert.Equal(t, map[string]string{"tls.crt": "tester/tls.crt", "tls.key": "tester/tls.key", "ca.crt": "sojourn-tls/ca.crt"},
		filesOf(podOf(t, resources, "Pod/")))
	assert.NotContains(t, resources["Deployment/sojourn-janitor"], "sojourn-tls")
	for _, service := range []string{"Service/sojourn", "Service/sojourn-forward-auth"} {
		assert.Contains(t, resources[service], "appProtocol: https")
	}
}
