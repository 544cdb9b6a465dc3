package api

import (
	"encoding/json"
	"maps"
	"reflect"
	"strings"
	"testing"

	"github.com/danielgtaylor/huma/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// oddValues returns values of every type, and on both sides of every limit in the items' schemas.
func oddValues() []string {
	values := strings.Fields(`null true false 0 1 -1 60.0 6e1 1.5 4294967295 4294967296 9007199254740991 9007199254740992
		"a" "login" "final" "2026-01-02T03:04:05.6+01:00" "2026-13-01T00:00:00Z" ["a"] [1] {"ip":"a"} {"IP":"a"} {"ip":1} {"issuer":"a"}`)
	for _, n := range []int{16, 17, 21, 22, 255, 256, 1024, 1025} {
		text := `"` + strings.Repeat("é", n) + `"`
		values = append(values, text, `["a"`+strings.Repeat(`,"a"`, min(n, 99)-1)+`]`,
			`{"issuer":`+text+`}`, `{"issuer":"a","subject":`+text+`}`, `{"issuer":"a","sid":`+text+`}`)
	}
	return values
}

func requireCheckedAsItsSchemaSays[Item listItem](t *testing.T, valid map[string]json.RawMessage) {
	t.Helper()
	schemas := newRouter(&Server{}).api.OpenAPI().Components.Schemas
	schema := schemas.Schema(reflect.TypeFor[Item](), false, "")
	for name := range schema.Properties {
		for _, value := range oddValues() {
			if name == "sessionId" && value[0] == '"' { // its schema does not say what an id looks like
				continue
			}
			item := maps.Clone(valid)
			item[name] = json.RawMessage(value)
			text, err := json.Marshal(item)
			require.NoError(t, err)
			var generic any
			require.NoError(t, json.Unmarshal(text, &generic))
			var faults huma.ValidateResult
			huma.Validate(schemas, schema, &huma.PathBuffer{}, huma.ModeWriteToServer, generic, &faults)
			_, refusal := decodeItem[Item](text)
			assert.Equal(t, len(faults.Errors) == 0, refusal == nil, "%s: %.60s: %v", name, value, refusal)
		}
	}
}

func TestItemsAreCheckedAsTheirSchemasSay(t *testing.T) {
	t.Parallel()
	requireCheckedAsItsSchemaSays[readItemRequest](t, map[string]json.RawMessage{})
	requireCheckedAsItsSchemaSays[watchItemRequest](t, map[string]json.RawMessage{"sessionId": []byte(`"3kTq9ZbX0mWc7R"`)})
	requireCheckedAsItsSchemaSays[commitItemRequest](t, map[string]json.RawMessage{
		"intent": []byte(`"save"`), "nonce": []byte(`"a nonce of twenty-two characters"`),
	})
}
