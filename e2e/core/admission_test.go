package core

import (
	"context"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
)

// stoppable returns an API and its Redis, which the test may freeze to keep requests under way.
func stoppable(t *testing.T, flags ...string) (harness.API, *redistest.Node) {
	t.Helper()
	redis := redistest.Start(t, redistest.Options{})
	return harness.NewStore(t, redis).API(flags...), redis.Nodes()[0]
}

func TestEachClassOfRequestsHasCapacityOfItsOwn(t *testing.T) {
	t.Parallel()
	api, node := stoppable(t, "--max-in-flight=2")
	kept, ended := api.Login(alice).Token, api.Login(alice).Token

	node.Freeze()
	var admitted sync.WaitGroup
	admitted.Go(func() { api.Login(bob) })
	admitted.Go(func() { api.Patch(kept, object{"a": 1}).Want(200) })
	api.AwaitMetric(2, "sojourn_http_in_flight", `class="write"`)
	admitted.Go(func() { api.Get("/v1/users/alice/sessions").Want(200) })
	admitted.Go(func() { api.Get("/v1/users/alice/events").Want(200) })
	api.AwaitMetric(2, "sojourn_http_in_flight", `class="scan"`)
	for _, refused := range []harness.Response{api.Create(bob), api.Get("/v1/users/bob/sessions")} {
		assert.Contains(t, refused.WantProblem(503, "store_unavailable").Detail, "overloaded")
	}
	admitted.Go(func() { api.Validate(kept).Want(200) })
	admitted.Go(func() { api.Logout(ended).Want(204) })
	api.AwaitMetric(6, "sojourn_http_in_flight")
	node.Thaw()
	admitted.Wait()

	metrics := api.Metrics()
	assert.EqualValues(t, 2, metrics.Sum("sojourn_http_shed_total"))
	assert.EqualValues(t, 1, metrics.Sum("sojourn_http_shed_by_cause_total", `class="write"`, `cause="requests"`))
	assert.EqualValues(t, 1, metrics.Sum("sojourn_http_shed_by_cause_total", `class="scan"`, `cause="requests"`))
	api.Get("/v1/users/alice/sessions").Want(200)
}

func TestAnOrdinaryBurstIsNotRefused(t *testing.T) {
	t.Parallel()
	api := standalone(t).API()
	harness.Parallel(t, 100, 100, func(i int) {
		token := api.Login(object{"userId": user(i % 4), "attributes": object{"a": strings.Repeat("x", i%2*(16<<10))}}).Token
		api.Validate(token).Want(200)
		api.Get(harness.UserPath(user(i%4)) + "/sessions?limit=5").Want(200)
		api.Logout(token).Want(204)
	})
}

func TestAFloodOfOneUsersListsLeavesRoomForOthers(t *testing.T) {
	t.Parallel()
	api, node := stoppable(t)
	node.Freeze()
	defer node.Thaw()
	var flood sync.WaitGroup
	defer flood.Wait()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	for range 100 {
		flood.Go(func() { _, _ = api.Try(ctx, request{Method: "GET", Path: "/v1/users/alice/sessions"}) })
	}
	api.AwaitMetric(100-64, "sojourn_http_shed_by_cause_total", `class="scan"`)
	assert.LessOrEqual(t, api.Metrics().Sum("sojourn_http_in_flight", `class="scan"`), 64.0)

	// Most of alice's lists give up waiting. Two others ask, because one user's path may share her limit by its hash.
	var bystanders sync.WaitGroup
	statuses := make([]int, 2)
	for i := range statuses {
		bystanders.Go(func() { statuses[i] = api.Get(harness.UserPath(user(i)) + "/sessions").Status })
	}
	api.AwaitMetric(100-6, "sojourn_http_shed_by_cause_total", `class="scan"`)
	node.Thaw()
	bystanders.Wait()
	assert.Contains(t, statuses, 200, "the others did not wait behind alice")
}

func TestOnlyEndingsAndChangesOfSeveralStepsOutliveTheirCaller(t *testing.T) {
	t.Parallel()
	api, node := stoppable(t)
	patched, ended := api.Login(alice).Token, api.Login(alice).Token
	visitor := api.Login(object{"attributes": object{"cart": 1}}).Token

	node.Freeze()
	var requests sync.WaitGroup
	requests.Go(func() { api.Delete("/v1/users/nobody/lock").Want(204) }) // the others' writes queue behind it
	requests.Go(func() { api.Peek(patched).Want(200) })                   // and their reads behind this
	api.AwaitMetric(2, "sojourn_http_in_flight")
	ctx, leave := context.WithCancel(t.Context())
	for _, r := range []request{
		{Method: "PATCH", Path: "/v1/session", Token: patched, Body: object{"attributes": object{"a": 1}}},
		{Method: "POST", Path: "/v1/session/rotate", Token: patched, Body: object{"graceSeconds": 0}},
		{Method: "POST", Path: "/v1/sessions", Body: bob},
		{Method: "GET", Path: "/v1/users/alice/sessions"},
		{Method: "DELETE", Path: "/v1/session", Token: ended},
		{Method: "POST", Path: "/v1/sessions", Body: object{"userId": "carol", "replaces": visitor}},
	} {
		requests.Go(func() { _, _ = api.Try(ctx, r) })
	}
	api.AwaitMetric(8, "sojourn_http_in_flight")
	leave()
	api.AwaitMetric(4, "sojourn_http_abandoned_total")
	node.Thaw()
	requests.Wait()
	harness.Await(t, "the work to end", func() bool { return api.Metrics().Sum("sojourn_http_in_flight") == 0 })

	assert.EqualValues(t, 1, api.Peek(patched).Session().Version)
	assert.Empty(t, api.History("bob"))
	requireEnded(t, api, ended, visitor)
	if sessions := api.Sessions("carol"); assert.Len(t, sessions, 1) {
		assert.Contains(t, sessions[0].Attributes, "cart")
	}
	assert.Zero(t, api.Metrics().Sum("sojourn_http_shed_total"))
}

func TestALargeAnswerIsWhole(t *testing.T) {
	t.Parallel()
	api := standalone(t).API()
	token := api.Login(object{"attributes": object{"a": strings.Repeat("x", 60<<10)}}).Token
	assert.Contains(t, string(api.Validate(token).Want(200).Body), strings.Repeat("x", 60<<10)+`"}}`)
}

func TestABodyOfUndeclaredLengthIsReadAtEverySize(t *testing.T) {
	t.Parallel()
	api := standalone(t).API()
	for size, status := range map[int]int{18: 201, 8 << 10: 201, 8<<10 + 1: 201, 8<<10 + 2: 201, 128 << 10: 201, 128<<10 + 1: 413} {
		body := io.MultiReader(strings.NewReader(`{"userId":`+strings.Repeat(" ", size-18)), strings.NewReader(`"alice"}`))
		r, err := http.NewRequestWithContext(t.Context(), http.MethodPost, api.Base+"/v1/sessions", body)
		require.NoError(t, err)
		r.Header.Set("Authorization", "Bearer "+api.Key)
		answer, err := http.DefaultClient.Do(r)
		require.NoError(t, err)
		require.NoError(t, answer.Body.Close())
		assert.Equal(t, status, answer.StatusCode, size)
	}
	assert.Len(t, api.Sessions("alice"), 5)
	api.Subscribe("audit")
	api.Post("/v1/subscriptions/audit/pull", "{"+strings.Repeat(" ", 8<<10)+"}").WantProblem(413, "too_large")
}
