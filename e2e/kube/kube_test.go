//go:build kube

package kube_test

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
	"github.com/sojourn-sessions/sojourn/e2e/kubetool"
	"github.com/sojourn-sessions/sojourn/lua"
)

const (
	apiKey        = harness.APIKey
	redisPassword = "p@ss: $word/1"
)

// installation is the operator in one namespace, and the services in another.
type installation struct{ system, shop kubetool.Cluster }

func TestFromInstallToUninstall(t *testing.T) {
	cluster := claimCluster(t)
	in := installation{system: newNamespace(t, cluster, "system"), shop: newNamespace(t, cluster, "shop")}
	for _, step := range []struct {
		name string
		run  func(*testing.T)
	}{
		{"the released charts install", in.installRelease},
		{"a rolling upgrade gives no wrong verdict", in.upgradeUnderLoad},
		{"helm test and doctor pass", in.selfTest},
		{"forward auth names the user", in.forwardAuth},
		{"an applied policy is in force", in.applyPolicy},
		{"a host name is read as in the store's namespace", in.hostNames},
		{"a new Redis pod is reported as a wipe, and gets flags, scripts and policies", in.killRedis},
		{"the policy of a deleted namespace is taken over", in.takeOver},
		{"turning autoscaling on stops no pod", in.autoscale},
		{"a namespace's admin runs it with TLS and no key", in.withoutKeys},
		{"the gateway and the console sign users in through a provider with a private authority", in.signIn},
		{"uninstalling leaves only the CRDs", in.uninstall},
	} {
		if !t.Run(step.name, step.run) {
			return
		}
	}
}

// installWith returns helm's arguments.
func installWith(t *testing.T, chart, values string) []string {
	install := []string{"install", "sojourn", chart, "--wait", "--values", harness.File(t, values)}
	if *redisImage != "" {
		install = append(install, "--set", "bundledRedis.image="+*redisImage)
	}
	return install
}

func (in installation) installRelease(t *testing.T) {
	values := fmt.Sprintf(`
auth: {apiKey: %q}
redis: {password: %q}
bundledRedis: {enabled: true}
sessionStore: {enabled: true}
forwardAuth: {enabled: true}
networkPolicy: {enabled: true}
policies:
  Remember_Me: {idleTimeout: 720h, absoluteTimeout: 720h}
webhooks:
  audit: {url: "http://localhost:1", secret: whsec_c2VjcmV0LXNlY3JldC1zZWNyZXQtc2VjcmV0, types: [user.locked]}
`, apiKey, redisPassword)
	_, err := in.shop.Try("", "helm", installWith(t, chart("sojourn"), values)...)
	require.ErrorContains(t, err, "install the sojourn-operator chart first")

	in.system.Helm(t, "install", "sojourn-operator", releasedChart("sojourn-operator"), "--wait")
	in.shop.Helm(t, installWith(t, releasedChart("sojourn"), values)...)
}

func (in installation) selfTest(t *testing.T) {
	assert.Regexp(t, `Phase:\s+Succeeded`, in.shop.Helm(t, "test", "sojourn"))
	assert.Contains(t, in.shop.Kubectl(t, "exec", "deploy/sojourn-api", "--", "sojourn", "--version"), *version)
	t.Log(in.shop.Kubectl(t, "exec", "deploy/sojourn-api", "--", "sojourn", "doctor"))
	in.api(t).Import(harness.Object{"token": "a-token-of-another-system"}).Want(http.StatusCreated) // auth.apiKey has every scope
}

func (in installation) api(t *testing.T) harness.Client {
	t.Helper()
	return harness.NewClient(t, "http://"+forward(t, in.shop, "sojourn", "8080"), apiKey)
}

func (in installation) forwardAuth(t *testing.T) {
	token := in.api(t).Login(harness.Object{"userId": "alice"}).Token
	proxy := harness.NewClient(t, "http://"+forward(t, in.shop, "sojourn-forward-auth", "8081"), "")
	proxy.Get("/").Want(http.StatusUnauthorized)
	answer := proxy.Do(harness.Request{Method: http.MethodGet, Path: "/", Header: map[string]string{"Cookie": "__Host-session=" + token}})
	assert.Equal(t, "alice", answer.Want(http.StatusOK).Header.Get("X-Session-User"))
}

func awaitPolicy(t *testing.T, api harness.Client, name string) {
	t.Helper()
	harness.Await(t, "the policy "+name, func() bool { return api.Create(harness.Object{"policy": name}).Status == http.StatusCreated })
}

