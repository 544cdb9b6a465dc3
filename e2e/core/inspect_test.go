package core

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
)

// TestEachOperationNeedsItsScope shows that inspect opens no other operation.
func TestTheScopeInspectShowsNamesButNoValues(t *testing.T) {
	t.Parallel()
	keys := keyEntry("desk", "inspect") + keyEntry("reader", "inspect, read") + keyEntry("auditor", "inspect, events")
	api := standalone(t).API("--api-keys-file", harness.File(t, keys))
	const value = "a-value-of-an-attribute"
	app := shop(t, api)
	labelled := app.grant(view{}, intent("login", object{"userId": "alice", "label": "first", "set": object{"shop:a": value}, "eventAttributes": "all"}))
	api.Logout(api.Login(object{"userId": "alice", "attributes": object{"final": value}, "eventAttributes": "final"}).Token).Want(204)
	grant := api.Login(object{"userId": "alice", "attributes": object{`"é"`: value, "gone": 1}, "client": object{"ip": "203.0.113.7"}})
	want := api.Patch(grant.Token, object{"nested": object{value: []string{value}}, "gone": nil}).Session()

	for path, fullScope := range map[string]string{
		"/v1/sessions/" + grant.Session.ID: "reader", "/v1/users/alice/sessions": "reader", "/v1/browser/labelled?label=first": "reader",
		"/v1/users/alice/events": "auditor", "/v1/users/alice/events?order=newest": "auditor",
	} {
		for _, name := range []string{"desk", "reader", "auditor"} {
			body := string(api.WithKey(keyOf(name)).Get(path).Want(200).Body)
			assert.Equal(t, name == fullScope, strings.Contains(body, value), "%s reads %s", name, path)
		}
	}

	desk := api.WithKey(keyOf("desk"))
	want.Attributes, want.WithheldAttributes = attributes{}, []string{`"é"`, "nested"}
	assert.Equal(t, want, desk.Get("/v1/sessions/"+grant.Session.ID).Session())
	assert.Equal(t, want, desk.Sessions("alice")[0])
	history := desk.History("alice")
	require.Len(t, history, 5)
	for i, names := range [][]string{{"shop:a"}, {"final"}, {"final"}, {`"é"`, "gone"}, {"nested"}} {
		assert.Equal(t, names, history[i].Data.WithheldAttributes, "event %d", i)
	}
	assert.Equal(t, attributes{"gone": "null"}, history[4].Data.Attributes)
	assert.Equal(t, attributes{"shop:a": `"` + value + `"`}, app.read(labelled).Session.Attributes)
}
