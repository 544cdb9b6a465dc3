package harness

import "net/http"

// CreateOnce asks for a session with an Idempotency-Key.
func (c Client) CreateOnce(key string, body any) Response {
	c.t.Helper()
	return c.Do(Request{Method: http.MethodPost, Path: "/v1/sessions", Body: body, Header: map[string]string{"Idempotency-Key": key}})
}

// Granted requires 201 and returns a create's or an import's answer.
func (r Response) Granted() Grant {
	r.t.Helper()
	return Decode[Grant](r, http.StatusCreated)
}

// Replaced requires session_not_found, and returns whether it says that the session was just replaced.
func (r Response) Replaced() bool {
	r.t.Helper()
	return Decode[struct{ Replaced bool }](r.WantProblem(http.StatusNotFound, "session_not_found"), http.StatusNotFound).Replaced
}

// Import asks for a session that a foreign token opens.
func (c Client) Import(body any) Response {
	c.t.Helper()
	return c.Post("/v1/sessions/import", body)
}

// CancelImport ends a foreign token, whether or not it has been imported.
func (c Client) CancelImport(token string) Response {
	c.t.Helper()
	return c.Post("/v1/sessions/import/cancel", Object{"token": token})
}

// SetIdleTimeout patches a session's idle timeout.
func (c Client) SetIdleTimeout(token string, seconds int) Response {
	c.t.Helper()
	return c.Do(Request{Method: http.MethodPatch, Path: "/v1/session", Token: token, Body: Object{"idleTimeoutSeconds": seconds}})
}