func (in installation) applyPolicy(t *testing.T) {
	in.shop.Apply(t, `
apiVersion: sojourn.dev/v1alpha1
kind: SessionPolicy
metadata: {name: admin}
spec: {storeRef: {name: sojourn}, idleTimeout: 15m, absoluteTimeout: 8h, maxSessionsPerUser: 1, onLimit: evictOldest}`)
	in.shop.Kubectl(t, "wait", "--for=condition=Ready", "sessionpolicy/admin")
	api := in.api(t)
	awaitPolicy(t, api, "Remember_Me")
	awaitPolicy(t, api, "admin")

	login := harness.Object{"userId": "root", "policy": "admin"}
	first, second := api.Login(login), api.Login(login)
	api.Validate(first.Token).WantProblem(http.StatusNotFound, "session_not_found")
	assert.Equal(t, 15*time.Minute, second.Session.ExpiresAt.Sub(second.Session.CreatedAt))
	api.Delete("/v1/policies/admin").WantProblem(http.StatusConflict, "managed_by_operator")
}

// The chart's own store shows that a bare name works from the operator's namespace.
func (in installation) hostNames(t *testing.T) {
	for name, host := range map[string]string{"elsewhere": "sojourn-redis." + in.shop.Namespace, "bare": "sojourn-redis"} {
		in.system.Apply(t, fmt.Sprintf("apiVersion: sojourn.dev/v1alpha1\nkind: SessionStore\nmetadata: {name: %s}\nspec: {redis: {url: %q}}",
			name, &url.URL{Scheme: "redis", User: url.UserPassword("", redisPassword), Host: host}))
	}
	in.system.Kubectl(t, "wait", "--for=condition=Ready", "sessionstore/elsewhere")
	in.system.Kubectl(t, "wait", "--for=condition=Ready=false", "sessionstore/bare")
	in.system.Kubectl(t, "delete", "sessionstores", "--all")
}

func (in installation) killRedis(t *testing.T) {
	in.shop.Kubectl(t, "wait", "--for=condition=MatchesServices", "--timeout=1m", "sessionstore/sojourn")
	in.shop.Kubectl(t, "delete", "pod", "--selector=app.kubernetes.io/component=redis")
	in.shop.Kubectl(t, "wait", "--for=condition=Ready", "--timeout=2m", "pod", "--selector=app.kubernetes.io/component=redis")
	started := time.Now()
	client := redis.NewClient(&redis.Options{Addr: forward(t, in.shop, "sojourn-redis", "6379"), Password: redisPassword})
	defer func() { _ = client.Close() }()

	harness.Eventually(t, func(c *assert.CollectT) {
		flags := client.ConfigGet(t.Context(), "notify-keyspace-events").Val()["notify-keyspace-events"]
		require.ElementsMatch(c, []rune("Exe"), []rune(flags))
		for _, script := range lua.All() {
			require.Equal(c, []bool{true}, client.ScriptExists(t.Context(), script.SHA).Val(), script.Name)
		}
	})
	t.Logf("flags and scripts were back %s after the pod was ready", time.Since(started).Round(100*time.Millisecond))

	api := in.api(t)
	harness.Await(t, "the policy to be stored again", func() bool { return api.Get("/v1/policies/admin").Status == http.StatusOK })
	in.shop.Kubectl(t, "wait", "--for=condition=Ready", "--timeout=1m", "sessionstores,sessionpolicies", "--all")
	in.shop.Kubectl(t, "wait", "--for=condition=DataIntact=false", "--timeout=1m", "sessionstore/sojourn")
	harness.Await(t, "the Event of the wipe", func() bool {
		return in.shop.Kubectl(t, "get", "events", "--field-selector=type=Warning,reason=Wiped", "-o", "name") != ""
	})
}

func (in installation) uninstall(t *testing.T) {
	in.shop.Kubectl(t, "delete", "sessionpolicy", "admin", "--timeout=1m")
	in.shop.Helm(t, "uninstall", "sojourn", "--wait")
	in.system.Helm(t, "uninstall", "sojourn-operator", "--wait")
	harness.Eventually(t, func(c *assert.CollectT) {
		for _, namespace := range []kubetool.Cluster{in.shop, in.system} {
			left, err := namespace.Try("", "kubectl", "get", "all,secrets,networkpolicies,poddisruptionbudgets,roles,sojourn", "-o", "name")
			require.NoError(c, err)
			require.Empty(c, left)
		}
	})
	assert.NotContains(t, in.system.Kubectl(t, "get", "clusterroles,clusterrolebindings", "-o", "name"), in.system.Namespace)
	assert.Len(t, strings.Fields(in.system.Kubectl(t, "api-resources", "--api-group=sojourn.dev", "-o", "name")), 2)
}
