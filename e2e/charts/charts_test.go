// Package charts_test checks what the charts render. The operator's tests give the result to an
// API server, and the Kubernetes tests run it.
package charts_test

import (
	"encoding/base64"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/sojourn-sessions/sojourn/e2e/kubetool"
)

const (
	everything = "--values=testdata/everything.yaml"
	least      = "auth.apiKey=key,redis.url=redis://redis"
)

var offline kubetool.Cluster

// render returns each resource as YAML, by its kind and name.
func render(t *testing.T, release, chart string, flags ...string) map[string]string {
	t.Helper()
	output := offline.Helm(t, append([]string{"template", release, kubetool.Chart(chart)}, flags...)...)
	resources := map[string]string{}
	for decoder := yaml.NewDecoder(strings.NewReader(output)); ; {
		var resource map[string]any
		err := decoder.Decode(&resource)
		if errors.Is(err, io.EOF) {
			return resources
		}
		require.NoError(t, err)
		text, err := yaml.Marshal(resource)
		require.NoError(t, err)
		id := field[string](t, string(text), "kind") + "/" + field[string](t, string(text), "metadata", "name")
		resources[id] += string(text)
	}
}

func field[T any](t *testing.T, text string, path ...string) (value T) {
	t.Helper()
	for _, name := range path {
		var fields map[string]yaml.Node
		require.NoError(t, yaml.Unmarshal([]byte(text), &fields))
		require.Contains(t, fields, name)
		inner, err := yaml.Marshal(new(fields[name]))
		require.NoError(t, err)
		text = string(inner)
	}
	require.NoError(t, yaml.Unmarshal([]byte(text), &value))
	return value
}

func secretValue(t *testing.T, resources map[string]string, key string) string {
	t.Helper()
	value, err := base64.StdEncoding.DecodeString(field[string](t, resources["Secret/sojourn"], "data", key))
	require.NoError(t, err)
	return string(value)
}

func TestTwoRendersAreIdenticalAndLintPasses(t *testing.T) {
	t.Parallel()
	for chart, values := range map[string]string{"sojourn": everything, "sojourn-operator": "--set=serviceMonitor.enabled=true"} {
		assert.Equal(t, render(t, "x", chart, values), render(t, "x", chart, values))
		assert.Contains(t, offline.Helm(t, "lint", "--strict", kubetool.Chart(chart), values), "0 chart(s) failed")
	}
}

func TestTheLeastValuesNeedNoOperator(t *testing.T) {
	t.Parallel()
	resources := render(t, "sojourn", "sojourn", "--set", least)
	assert.Contains(t, resources["Service/sojourn"], "port: 8080")
	assert.Contains(t, resources["Deployment/sojourn-api"], "replicas: 2")
	for id, text := range resources {
		assert.NotContains(t, text, "sojourn.dev", id)
		assert.NotContains(t, text, "FORWARD_AUTH", id)
		assert.NotContains(t, text, "gateway", id)
		assert.NotContains(t, text, "console", id)
	}
}

func TestCredentialsStayInTheSecretAsTheyWereGiven(t *testing.T) {
	t.Parallel()
	resources := render(t, "sojourn", "sojourn", everything)
	assert.Equal(t, "a key: with #yaml in it", secretValue(t, resources, "api-key"))
	assert.Equal(t, "0123", secretValue(t, resources, "redis-password"))
	assert.YAMLEq(t, `
- {name: audit, url: "https://audit.example.com/hook?a=1&b=2", secretFile: /etc/sojourn/webhook-audit, types: [session.revoked, user.erased]}
- {name: crm, url: "https://crm.example.com/hook", secretFile: /etc/sojourn/webhook-crm, realm: customers}`, secretValue(t, resources, "webhooks.yaml"))

	for id, text := range resources {
		assert.NotRegexp(t, `a key: with|"0123"|whsec_|audit\.example`, text, id)
	}
	assert.NotContains(t, resources["Deployment/sojourn-api"], "webhook")
	assert.NotContains(t, resources["Deployment/sojourn-janitor"], "api-keys")
	assert.Contains(t, resources["Deployment/sojourn-janitor"], "name: crm-hook")
}

