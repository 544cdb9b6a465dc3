package core

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
)

func TestABadRequestNamesItsCauseEchoesNothingAndChangesNothing(t *testing.T) {
	t.Parallel()
	store := standalone(t)
	api := store.API()
	grant := api.Login(alice)
	const value = "private-value"

	for _, c := range []struct{ route, body, cause string }{
		{"POST /v1/sessions", `{"userId": ""}`, "userId"},
		{"POST /v1/sessions", `{"userId": 7}`, "userId"},
		{"POST /v1/sessions", `{"user": "private-value"}`, "user"},
		{"POST /v1/sessions", `{"userId": "alice", "USERID": "private-value"}`, ""},
		{"POST /v1/sessions", `{"client": {"os": "private-value"}}`, "os"},
		{"POST /v1/sessions", `{"attributes": ["private-value"]}`, "attributes"},
		{"POST /v1/sessions", `{"idleTimeoutSeconds": "private-value"}`, "idleTimeoutSeconds"},
		{"POST /v1/sessions", `{"replaces": "` + grant.Token + `", "extra": 1}`, "extra"},
		{"POST /v1/sessions", `{"userId": "private-value"`, ""},
		{"POST /v1/sessions", `{"userId": "private-value"} {}`, ""},
		{"POST /v1/sessions", `userId=private-value`, ""},
		{"POST /v1/sessions", `["private-value"]`, ""},
		{"POST /v1/sessions", "{\"userId\": \"private-value\xff\"}", ""},
		{"POST /v1/sessions", `{"userId": "private-value\ud800"}`, ""},
		{"PATCH /v1/session", `{}`, "attributes"},
		{"PATCH /v1/session", `{"attributes": null}`, "attributes"},
		{"PATCH /v1/session", `{"attributes": {}, "userId": "private-value"}`, "userId"},
		{"POST /v1/session/rotate", `{"graceSeconds": -1}`, "graceSeconds"},
		{"POST /v1/session/rotate", `{"graceSeconds": 301}`, "graceSeconds"},
		{"GET /v1/session?touch=private-value", "", "touch"},
		{"GET /v1/users/alice/sessions?limit=0", "", "limit"},
		{"GET /v1/users/alice/sessions?limit=1001", "", "limit"},
		{"GET /v1/users/alice/sessions?cursor=private-value", "", "cursor"},
		{"DELETE /v1/users/alice/sessions?except=", "", "except"},
		{"DELETE /v1/users/alice/sessions?except=" + grant.Token, "", "except"},
		{"PUT /v1/users/alice/lock", `{"durationSeconds": 0}`, "durationSeconds"},
		{"PUT /v1/users/alice/lock", `{"duration": 60}`, "duration"},
		{"PUT /v1/policies/staff", `{"onLimit": "private-value"}`, "onLimit"},
		{"PUT /v1/policies/staff", `{"maxSessionsPerUser": 0}`, "maxSessionsPerUser"},
		{"PUT /v1/policies/staff", `{"maxSessionsPerUser": 1001}`, "maxSessionsPerUser"},
		{"PUT /v1/policies/private-value%20x", `{}`, "name"},
	} {
		t.Run(c.route+" "+c.cause, func(t *testing.T) {
			r := request{Token: grant.Token}
			r.Method, r.Path, _ = strings.Cut(c.route, " ")
			if c.body != "" {
				r.Body = c.body
			}
			problem := string(api.For(t).Do(r).WantInvalid().Body)
			assert.Contains(t, problem, c.cause)
			assert.NotContains(t, problem, value)
			assert.NotContains(t, problem, grant.Token)
		})
	}

	assert.Equal(t, grant.Session, api.Peek(grant.Token).Session())
	assert.Len(t, api.Events(), 1)
	api.Get("/v1/policies/staff").WantProblem(404, "not_found")
}

func TestABadUserIDIsRefusedWhereverItAppears(t *testing.T) {
	t.Parallel()
	api := standalone(t).API()
	for _, id := range []string{" alice", "alice ", "a\nb", "a\x00b", "a\x7fb", "a\u0085b", ".", "..", "/", strings.Repeat("é", 128) + "a"} {
		api.Create(object{"userId": id}).WantInvalid()
		for _, route := range []string{"GET sessions", "DELETE sessions", "PUT lock", "GET lock", "DELETE lock", "GET events"} {
			method, resource, _ := strings.Cut(route, " ")
			answer := api.Do(request{Method: method, Path: harness.UserPath(id) + "/" + resource})
			if slices.Contains([]string{".", "..", "/"}, id) && answer.Status == 404 { // these do not make a path segment
				answer.WantProblem(404, "not_found")
			} else {
				answer.WantInvalid()
			}
		}
	}
	api.Get("/v1/users/a%FFb/sessions").WantInvalid()
	assert.Empty(t, api.Events())
}

func TestAMissingTokenIsAnInvalidRequest(t *testing.T) {
	t.Parallel()
	api := standalone(t).API()
	for _, answer := range []harness.Response{
		api.Validate(""), api.Refresh(""), api.Patch("", object{"a": 1}), api.Rotate("", 30), api.Logout(""),
	} {
		assert.Contains(t, string(answer.WantInvalid().Body), "Session-Token")
	}
}

func TestUnknownRoutesAreProblemsAndNeverRedirects(t *testing.T) {
	t.Parallel()
	api := standalone(t).API()
	grant := api.Login(alice)

	for _, path := range []string{
		"/", "/v2/session", "/v1/session/", "/v1/users//sessions", "/v1/users/alice/sessions/", "/v1/users/alice/sessions/.",
		"/v1/users/../sessions/" + grant.Session.ID, "/metrics",
	} {
		api.Do(request{Method: "DELETE", Path: path, Token: grant.Token}).WantProblem(404, "not_found")
	}
	api.Do(request{Method: "PUT", Path: "/v1/session", Token: grant.Token}).WantProblem(404, "not_found")

	api.Validate(grant.Token).Want(200)
	problem := harness.Decode[object](api.Get("/nowhere"), 404)
	assert.Subset(t, problem, object{"status": 404.0, "title": "Not Found", "code": "not_found"})
}

func TestNoAnswerMayBeCached(t *testing.T) {
	t.Parallel()
	api := standalone(t).API()
	answers := []harness.Response{api.Get("/nowhere"), api.WithKey("").Get("/v1/policies"), api.Validate("unknown"), api.Create("{")}
	for _, op := range operations(api.Login(alice)) {
		answers = append(answers, api.Do(op.request).Want(op.status))
	}
	for _, answer := range answers {
		assert.Equal(t, "no-store", answer.Header.Get("Cache-Control"), "%d %s", answer.Status, answer.Body)
	}
}
