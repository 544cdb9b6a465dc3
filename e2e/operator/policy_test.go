package operator_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/controlplane"
	"github.com/sojourn-sessions/sojourn/e2e/harness"
	"github.com/sojourn-sessions/sojourn/internal/redis/redisconn"
	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store/catalog"
	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
)

// openMeta returns the meta under the default key prefix.
func openMeta(t *testing.T, redis *redistest.Server) *catalog.Meta {
	t.Helper()
	conn, err := redisconn.New(redisconn.Options{URL: redis.URL})
	require.NoError(t, err)
	require.NoError(t, conn.Connect(t.Context()))
	t.Cleanup(func() { assert.NoError(t, conn.Close()) })
	meta, err := catalog.NewMeta(conn, "sojourn")
	require.NoError(t, err)
	return meta
}

// storedPolicies returns a function that reads the policies under the default key prefix, by name.
func storedPolicies(t *testing.T, redis *redistest.Server) func() map[string]session.Policy {
	t.Helper()
	meta := openMeta(t, redis)
	return func() map[string]session.Policy {
		list, err := meta.Policies(t.Context())
		require.NoError(t, err)
		policies := map[string]session.Policy{}
		for _, policy := range list {
			policies[policy.Name] = policy
		}
		return policies
	}
}

func TestKubectlShowsAnIdleTimeoutBeyondTheAbsoluteOne(t *testing.T) {
	t.Parallel()
	redis := redistest.Start(t, redistest.Options{})
	ns := controlplane.New(t)
	ns.Operator()
	ns.Store("main", specFor(redis))

	policy := ns.Policy("long", "{storeRef: {name: main}, idleTimeout: 336h}")
	ns.Await(policy, "TimeoutsConsistent", "False", "IdleExceedsAbsolute")
	ns.Await(policy, "Ready", "True", "Stored")
	awaitEvent(t, ns, "Warning IdleExceedsAbsolute")
	assert.Contains(t, ns.Kubectl(t, "get", "sessionpolicies"), "longer than the absolute timeout (43200 s)")
	assert.Equal(t, 1209600, storedPolicies(t, redis)()["long"].IdleTimeoutSeconds)

	patch(t, ns, policy, `{"spec": {"absoluteTimeout": "336h"}}`)
	harness.Eventually(t, func(c *assert.CollectT) { require.Len(c, ns.Read(c, policy).Conditions, 1) })
	assert.NotContains(t, ns.Kubectl(t, "get", "sessionpolicies"), "longer")

	patch(t, ns, policy, `{"spec": {"idleTimeout": "30m", "absoluteTimeout": "29m59s"}}`)
	awaitMessage(t, ns, policy, "(1800 s) is longer than the absolute timeout (1799 s)")
}

