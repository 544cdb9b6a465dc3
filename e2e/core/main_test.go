// Package core tests the public contract and the guarantees against the real binary, on
// standalone Redis and on a Cluster. -short lowers the counts of the large tests.
package core

import (
	"strconv"
	"strings"
	"testing"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
	"github.com/sojourn-sessions/sojourn/internal/testing/redistest"
)

func TestMain(m *testing.M) { harness.Main(m) }

type (
	object     = harness.Object
	request    = harness.Request
	attributes = harness.Attributes
)

var alice, bob = object{"userId": "alice"}, object{"userId": "bob"}

// standalone returns an empty store, for a test in which the topology plays no part.
func standalone(t *testing.T) *harness.Store {
	t.Helper()
	return harness.NewStore(t, redistest.Shared(t, redistest.Standalone))
}

// scaled returns n, or a tenth of it under -short.
func scaled(n int) int {
	if testing.Short() {
		return n / 10
	}
	return n
}

func user(i int) string { return "user-" + strconv.Itoa(i) }

func ids(sessions []harness.Session) []string {
	list := []string{}
	for _, session := range sessions {
		list = append(list, session.ID)
	}
	return list
}

func types(events []harness.Event) []string {
	var list []string
	for _, event := range events {
		list = append(list, event.Type)
	}
	return list
}

// requireEnded requires that no token validates.
func requireEnded(t *testing.T, api harness.API, tokens ...string) {
	t.Helper()
	for _, token := range tokens {
		api.Validate(token).WantProblem(404, "session_not_found")
	}
}

// secretLength is how many of a token's last characters are its secret.
const secretLength = 22

// withWrongSecret returns a well-formed token of the same session.
func withWrongSecret(token string) string {
	return token[:len(token)-secretLength] + strings.Repeat("A", secretLength)
}

// operation is a request, the scope it needs and the status of its success.
type operation struct {
	request
	scope  string
	status int
}

// operations lists the operations, in an order in which all succeed for a session of alice.
func operations(grant harness.Grant) []operation {
	token, id, patch := grant.Token, grant.Session.ID, object{"attributes": object{"a": 1}}
	return []operation{
		{request{Method: "POST", Path: "/v1/sessions", Body: bob}, "write", 201},
		{request{Method: "GET", Path: "/v1/session", Token: token}, "validate", 200},
		{request{Method: "POST", Path: "/v1/session/refresh", Token: token}, "validate", 200},
		{request{Method: "PATCH", Path: "/v1/session", Token: token, Body: patch}, "write", 200},
		{request{Method: "POST", Path: "/v1/session/rotate", Token: token, Body: object{}}, "write", 200},
		{request{Method: "POST", Path: readPath, Body: listOf(object{"cookies": []string{token}})}, "validate", 200},
		{request{Method: "POST", Path: commitPath, Body: listOf(intent("save", object{"cookies": []string{token}, "set": object{"a": 1}, "eventAttributes": "all"}))}, "write", 200},
		{request{Method: "POST", Path: watchPath, Body: listOf(object{"sessionId": id})}, "write", 200},
		{request{Method: "GET", Path: "/v1/browser/labelled?label=a"}, "read", 200},
		{request{Method: "GET", Path: "/v1/browser/lifetime"}, "validate", 200},
		{request{Method: "DELETE", Path: "/v1/upstream/sessions?issuer=a&sid=b"}, "revoke", 200},
		{request{Method: "GET", Path: "/v1/sessions/" + id}, "read", 200},
		{request{Method: "PATCH", Path: "/v1/sessions/" + id, Body: patch}, "write", 200},
		{request{Method: "GET", Path: "/v1/users/alice/sessions"}, "read", 200},
		{request{Method: "DELETE", Path: "/v1/users/alice/sessions/" + id}, "revoke", 204},
		{request{Method: "DELETE", Path: "/v1/session", Token: token}, "write", 204},
		{request{Method: "DELETE", Path: "/v1/sessions/" + id}, "revoke", 204},
		{request{Method: "DELETE", Path: "/v1/users/bob/sessions"}, "revoke", 200},
		{request{Method: "PUT", Path: "/v1/users/alice/lock", Body: object{}}, "lock", 200},
		{request{Method: "GET", Path: "/v1/users/alice/lock"}, "read", 200},
		{request{Method: "GET", Path: "/v1/locks"}, "read", 200},
		{request{Method: "DELETE", Path: "/v1/users/bob"}, "admin", 200},
		{request{Method: "DELETE", Path: "/v1/users/alice/lock"}, "lock", 204},
		{request{Method: "PUT", Path: "/v1/policies/staff", Body: object{}}, "admin", 200},
		{request{Method: "GET", Path: "/v1/policies/staff"}, "admin", 200},
		{request{Method: "GET", Path: "/v1/policies"}, "admin", 200},
		{request{Method: "DELETE", Path: "/v1/policies/staff"}, "admin", 204},
		{request{Method: "GET", Path: "/v1/users/alice/events"}, "events", 200},
		{request{Method: "PUT", Path: "/v1/subscriptions/audit", Body: object{}}, "events", 200},
		{request{Method: "GET", Path: "/v1/subscriptions/audit"}, "events", 200},
		{request{Method: "GET", Path: "/v1/subscriptions"}, "events", 200},
		{request{Method: "POST", Path: "/v1/subscriptions/audit/pull", Body: object{"waitSeconds": 0}}, "events", 200},
		{request{Method: "DELETE", Path: "/v1/subscriptions/audit"}, "events", 204},
	}
}
