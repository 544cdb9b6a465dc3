package core

import (
	"bufio"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
)

const everyScope = "validate, write, read, inspect, revoke, lock, admin, events, import"

func realmEntry(name, realm string) string {
	return strings.Replace(keyEntry(name, everyScope), "realm: default", "realm: "+realm, 1)
}

// realmData is what the first realm holds when the second one calls.
type realmData struct {
	grant                        harness.Grant
	replaced, renewed, successor string
	visit                        view
	ackToken                     string
	sessions, events, locks      string // cursors
}

const (
	loginKey      = "an-idempotency-key-of-the-first-realm"
	importedToken = "another-systems-token"
	// A cancellation would refuse the other realm's own import of importedToken.
	secondImportedToken = "another-systems-second-token"
)

func fillRealm(t *testing.T, api harness.API) (d realmData) {
	t.Helper()
	app := shop(t, api)
	api.Subscribe("audit")
	api.Post("/v1/sessions/import", object{"token": importedToken, "userId": "alice"}).Want(201)
	api.Post("/v1/sessions/import", object{"token": secondImportedToken, "userId": "alice"}).Want(201)
	d.grant = harness.Decode[harness.Grant](api.Do(request{
		Method: "POST", Path: "/v1/sessions", Header: map[string]string{"Idempotency-Key": loginKey},
		Body: object{"userId": "alice", "attributes": object{"secret": refreshToken}, "upstream": object{"issuer": provider, "subject": "7", "sid": "1"}},
	}), 201)
	api.Put("/v1/users/bob/lock", object{"reason": "fraud"}).Want(200)
	api.Put("/v1/users/mallory/lock", object{}).Want(200)
	d.locks = api.Pages("/v1/locks?limit=1")[0].NextCursor
	d.replaced = app.visitor()
	d.renewed = app.login(d.replaced)
	d.successor = app.grant(app.read(d.renewed), intent("renew", object{"label": "first"}))
	d.visit, d.ackToken = app.read(d.successor), api.Pull("audit", 1, 0).AckToken
	d.sessions, d.events = api.Pages("/v1/users/alice/sessions?limit=1")[0].NextCursor, api.Pages("/v1/users/alice/events?limit=1")[0].NextCursor
	return d
}

