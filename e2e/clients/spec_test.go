package clients

import (
	"encoding/json"
	"maps"
	"net/http"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/client"
)

// spec is as much of openapi.json as the Go client is held to.
type spec struct {
	Paths      map[string]map[string]operation
	Components struct{ Schemas map[string]schema }
}

type operation struct {
	Parameters  []struct{ In, Name string }
	RequestBody body
	Responses   map[string]body
}

type body struct {
	Content map[string]struct{ Schema schema }
}

type schema struct {
	Ref        string `json:"$ref"`
	Properties map[string]schema
	Items      *schema
	ReadOnly   bool
}

func readSpec(t *testing.T) spec {
	t.Helper()
	var s spec
	require.NoError(t, json.Unmarshal(ok(os.ReadFile(specPath)).must(t), &s))
	return s
}

// properties looks through references and arrays.
func (s spec) properties(of schema) map[string]schema {
	switch {
	case of.Items != nil:
		return s.properties(*of.Items)
	case of.Ref != "":
		return s.properties(s.Components.Schemas[strings.TrimPrefix(of.Ref, "#/components/schemas/")])
	}
	return of.Properties
}

// fields lists a schema's properties, with those of nested objects as "client.ip".
func (s spec) fields(of schema) []string {
	var names []string
	for name, property := range s.properties(of) {
		names = append(names, name)
		for _, inner := range s.fields(property) {
			names = append(names, name+"."+inner)
		}
	}
	return names
}

// jsonFields is fields for a Go type.
func jsonFields(of reflect.Type) []string {
	if of.Kind() == reflect.Slice || of.Kind() == reflect.Pointer {
		return jsonFields(of.Elem())
	}
	if of.Kind() != reflect.Struct {
		return nil
	}
	var names []string
	for _, field := range reflect.VisibleFields(of) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" {
			names = append(names, name)
			for _, inner := range jsonFields(field.Type) {
				names = append(names, name+"."+inner)
			}
		}
	}
	return names
}

// inputs lists every operation, and each parameter and body field that it takes. Of a list, these are the fields of an item.
func (s spec) inputs() []string {
	var all []string
	for path, operations := range s.Paths {
		for method, op := range operations {
			route := strings.ToUpper(method) + " " + path
			all = append(all, route)
			for _, parameter := range op.Parameters {
				if parameter.In != "path" {
					all = append(all, route+" "+parameter.In+" "+parameter.Name)
				}
			}
			fields := s.properties(op.RequestBody.Content["application/json"].Schema)
			if list, isList := fields["items"]; isList {
				fields = s.properties(list)
			}
			for name, field := range fields {
				if !field.ReadOnly {
					all = append(all, route+" body "+name)
				}
			}
		}
	}
	return all
}

// recorder is a transport that remembers what it carried.
type recorder struct{ requests []*http.Request }

func (r *recorder) RoundTrip(request *http.Request) (*http.Response, error) {
	r.requests = append(r.requests, request)
	return http.DefaultTransport.RoundTrip(request)
}

// inputs lists what was sent, in the form of spec.inputs.
func (r *recorder) inputs(s spec) []string {
	routes := http.NewServeMux()
	for path := range s.Paths {
		routes.Handle(path, http.NotFoundHandler())
	}
	sent := map[string]bool{}
	for _, request := range r.requests {
		_, path := routes.Handler(request)
		route := request.Method + " " + path
		sent[route] = true
		for name := range request.URL.Query() {
			sent[route+" query "+name] = true
		}
		for name := range request.Header {
			if name != "Authorization" && name != "Content-Type" {
				sent[route+" header "+name] = true
			}
		}
		var fields map[string]any
		body, _ := request.GetBody()
		_ = json.NewDecoder(body).Decode(&fields) // a request without a body has no fields
		if list, isList := fields["items"].([]any); isList {
			fields = list[0].(map[string]any)
		}
		for name := range fields {
			sent[route+" body "+name] = true
		}
	}
	return slices.Collect(maps.Keys(sent))
}

func TestTypesHaveTheFieldsOfTheSpec(t *testing.T) {
	t.Parallel()
	s := readSpec(t)
	for _, answer := range []struct {
		method, path, status string
		value                any
	}{
		{"post", "/v1/sessions", "201", client.Grant{}},
		{"get", "/v1/session", "200", client.Session{}},
		{"get", "/v1/users/{userId}/lock", "200", client.Lock{}},
		{"get", "/v1/users/{userId}/events", "200", client.History{}},
		{"get", "/v1/policies/{name}", "200", client.Policy{}},
		{"get", "/v1/subscriptions/{name}", "200", client.Subscription{}},
		{"post", "/v1/subscriptions/{name}/pull", "200", client.Batch{}},
	} {
		schema := s.Paths[answer.path][answer.method].Responses[answer.status].Content["application/json"].Schema
		assert.ElementsMatch(t, s.fields(schema), jsonFields(reflect.TypeOf(answer.value)), "%T", answer.value)
	}
	for path, value := range map[string]any{"/v1/browser/read": client.BrowserView{}, "/v1/browser/commit": client.BrowserResult{}} {
		result := s.properties(s.Paths[path]["post"].Responses["200"].Content["application/json"].Schema)["results"]
		isError := func(name string) bool { return strings.HasPrefix(name, "error") } // the call returns an item's error
		assert.ElementsMatch(t, slices.DeleteFunc(s.fields(result), isError), jsonFields(reflect.TypeOf(value)), "%T", value)
	}
}