func TestExistingSecretsReplaceTheChartsOwn(t *testing.T) {
	t.Parallel()
	resources := render(t, "sojourn", "sojourn", "--set", "auth.existingSecret=keys,sessionStore.enabled=true,"+
		"redis.existingSecret=theirs,redis.passwordKey=pw,redis.caKey=ca.crt,redis.sentinelMaster=main")
	assert.NotContains(t, resources, "Secret/sojourn")
	assert.Equal(t, map[string]any{
		"urlFrom":        map[string]any{"name": "theirs", "key": "url"},
		"passwordFrom":   map[string]any{"name": "theirs", "key": "pw"},
		"caFrom":         map[string]any{"name": "theirs", "key": "ca.crt"},
		"sentinelMaster": "main",
	}, field[map[string]any](t, resources["SessionStore/sojourn"], "spec", "redis"))
	for _, text := range []string{"name: keys", "key: pw", "key: ca.crt", "SOJOURN_REDIS_PASSWORD_FILE", "SOJOURN_REDIS_CA_FILE", "SOJOURN_REDIS_SENTINEL_MASTER"} {
		assert.Contains(t, resources["Deployment/sojourn-api"], text)
	}
}

func TestTLSAndSentinelValuesReachTheServicesAndTheOperator(t *testing.T) {
	t.Parallel()
	resources := render(t, "sojourn", "sojourn", "--set", "auth.apiKey=key,sessionStore.enabled=true,redis.url=valkeys://redis,"+
		"redis.existingSecret=theirs,redis.certKey=tls.crt,redis.keyKey=tls.key,redis.serverName=cache,"+
		"redis.sentinelMaster=main,redis.sentinelPassword=hunter2")
	assert.Equal(t, "hunter2", secretValue(t, resources, "redis-sentinelPassword"))
	assert.Equal(t, map[string]any{
		"urlFrom":              map[string]any{"name": "sojourn", "key": "redis-url"},
		"certFrom":             map[string]any{"name": "theirs", "key": "tls.crt"},
		"keyFrom":              map[string]any{"name": "theirs", "key": "tls.key"},
		"sentinelPasswordFrom": map[string]any{"name": "sojourn", "key": "redis-sentinelPassword"},
		"serverName":           "cache",
		"sentinelMaster":       "main",
	}, field[map[string]any](t, resources["SessionStore/sojourn"], "spec", "redis"))
	for _, pods := range []string{resources["Deployment/sojourn-api"], resources["Deployment/sojourn-janitor"]} {
		assert.Regexp(t, `SOJOURN_REDIS_SERVER_NAME\s+value: cache\n`, pods)
		for variable, file := range map[string]string{"CERT": "redis-cert", "KEY": "redis-key", "SENTINEL_PASSWORD": "redis-sentinelPassword"} {
			assert.Regexp(t, "SOJOURN_REDIS_"+variable+`_FILE\s+value: /etc/sojourn/`+file+`\n`, pods)
			assert.Contains(t, pods, "path: "+file+"\n")
		}
	}
}

func TestOptionalResources(t *testing.T) {
	t.Parallel()
	resources := render(t, "sojourn", "sojourn", everything, "--set-json", "networkPolicy.metricsFrom=[]")
	for _, id := range []string{
		"HorizontalPodAutoscaler/sojourn-api", "PodDisruptionBudget/sojourn-api", "Service/sojourn-forward-auth", "Deployment/sojourn-redis",
		"ServiceMonitor/sojourn", "PrometheusRule/sojourn", "ConfigMap/sojourn-dashboard-service", "ConfigMap/sojourn-dashboard-housekeeping",
	} {
		assert.Contains(t, resources, id)
	}
	assert.NotContains(t, resources["Deployment/sojourn-api"], "replicas:", "the autoscaler owns the count")
	assert.Equal(t, "Off", field[string](t, resources["SessionStore/sojourn"], "spec", "notifications"))
	rules := field[[]struct{ From []any }](t, resources["NetworkPolicy/sojourn"], "spec", "ingress")
	assert.Len(t, rules, 5, "the API, forward auth, the gateway, the console and Redis")
	for _, rule := range rules {
		assert.NotEmpty(t, rule.From, "a rule without peers admits everyone")
	}
}

