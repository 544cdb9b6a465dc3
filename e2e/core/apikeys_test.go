package core

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
)

func keyEntry(name, scopes string) string {
	return fmt.Sprintf("- {name: %s, realm: default, key: %s, scopes: [%s]}\n", name, keyOf(name), scopes)
}

func keyOf(name string) string { return "the-secret-key-that-is-named-" + name }

func apiWithKeys(t *testing.T, path string) harness.API {
	t.Helper()
	store := standalone(t)
	store.Key = ""
	return store.API("--api-keys-file", path)
}

func TestEachOperationNeedsItsScope(t *testing.T) {
	t.Parallel()
	scopes := []string{"validate", "write", "read", "inspect", "revoke", "lock", "admin", "events", "import"}
	var file strings.Builder
	for _, scope := range scopes {
		file.WriteString(keyEntry(scope, scope))
	}
	api := apiWithKeys(t, harness.File(t, file.String()))

	all := append(operations(api.WithKey(keyOf("write")).Login(alice)),
		operation{request{Method: "POST", Path: "/v1/subscriptions/audit/ack", Body: object{"ackToken": "x"}}, "events", 0},
		operation{request{Method: "POST", Path: "/v1/sessions/import", Body: object{"token": "another-systems-token"}}, "import", 201},
		operation{request{Method: "GET", Path: "/v1/events/stream"}, "events", 0})
	for _, op := range all {
		for _, key := range []string{"", "wrong", keyOf(op.scope) + "x"} {
			refused := api.WithKey(key).Do(op.request).WantProblem(401, "unauthorized")
			assert.Contains(t, refused.Header.Get("WWW-Authenticate"), "Bearer")
		}
		for _, scope := range scopes {
			if scope == "inspect" && (op.scope == "read" || op.Path == "/v1/users/alice/events") {
				api.WithKey(keyOf(scope)).Do(op.request).Want(op.status)
			} else if scope != op.scope {
				assert.Contains(t, api.WithKey(keyOf(scope)).Do(op.request).WantProblem(403, "forbidden").Detail, op.scope)
			}
		}
		if op.status != 0 {
			api.WithKey(keyOf(op.scope)).Do(op.request).Want(op.status)
		}
	}

	var actors []string
	for _, event := range api.WithKey(keyOf("events")).History("alice") {
		actors = append(actors, event.Data.Actor)
	}
	assert.Equal(t, []string{"write", "validate", "write", "write", "write", "write", "revoke", "lock", "lock"}, actors)
}

func TestTheKeysFileIsReloadedAndABadOneKeepsTheOldKeys(t *testing.T) {
	t.Parallel()
	path := harness.File(t, keyEntry("old", "admin"))
	api := apiWithKeys(t, path)
	status := func(name string) int { return api.WithKey(keyOf(name)).Get("/v1/policies").Status }
	require.Equal(t, 200, status("old"))

	harness.Rewrite(t, path, keyEntry("new", "admin, everything"))
	api.AwaitMetric(1, "sojourn_api_key_reloads_total", `result="error"`)
	assert.Equal(t, 200, status("old"))
	assert.Equal(t, 401, status("new"))

	harness.Rewrite(t, path, "\ufeff# saved on Windows\r\n"+strings.ReplaceAll(keyEntry("new", "admin"), "\n", "\r\n"))
	harness.Await(t, "the new key", func() bool { return status("new") == 200 })
	assert.Equal(t, 401, status("old"))
	assert.NotContains(t, api.Log(), keyOf(""))
}

func TestAnEmptiedKeysFileWithdrawsEveryKeyButAnUnfinishedOneDoesNot(t *testing.T) {
	t.Parallel()
	entry := keyEntry("shop", "admin")
	path := harness.File(t, entry)
	api := apiWithKeys(t, path)
	status := func() int { return api.WithKey(keyOf("shop")).Get("/v1/policies").Status }

	for i, unfinished := range []string{"", entry[:20], "# The keys\n", strings.Replace(entry, keyOf("shop"), `"${SHOP_KEY}"`, 1)} {
		harness.Rewrite(t, path, unfinished)
		api.AwaitMetric(float64(i+1), "sojourn_api_key_reloads_total", `result="error"`)
		assert.Equal(t, 200, status(), unfinished)
	}
	api.WithKey("${SHOP_KEY}").Get("/v1/policies").Want(401)

	harness.Rewrite(t, path, "[]\n")
	harness.Await(t, "the withdrawal", func() bool { return status() == 401 })
	api.Ops().Get("/readyz").Want(200)
	harness.Rewrite(t, path, entry)
	harness.Await(t, "the key's return", func() bool { return status() == 200 })
}

func TestAPlaceholderIsNoKey(t *testing.T) {
	t.Parallel()
	for _, key := range []string{"${SHOP_KEY}", "replace-this-with-32-random-bytes"} {
		file := harness.File(t, "- name: shop\n  key: "+key+"\n  scopes: [validate]\n")
		assert.Contains(t, standalone(t).Start("api", "--api-keys-file", file).Refusal(), "line 1: key is a placeholder")
		assert.Contains(t, standalone(t).Start("api", "--api-key", `"`+key+`"`).Refusal(), "--api-key: key is a placeholder")
	}
}

func TestTheSchemeOfAuthorizationIgnoresCase(t *testing.T) {
	t.Parallel()
	api := standalone(t).API()
	with := func(value string) harness.Response {
		return api.Do(request{Method: "GET", Path: "/v1/policies", Header: map[string]string{"Authorization": value}})
	}
	with("bearer " + harness.APIKey).Want(200)
	with("Basic "+harness.APIKey).WantProblem(401, "unauthorized")
	with("Bearer ").WantProblem(401, "unauthorized")
}

func TestTheSpecificationAndItsPageNeedNoKey(t *testing.T) {
	t.Parallel()
	anyone := standalone(t).API().WithKey("")
	committed, err := os.ReadFile("../../openapi.json")
	require.NoError(t, err)

	assert.JSONEq(t, string(committed), string(anyone.Get("/openapi.json").Want(200).Body))
	assert.Contains(t, anyone.Get("/docs").Want(200).Header.Get("Content-Type"), "text/html")
}