func TestAPolicyIsInForceAndReadOnlyUntilItIsDeleted(t *testing.T) {
	t.Parallel()
	services := harness.NewStore(t, redistest.Start(t, redistest.Options{Topology: redistest.Cluster}))
	api := services.API()
	api.Put("/v1/policies/admin", harness.Object{"maxSessionsPerUser": 7}).Want(http.StatusOK)
	ns := controlplane.New(t)
	ns.Operator()
	awaitShown := func(status int, text string) {
		t.Helper()
		harness.Eventually(t, func(c *assert.CollectT) {
			answer := api.Get("/v1/policies/admin")
			require.Equal(c, status, answer.Status)
			require.Contains(c, string(answer.Body), text)
		})
	}

	policy := ns.Policy("admin", "{storeRef: {name: main}, idleTimeout: 15m, absoluteTimeout: 8h, maxSessionsPerUser: 1, onLimit: reject}")
	ns.Await(policy, "Reconciling", "True", "StoreNotFound")
	ns.Store("main", specFor(services.Redis)+"keyPrefix: "+services.Prefix)
	ns.Await(policy, "Ready", "True", "Stored")
	awaitShown(http.StatusOK, ns.Namespace+"/admin")
	assert.Regexp(t, `admin +True +main +15m +8h +1 `, ns.Kubectl(t, "get", "sessionpolicies"))

	harness.Await(t, "the API to apply the policy", func() bool {
		created := api.Login(harness.Object{"policy": "admin"}).Session
		return created.ExpiresAt.Sub(created.CreatedAt) == 15*time.Minute && created.AbsoluteExpiresAt.Sub(created.CreatedAt) == 8*time.Hour
	})
	login := harness.Object{"userId": "alice", "policy": "admin"}
	api.Login(login)
	api.Create(login).WantProblem(http.StatusConflict, "session_limit")
	api.Put("/v1/policies/admin", harness.Object{}).WantProblem(http.StatusConflict, "managed_by_operator")
	api.Delete("/v1/policies/admin").WantProblem(http.StatusConflict, "managed_by_operator")

	patch(t, ns, policy, `{"spec": {"idleTimeout": "1m30s"}}`)
	awaitShown(http.StatusOK, `"idleTimeoutSeconds":90`)
	patch(t, ns, policy, `{"spec": {"longestTimeout": "720h"}}`)
	awaitShown(http.StatusOK, `"longestTimeoutSeconds":2592000`)
	assert.NotContains(t, events(t, ns), "Normal Restored", "a change of the spec is no drift")

	require.NoError(t, ns.Client.Delete(t.Context(), policy))
	awaitGone(t, ns, policy)
	awaitShown(http.StatusNotFound, "not_found")
}

func TestAPolicyIsRestoredAfterAWipeUnlessSuspended(t *testing.T) {
	t.Parallel()
	redis := redistest.Start(t, redistest.Options{})
	stored := storedPolicies(t, redis)
	ns := controlplane.New(t)
	operator := ns.Operator()
	ns.Store("main", specFor(redis))
	plain := ns.Policy("plain", "storeRef: {name: main}")
	paused := ns.Policy("paused", "{storeRef: {name: main}, policyName: Remember_Me, revokeOnTokenReuse: true, logActivity: true}")
	ns.Await(plain, "Ready", "True", "Stored")
	ns.Await(paused, "Ready", "True", "Stored")

	want := session.DefaultPolicy("plain")
	want.ManagedBy = ns.Namespace + "/plain"
	assert.Equal(t, want, stored()["plain"], "the schema's defaults are the API's")
	assert.True(t, stored()["Remember_Me"].RevokeOnTokenReuse && stored()["Remember_Me"].LogActivity)

	patch(t, ns, paused, `{"spec": {"suspend": true}}`)
	ns.Await(paused, "Suspended", "True", "Suspended")
	require.NoError(t, redis.Client.FlushAll(t.Context()).Err())
	harness.Await(t, "the policy to return", func() bool { return stored()["plain"] == want })
	awaitEvent(t, ns, "Normal Restored")
	awaitChecks(operator, "sessionpolicy")
	assert.NotContains(t, stored(), "Remember_Me")
	assert.EqualValues(t, 1, operator.Metrics().Sum("sojourn_operator_repairs_total", `kind="policy"`))
}

func TestTheFirstOfTwoClaimsKeepsThePolicy(t *testing.T) {
	t.Parallel()
	redis := redistest.Start(t, redistest.Options{})
	stored := storedPolicies(t, redis)
	ours, theirs := controlplane.New(t), controlplane.New(t)
	operator := ours.Operator("--namespaces", theirs.Namespace)
	ours.Store("main", specFor(redis))
	theirs.Store("same-redis", specFor(redis))
	first := ours.Policy("admin", "{storeRef: {name: main}, maxSessionsPerUser: 1}")
	ours.Await(first, "Ready", "True", "Stored")

	second := theirs.Policy("admin", "{storeRef: {name: same-redis}, maxSessionsPerUser: 2}")
	third := ours.Policy("other", "{storeRef: {name: main}, policyName: admin}")
	assert.Contains(t, theirs.Await(second, "Stalled", "True", "Conflict"), ours.Namespace+"/admin")
	ours.Await(third, "Ready", "False", "Conflict")
	require.NoError(t, ours.Client.Delete(t.Context(), third))
	awaitGone(t, ours, third)
	assert.Equal(t, 1, stored()["admin"].MaxSessionsPerUser)

	// Suspending the first lets the second see the wipe before it.
	patch(t, ours, first, `{"spec": {"suspend": true}}`)
	ours.Await(first, "Suspended", "True", "Suspended")
	require.NoError(t, redis.Client.FlushAll(t.Context()).Err())
	awaitChecks(operator, "sessionpolicy")
	assert.NotContains(t, stored(), "admin")

	require.NoError(t, ours.Client.Delete(t.Context(), first))
	theirs.Await(second, "Ready", "True", "Stored")
	assert.Equal(t, 2, stored()["admin"].MaxSessionsPerUser)
	assert.Empty(t, second.Status.HeldBy)
}