// crossings tries each operation, by its id, from another realm. Each must find nothing of the first realm.
func crossings(t *testing.T, first, other harness.API, d realmData) map[string]func() {
	t.Helper()
	app, id := shop(t, other), d.grant.Session.ID
	app.shared = true
	tokens := []string{d.grant.Token, importedToken, d.replaced, d.renewed, d.successor}
	unknown := func(call func(token string) harness.Response) func() {
		return func() {
			for _, token := range tokens {
				assert.JSONEq(t, string(call(withWrongSecret(d.grant.Token)).Want(404).Body), string(call(token).Body))
			}
		}
	}
	sharedByRealms := func() { assert.Equal(t, first.Get("/v1/policies").Body, other.Get("/v1/policies").Want(200).Body) }
	return map[string]func(){
		"validateSession": unknown(other.Validate),
		"refreshSession":  unknown(other.Refresh),
		"patchSession":    unknown(func(token string) harness.Response { return other.Patch(token, object{"a": 1}) }),
		"rotateSession":   unknown(func(token string) harness.Response { return other.Rotate(token, 0) }),
		"logout": func() {
			for _, token := range tokens {
				other.Logout(token).Want(204)
			}
		},
		"createSession": func() {
			unknown(func(token string) harness.Response {
				return other.Create(object{"userId": "alice", "replaces": token, "requireReplaced": true})
			})()
			for _, token := range tokens {
				assert.Empty(t, other.Login(object{"userId": "alice", "replaces": token}).Session.Attributes)
			}
			repeat := other.Do(request{Method: "POST", Path: "/v1/sessions", Header: map[string]string{"Idempotency-Key": loginKey}, Body: alice})
			assert.NotEqual(t, id, harness.Decode[harness.Grant](repeat, 201).Session.ID)
			assert.Equal(t, 1, other.Delete("/v1/users/"+other.Login(bob).Session.UserID+"/sessions").Revoked(), "bob is locked only in the first realm")
			other.Delete("/v1/users/alice/sessions").Want(200)
		},
		"importSession": func() {
			other.Post("/v1/sessions/import", object{"token": importedToken, "userId": "carol"}).Want(201)
			other.Logout(importedToken).Want(204)
		},
		"cancelImport": func() {
			other.CancelImport(secondImportedToken).Want(204)
			first.Peek(secondImportedToken).Want(200)
		},
		"readBrowsers": func() {
			for _, token := range tokens {
				read := app.read(token)
				assert.Equal(t, view{State: "none", Visit: read.Visit}, read)
			}
		},
		"commitBrowsers": func() {
			for _, item := range []object{intent("save", object{"set": object{"a": 1}}), intent("renew", nil), intent("renew", bob), intent("logout", nil)} {
				assert.Equal(t, []string{"dropped", "ended", "keep"}, app.commit(d.visit, item).summary())
			}
			for _, madeUp := range []object{{"u": "shop\x1falice"}, {"f": []string{strings.Repeat("x", 66_000)}}, {"m": []string{"\x05"}}} {
				madeUp["s"], madeUp["c"] = "visitor", []string{app.visitor()}
				text, err := json.Marshal(madeUp)
				require.NoError(t, err)
				result := only[committed](app, commitPath, intent("renew", object{"policy": "default", "visit": base64.RawURLEncoding.EncodeToString(text)}))
				require.NotNil(t, result.Error)
				assert.Contains(t, result.Error.Detail, "visit did not come from")
			}
			assert.Empty(t, app.commit(d.visit, intent("login", alice)).Session.Attributes)
			assert.Empty(t, app.read(app.login(tokens[2:]...)).Session.Attributes)
			assert.Equal(t, "dropped", app.commit(app.read(tokens...), intent("logout", nil)).Outcome)
			other.Delete("/v1/users/alice/sessions").Want(200)
		},
		"watchBrowsers": func() {
			for _, token := range []string{d.grant.Token, d.renewed, d.successor} {
				assert.Equal(t, watched{}, watch(other, token[4:18], true))
			}
		},
		"listLabelled": func() {
			assert.Len(t, labelled(first, "first"), 1)
			assert.Empty(t, labelled(other, "first"))
		},
		"getLifetime": func() {
			assert.Equal(t, first.Get("/v1/browser/lifetime").Body, other.Get("/v1/browser/lifetime").Want(200).Body)
		},
		"getSession": func() { other.Get("/v1/sessions/"+id).WantProblem(404, "session_not_found") },
		"patchSessionById": func() {
			for _, body := range []object{{"attributes": object{"a": 1}}, {"idleTimeoutSeconds": 1}} {
				other.Do(request{Method: "PATCH", Path: "/v1/sessions/" + id, Body: body}).WantProblem(404, "session_not_found")
			}
		},
		"revokeSession":      func() { other.Delete("/v1/sessions/" + id).Want(204) },
		"revokeUserSession":  func() { other.Delete("/v1/users/alice/sessions/"+id).WantProblem(404, "session_not_found") },
		"revokeUserSessions": func() { assert.Zero(t, other.Delete("/v1/users/alice/sessions").Revoked()) },
		"revokeUpstreamSessions": func() {
			assert.Zero(t, other.Delete(upstreamPath("7", "")).Revoked()+other.Delete(upstreamPath("", "1")).Revoked())
		},
		"listSessions": func() {
			assert.Empty(t, other.Sessions("alice"))
			other.Get("/v1/users/alice/sessions?cursor=" + d.sessions).WantInvalid()
			other.Get(harness.UserPath("shop\x1falice") + "/sessions").WantInvalid()
		},
		"lockUser": func() {
			assert.Zero(t, other.Put("/v1/users/alice/lock", object{}).Revoked())
			first.Get("/v1/users/alice/lock").Want(404)
			other.Delete("/v1/users/alice/lock").Want(204)
		},
		"getLock":    func() { other.Get("/v1/users/bob/lock").WantProblem(404, "not_found") },
		"unlockUser": func() { other.Delete("/v1/users/bob/lock").Want(204) },
		"listLocks": func() {
			assert.Empty(t, other.Locks())
			other.Get("/v1/locks?cursor=" + d.locks).WantInvalid()
		},
		"eraseUser": func() {
			assert.Zero(t, other.Delete("/v1/users/alice").Revoked()+other.Delete("/v1/users/bob").Revoked())
			other.Delete(harness.UserPath("shop\x1falice")).WantInvalid()
		},
		"listUserEvents": func() {
			assert.NotContains(t, string(other.Get("/v1/users/alice/events").Want(200).Body), id)
			assert.NotContains(t, string(other.Get("/v1/users/alice/events?order=newest").Want(200).Body), id)
			other.Get("/v1/users/alice/events?cursor=" + d.events).WantInvalid()
		},
		"streamEvents": func() {
			for _, query := range []string{"", "?userId=dave"} {
				answer, err := other.Open(t.Context(), request{Method: "GET", Path: "/v1/events/stream" + query})
				require.NoError(t, err)
				lines := bufio.NewScanner(answer.Body)
				require.True(t, lines.Scan())
				for _, body := range []object{{}, {"userId": "dave"}} {
					first.Logout(first.Login(body).Token)
				}
				own := other.Login(object{"userId": "dave"}).Session
				for lines.Scan() && !strings.Contains(lines.Text(), `"realm"`) { // to the first event
				}
				assert.Contains(t, lines.Text(), `"realm":"`+own.Realm+`"`)
				require.NoError(t, answer.Body.Close())
			}
		},
		"getSubscription": func() {
			for _, name := range []string{"audit", "shop%2Faudit", "default%2Faudit"} {
				other.Get("/v1/subscriptions/"+name).WantProblem(404, "not_found")
			}
		},
		"listSubscriptions": func() { assert.JSONEq(t, `{"subscriptions": []}`, string(other.Get("/v1/subscriptions").Body)) },
		"deleteSubscription": func() {
			other.Delete("/v1/subscriptions/audit").Want(204)
			other.Delete("/v1/subscriptions/shop%2Faudit").Want(204)
		},
		"pullEvents": func() {
			other.Post("/v1/subscriptions/audit/pull", object{}).WantProblem(404, "not_found")
			other.Post("/v1/subscriptions/shop%2Faudit/pull", object{}).WantInvalid()
		},
		"ackEvents": func() { other.Ack("audit", d.ackToken).WantProblem(404, "not_found") },
		"putSubscription": func() {
			other.Put("/v1/subscriptions/audit", object{"from": "oldest", "types": []string{"session.created"}}).Want(200)
			other.Ack("audit", d.ackToken).WantInvalid()
			own := other.Login(object{}).Session
			events, _ := other.Drain("audit")
			require.NotEmpty(t, events)
			for _, event := range events {
				assert.Equal(t, own.Realm, event.Data.Realm)
			}
			other.Delete("/v1/subscriptions/audit").Want(204)
		},
		// Policies belong to the whole store, and say nothing of any realm.
		"listPolicies": sharedByRealms,
		"getPolicy": func() {
			assert.Equal(t, first.Get("/v1/policies/default").Body, other.Get("/v1/policies/default").Want(200).Body)
		},
		"putPolicy":    func() { other.Put("/v1/policies/staff", object{"maxSessionsPerUser": 1}).Want(200); sharedByRealms() },
		"deletePolicy": func() { other.Delete("/v1/policies/staff").Want(204); sharedByRealms() },
	}
}