func TestTheLongestReleaseNameGivesValidServiceNames(t *testing.T) {
	t.Parallel()
	for id := range render(t, "a."+strings.Repeat("b", 51), "sojourn", everything) {
		if name, ok := strings.CutPrefix(id, "Service/"); ok {
			assert.Regexp(t, `^[a-z][-a-z0-9]{1,62}$`, name)
		}
	}
}

func TestListedNamespacesNeedNoClusterRole(t *testing.T) {
	t.Parallel()
	resources := render(t, "sojourn-operator", "sojourn-operator", "--set", "namespaces={shop}")
	assert.Contains(t, resources["Role/default:sojourn-operator"], "namespace: shop")
	assert.Contains(t, resources["Deployment/sojourn-operator"], "--namespaces=shop")
	for id := range resources {
		assert.NotContains(t, id, "ClusterRole")
	}
}

func TestBadValuesFailWithTheirCause(t *testing.T) {
	t.Parallel()
	for values, cause := range map[string]string{
		"redis.url=redis://redis":                                      "Set auth.apiKey, or auth.existingSecret",
		"auth.apiKey=key":                                              "Set redis.url or redis.existingSecret",
		"auth.apiKey=key,redis.url=redis:6379":                         "redis.url must begin with redis://",
		"auth.apiKey=key,bundledRedis.enabled=true,api.waitReplicas=1": "which has no replica",

		least + ",auth.existingSecret=keys":                                       "Set only one of auth.apiKey and auth.existingSecret",
		least + ",bundledRedis.enabled=true":                                      "brings its own Redis",
		least + ",redis.existingSecret=redis":                                     "redis.existingSecret would not be read",
		least + ",redis.passwordKey=pw":                                           "redis.existingSecret, which is not set",
		least + ",redis.existingSecret=r,redis.passwordKey=k,redis.password=p":    "Set only one of redis.password and redis.passwordKey",
		least + ",redis.cert=pem":                                                 "needs both redis.cert",
		least + ",redis.existingSecret=r,redis.cert=c,redis.key=k,redis.keyKey=k": "Set only one of redis.key and redis.keyKey",
		least + ",redis.sentinelPassword=p":                                       "needs redis.sentinelMaster",
		least + ",policies.admin.idleTimeout=5m":                                  "set sessionStore.enabled=true",
		least + ",webhooks.a.url=https://example.com":                             "Set exactly one of webhooks.a.secret and webhooks.a.existingSecret",
		least + ",api.autoscaling.enabled=true,api.autoscaling.minReplicas=11":    "must not exceed",
		least + ",api.autoscaling.enabled=true,api.resources=null":                "needs api.resources.requests.cpu",
		least + ",logBurst=32MiB":                                                 "remove them from your values",
		least + ",api.takeover=false":                                             "remove them from your values",
		least + ",api.replica=3":                                                  "'replica' not allowed",
		least + ",redisUrl=redis://redis":                                         "'redisUrl' not allowed",
		least + ",tls.clientCASecret=ca":                                          "needs tls.existingSecret",
		least + ",serviceAccount.annotations.a=b":                                 "need serviceAccount.create",
		least + ",tracing.endpoint=collector:4318":                                "/tracing/endpoint",

		least + ",auth.callers[0].name=a,auth.callers[0].scopes={write}":                           "missing property 'subject'",
		least + ",auth.callers[0].name=a,auth.callers[0].subject=b,auth.callers[0].scopes={wrote}": "/auth/callers/0/scopes/0",

		least + ",auth.callers[0].name=a,auth.callers[0].subject=b,auth.callers[0].scopes={read},auth.callers[0].realm=": "/auth/callers/0/realm",

		least + ",forwardAuth.realm=a:b":                                 "/forwardAuth/realm",
		least + ",webhooks.a.url=https://example.com,webhooks.a.realm=*": "/webhooks/a/realm",

		least + ",api.waitReplicas=all": "/api/waitReplicas",
		least + ",linger=1d":            "/linger",
		least + ",partitions=16385":     "/partitions",
	} {
		_, err := offline.Try("", "helm", "template", "sojourn", kubetool.Chart("sojourn"), "--set", values)
		assert.ErrorContains(t, err, cause, values)
	}
	_, err := offline.Try("", "helm", "template", "x", kubetool.Chart("sojourn-operator"), "--set", "namespace=shop")
	assert.ErrorContains(t, err, "'namespace' not allowed")
}
