package api

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/sojourn-sessions/sojourn/internal/auth"
	"github.com/sojourn-sessions/sojourn/internal/session"
)

func init() {
	huma.NewError = humaProblem
	huma.ValidateStrictCasing = true // without it, huma checks "a" in {"a": "ok", "A": "bad"} but delivers "A"
	huma.DefaultArrayNullable = false
}

const description = `Create, validate and revoke login sessions.

The caller is a trusted back end with an API key or a JWT. Its key decides its realm, and nothing crosses a realm.
A user's token travels in the Session-Token header, never in a URL.
A 503 is no verdict: do not log the user out, and expect that a write may or may not have happened.
Tolerate new fields, event types and reasons.

` + "With `sojourn dev`, the API key is `dev`."

// router registers huma operations, each behind an endpoint.
type router struct {
	*Server
	api    huma.API
	latest *route // of the operation that huma has just registered
}

func newRouter(s *Server) *router {
	schemas := huma.NewMapRegistry("#/components/schemas/", huma.DefaultSchemaNamer)
	schemas.RegisterTypeAlias(reflect.TypeFor[session.Time](), reflect.TypeFor[time.Time]())
	schemas.RegisterTypeAlias(reflect.TypeFor[session.Attributes](), reflect.TypeFor[map[string]any]())

	r := &router{Server: s}
	r.api = huma.NewAPI(huma.Config{
		OpenAPI: &huma.OpenAPI{
			Info: &huma.Info{
				Title: "Sojourn", Version: "1", Description: description,
				License: &huma.License{Name: "Apache-2.0", Identifier: "Apache-2.0"},
			},
			Components: &huma.Components{
				Schemas:         schemas,
				Examples:        map[string]*huma.Example{},
				SecuritySchemes: map[string]*huma.SecurityScheme{"apiKey": {Type: "http", Scheme: "bearer", Description: "An API key, or a JWT of an issuer that the keys file lists."}},
			},
			Security: []map[string][]string{{"apiKey": {}}},
			Tags: []*huma.Tag{
				{Name: "sessions", Description: "One session, by its token or its id."},
				{Name: "browser", Description: "The two operations on which every adapter is built."},
				{Name: "users", Description: "All of a user's sessions."},
				{Name: "policies", Description: "Timeouts and limits."},
				{Name: "events", Description: "What happened to sessions and users."},
			},
		},
		Formats: map[string]huma.Format{"application/json": {Marshal: marshal, Unmarshal: unmarshal}, "json": {Marshal: marshal}},
	}, r)
	return r
}

// Handle makes a router a huma.Adapter. huma.Register calls it once for each operation.
func (r *router) Handle(op *huma.Operation, handler func(huma.Context)) {
	r.latest = &route{Server: r.Server, op: op, handler: handler}
}

// operation describes one route.
type operation struct {
	id, route, tag, scope string
	summary, about        string
	example               string           // an example of the body, as JSON
	status                int              // the status of a success, if not huma's 200 or 204
	codes                 map[int][]string // error codes by status, beyond those that every operation has
	class                 class            // whose concurrency limit applies
	// oneStep says that a write changes Redis in one step, and so may be dropped if its caller leaves.
	oneStep bool
	// inspects says that the scope inspect will do too. The handler must then withhold attributes' values.
	inspects bool
}

func (o *operation) scopes() []string {
	if o.inspects {
		return []string{o.scope, auth.Inspect}
	}
	return []string{o.scope}
}

// register adds an operation to the mux and to the spec.
func register[I, O any](r *router, o operation, handler func(context.Context, *I) (*O, error)) *route {
	route := document(r, o, func(ctx context.Context, input *I) (*O, error) {
		output, err := handler(ctx, input)
		if err != nil {
			return nil, r.problemOf(o.id, err)
		}
		return output, nil
	})
	r.mount(o, route, route.answer)
	return route
}

// document adds an operation to the spec, and returns huma's way of serving it.
func document[I, O any](r *router, o operation, handler func(context.Context, *I) (*O, error)) *route {
	method, path, _ := strings.Cut(o.route, " ")
	huma.Register(r.api, huma.Operation{
		OperationID: o.id, Method: method, Path: path, Tags: []string{o.tag}, DefaultStatus: o.status,
		Summary: o.summary, Description: o.about + "\n\nNeeds the scope `" + strings.Join(o.scopes(), "` or `") + "`.",
		Responses:       r.problems(o.codes),
		BodyReadTimeout: -1, // readBody has already read the body, under its own deadline
	}, handler)
	route := r.latest
	route.waits = o.class == wait
	route.hasSteps = o.class == write && method != http.MethodGet && !o.oneStep
	for _, parameter := range route.op.Parameters { // Swagger UI fills a field from its parameter's example, not from its schema's
		if parameter.In == "path" && len(parameter.Schema.Examples) > 0 {
			parameter.Example = parameter.Schema.Examples[0]
		}
	}
	if body := route.op.RequestBody; body != nil {
		body.Content["application/json"].Example = json.RawMessage(o.example)
	}
	return route
}

// mount adds an operation to the mux.
func (r *router) mount(o operation, route *route, answer answerFunc) *endpoint {
	if o.class == "" {
		panic(o.id + " names no class")
	}
	e := r.newEndpoint(o.id, o.class, answer)
	e.scopes = o.scopes()
	e.read = route.read
	r.mux.Handle(o.route, e)
	return e
}

// problems documents the codes that every operation can answer with, and those given.
func (r *router) problems(own map[int][]string) map[string]*huma.Response {
	codes := map[int][]string{
		400: {"invalid_request"}, 401: {"unauthorized"}, 403: {"forbidden"}, 404: {"not_found"},
		413: {"too_large"}, 422: {"invalid_request"}, 503: {"store_unavailable"},
	}
	for status, more := range own {
		codes[status] = append(more, codes[status]...)
	}
	schema := r.api.OpenAPI().Components.Schemas.Schema(reflect.TypeFor[Problem](), true, "")
	responses := map[string]*huma.Response{}
	for status, names := range codes {
		// Without examples of its own, a response would show that of the Problem schema in Swagger UI, whatever its status.
		examples := map[string]*huma.Example{}
		for _, code := range names {
			name := strconv.Itoa(status) + "_" + code
			examples[code] = &huma.Example{Ref: "#/components/examples/" + name}
			r.api.OpenAPI().Components.Examples[name] = &huma.Example{Value: problem(status, code, cmp.Or(exampleDetails[code], http.StatusText(status)))}
		}
		responses[strconv.Itoa(status)] = &huma.Response{
			Description: "`" + strings.Join(names, "` or `") + "`",
			Content:     map[string]*huma.MediaType{problemType: {Schema: schema, Examples: examples}},
		}
	}
	responses["503"].Headers = map[string]*huma.Param{
		"Retry-After": {Description: "Seconds to wait.", Schema: &huma.Schema{Type: huma.TypeInteger}},
	}
	if limited := responses["429"]; limited != nil {
		limited.Headers = responses["503"].Headers
	}
	return responses
}

// finish ends the registration and returns the OpenAPI document. Answers may gain fields, so only
// the schemas of requests forbid unknown ones.
func (r *router) finish() []byte {
	for name, schema := range r.api.OpenAPI().Components.Schemas.Map() {
		if !strings.HasSuffix(name, "Request") && name != "Client" {
			schema.AdditionalProperties = nil
		}
	}
	text, err := json.MarshalIndent(r.api.OpenAPI(), "", "  ")
	if err != nil {
		panic(err) // an example is not JSON
	}
	return append(text, '\n')
}
