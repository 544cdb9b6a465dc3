package core

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestRequestsWorkAsPeopleWriteThem(t *testing.T) {
	t.Parallel()
	api := standalone(t).API("--log-retention=7d", "--log-budget=1 GB")

	for _, body := range []string{
		"\ufeff{\r\n\"userId\": \"alice\", \"idleTimeoutSeconds\": 60}\r\n",
		`{"userId": "alice", "idleTimeoutSeconds": 60.0, "policy": null, "client": null, "attributes": null, "replaces": ""}`,
		`{"userId": "alice", "idleTimeoutSeconds": 6e1, "attributes": {"huge": 1e999}}`,
	} {
		form := map[string]string{"Content-Type": "application/x-www-form-urlencoded", "Accept": "text/html"}
		api.Do(request{Method: "POST", Path: "/v1/sessions", Body: body, Header: form}).Want(201)
	}
	sessions := api.Sessions("alice")
	assert.Len(t, sessions, 3)
	for _, session := range sessions {
		assert.Equal(t, time.Minute, session.ExpiresAt.Sub(session.CreatedAt))
	}
	api.Get("/v1/users/alice/sessions?cursor=").Want(200)

	for i, tag := range []string{`1`, `W/"2"`, `"9", "3"`} {
		patched := api.Do(request{
			Method: "PATCH", Path: "/v1/sessions/" + sessions[0].ID,
			Body: object{"attributes": object{}}, Header: map[string]string{"If-Match": tag},
		})
		assert.EqualValues(t, i+2, patched.Session().Version)
	}
}

func TestASlipNeverEndsMoreOrFewerSessionsThanWasMeant(t *testing.T) {
	t.Parallel()
	api := standalone(t).API()
	first, second := api.Login(alice), api.Login(alice)
	const all = "/v1/users/alice/sessions"

	for cause, r := range map[string]request{
		"unknown parameter": {Path: all + "?keep=" + first.Session.ID},
		"repeated":          {Path: all + "?except=" + first.Session.ID + "&except=" + second.Session.ID},
		"does not parse":    {Path: all + "?except=" + first.Session.ID + ";"},
		"takes no body":     {Path: all, Body: object{"except": first.Session.ID}},
		"id is a token":     {Path: "/v1/sessions/" + first.Token},
		"query.…":           {Path: all + "?" + first.Token},
	} {
		r.Method = "DELETE"
		problem := api.Do(r).WantInvalid()
		assert.Contains(t, problem.Detail, cause)
		assert.NotContains(t, problem.Detail, first.Token[len(first.Token)-10:])
	}
	assert.Len(t, api.Sessions("alice"), 2)
}