func TestAPolicyLeavesTheStoreThoughItsStoreAndSecretWentFirst(t *testing.T) {
	t.Parallel()
	redis := redistest.Start(t, redistest.Options{})
	stored := storedPolicies(t, redis)
	ns := controlplane.New(t)
	operator := ns.Operator()
	secret := createSecret(t, ns, "redis", map[string]string{"url": redis.URL})
	resource := ns.Store("main", "redis: {urlFrom: {name: redis, key: url}}")
	policy := ns.Policy("default", "{storeRef: {name: main}, idleTimeout: 5m}")
	ns.Await(policy, "Ready", "True", "Stored")
	assert.Equal(t, 300, stored()["default"].IdleTimeoutSeconds)

	require.NoError(t, ns.Client.Delete(t.Context(), secret))
	ns.Await(policy, "Ready", "False", "StoreNotReady")
	require.NoError(t, ns.Client.Delete(t.Context(), resource))
	ns.Await(policy, "Ready", "False", "StoreNotFound")
	awaitChecks(operator, "sessionstore")
	require.NoError(t, ns.Client.Delete(t.Context(), policy))
	awaitGone(t, ns, policy)
	assert.Equal(t, session.BuiltInPolicy(), stored()["default"])
}

func TestDeletionWaitsForRedisButNotForEver(t *testing.T) {
	t.Parallel()
	redis := redistest.Start(t, redistest.Options{})
	stored := storedPolicies(t, redis)
	ns := controlplane.New(t)
	patient := ns.Operator()
	ns.Store("main", specFor(redis))
	early, late := ns.Policy("early", "storeRef: {name: main}"), ns.Policy("late", "storeRef: {name: main}")
	ns.Await(early, "Ready", "True", "Stored")
	ns.Await(late, "Ready", "True", "Stored")

	redis.Nodes()[0].Freeze()
	require.NoError(t, ns.Client.Delete(t.Context(), early))
	ns.Await(early, "Reconciling", "True", "Deleting")
	redis.Nodes()[0].Thaw()
	awaitGone(t, ns, early)
	assert.NotContains(t, stored(), "early")

	patient.Stop()
	redis.Nodes()[0].Kill()
	ns.Operator("--deletion-timeout", "2s")
	require.NoError(t, ns.Client.Delete(t.Context(), late))
	awaitGone(t, ns, late)
	awaitEvent(t, ns, "Warning LeftInStore")
}

func TestDeletionDoesNotWaitOnceTheStoreIsGoneToo(t *testing.T) {
	t.Parallel()
	redis := redistest.Start(t, redistest.Options{})
	ns := controlplane.New(t)
	ns.Operator("--deletion-timeout", "1h")
	resource, policy := ns.Store("main", specFor(redis)), ns.Policy("admin", "storeRef: {name: main}")
	ns.Await(policy, "Ready", "True", "Stored")

	redis.Nodes()[0].Kill()
	require.NoError(t, ns.Client.Delete(t.Context(), policy))
	ns.Await(policy, "Ready", "False", "Deleting")
	require.NoError(t, ns.Client.Delete(t.Context(), resource))
	awaitGone(t, ns, policy)
}