func TestNoOperationCrossesARealm(t *testing.T) {
	t.Parallel()
	for _, realms := range [][2]string{{"shop", "default"}, {"default", "shop"}, {"shop", "shop2"}} {
		t.Run(realms[0]+" from "+realms[1], func(t *testing.T) {
			t.Parallel()
			store := standalone(t)
			store.Key, store.Partitions = "", 1 // so that only the realm keeps anything apart
			// The callers have one name, so that only the realm can hide a browser's session too.
			keys := strings.ReplaceAll(realmEntry("first", realms[0])+realmEntry("other", realms[1]), "name: other", "name: first")
			first := store.API("--api-keys-file", harness.File(t, keys))
			other := first
			first.Client, other.Client = first.WithKey(keyOf("first")), first.WithKey(keyOf("other"))
			d := fillRealm(t, first)
			snapshot := func() []any {
				return []any{first.Sessions("alice"), first.History("alice"), first.History("bob"), first.Get("/v1/users/bob/lock").Body, first.Locks(), first.Subscription("audit").Types}
			}
			before, tries := snapshot(), crossings(t, first, other, d)

			var operations []string
			for _, methods := range harness.Decode[struct {
				Paths map[string]map[string]struct{ OperationID string }
			}](other.Get("/openapi.json"), 200).Paths {
				for _, operation := range methods {
					operations = append(operations, operation.OperationID)
				}
			}
			require.ElementsMatch(t, operations, slices.Collect(maps.Keys(tries)), "each operation needs a try in crossings")
			for _, operation := range slices.Sorted(slices.Values(operations)) {
				tries[operation]()
				require.Equal(t, before, snapshot(), operation)
			}
			first.Ack("audit", d.ackToken).Want(204)
		})
	}
}

func TestForwardAuthServesOneRealm(t *testing.T) {
	t.Parallel()
	store := standalone(t)
	keys := harness.File(t, realmEntry("staff", "staff"))
	for realm, want := range map[string][]int{"default": {200, 401}, "staff": {401, 200}} {
		api, auth := gateway(t, store, "--api-keys-file", keys, "--forward-auth-realm", realm)
		for i, token := range []string{api.Login(alice).Token, api.WithKey(keyOf("staff")).Login(alice).Token} {
			auth.Do(withCookie("__Host-session=" + token)).Want(want[i])
		}
	}
	assert.Contains(t, store.Start("api", "--forward-auth-realm", "*").Refusal(), "--forward-auth-realm: a realm is")
}

func TestCallersThatCouldShareUsersMustNameTheirRealms(t *testing.T) {
	t.Parallel()
	unnamed := func(name, scopes string) string {
		return strings.Replace(keyEntry(name, scopes), "realm: default, ", "", 1)
	}
	store := standalone(t)
	assert.Contains(t, store.Start("api", "--api-keys-file", harness.File(t, unnamed("shop", "write"))).Refusal(), `"shop" and the holder of --api-key`)
	store.Key = ""
	for file, cause := range map[string]string{
		unnamed("shop", "write") + unnamed("admin", "write"):                                               `"shop" and "admin" can both log users in, so add a realm`,
		unnamed("shop", "write") + unnamed("mover", "import"):                                              "so add a realm",
		realmEntry("shop", "shop") + unnamed("admin", "write"):                                             "so add a realm",
		realmEntry("shop", `""`) + realmEntry("admin", "staff"):                                            "realm is empty",
		realmEntry("shop", "shop") + strings.Replace(unnamed("new", "read"), "name: new", "name: shop", 1): "has the realm shop and another has none",
		realmEntry("shop", `"my shop"`):                                                                    "a realm is 1 to 63", realmEntry("shop", `"*"`): "a realm is 1 to 63",
	} {
		assert.Contains(t, store.Start("api", "--api-keys-file", harness.File(t, file)).Refusal(), cause)
	}
	assert.Empty(t, store.Redis.Keys(t, store.Prefix+"*"))

	// One application with two keys, and a caller that only reads, need no realm.
	good := unnamed("shop", "write") + strings.Replace(unnamed("new", "write"), "name: new", "name: shop", 1) + unnamed("report", "read")
	path := harness.File(t, good)
	api := store.API("--api-keys-file", path)
	harness.Rewrite(t, path, good+unnamed("admin", "write"))
	api.AwaitMetric(1, "sojourn_api_key_reloads_total", `result="error"`)
	assert.Contains(t, api.Log(), "so add a realm")
	api.WithKey(keyOf("new")).Login(alice)
	api.WithKey(keyOf("admin")).Create(alice).Want(401)
}

func TestAStreamEndsWhenItsKeyMovesToAnotherRealm(t *testing.T) {
	t.Parallel()
	path := harness.File(t, realmEntry("shop", "default"))
	api := apiWithKeys(t, path)
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	defer cancel()
	answer, err := api.WithKey(keyOf("shop")).Open(ctx, request{Method: "GET", Path: "/v1/events/stream"})
	require.NoError(t, err)
	defer answer.Body.Close()
	require.Equal(t, 200, answer.StatusCode)
	harness.Rewrite(t, path, realmEntry("shop", "customers"))
	_, err = io.ReadAll(answer.Body)
	assert.NoError(t, err)
}

func TestARealmThatNobodyCanLogInToIsAWarning(t *testing.T) {
	t.Parallel()
	store := standalone(t)
	store.Key = ""
	keys := realmEntry("shop", "customers") + keyEntry("desk", "read, lock") + strings.Replace(keyEntry("report", "read"), "default", "customers", 1)
	api, _ := gateway(t, store, "--api-keys-file", harness.File(t, keys+keyEntry("operator", "admin")))
	assert.Equal(t, 2, strings.Count(api.Log(), "no caller can log users in"))
	assert.Contains(t, api.Log(), `"caller":"desk","realm":"default"`)
	assert.Contains(t, api.Log(), `"caller":"forward auth","realm":"default"`)
}

func TestAnIdleRealmCostsRedisNothing(t *testing.T) {
	t.Parallel()
	store, keys := standalone(t), strings.Builder{}
	for i := range 100 {
		keys.WriteString(realmEntry(user(i), fmt.Sprint("realm-", i)))
	}
	api := store.API("--api-keys-file", harness.File(t, keys.String()))
	store.Janitor()
	// The janitor finds a realm's expired sessions and visitors, and leaves nothing.
	for _, body := range []object{{"userId": "alice", "idleTimeoutSeconds": 1}, {"idleTimeoutSeconds": 1}} {
		api.WithKey(keyOf(user(7))).Login(body)
	}
	store.RequireClean()
	assert.NotRegexp(t, `realm-([^7]|7\d)`, contents(t, store))
	assert.Equal(t, []string{"session.created", "session.expired"}, types(api.WithKey(keyOf(user(7))).History("alice")))
}
