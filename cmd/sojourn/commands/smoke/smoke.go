// Package smoke takes one session through its life on a running API.
package smoke

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/sojourn-sessions/sojourn/cmd/sojourn/commands/apiclient"
)

type api struct {
	client *apiclient.Client
	token  string
}

// Run creates an anonymous session, validates it, logs it out and confirms that it has ended.
// It calls passed after each step. No error holds the key or the token.
func Run(ctx context.Context, client *apiclient.Client, passed func(step string)) error {
	a := &api{client: client}

	created, err := a.call(ctx, http.MethodPost, "/v1/sessions", `{"attributes":{"smoke":true}}`, http.StatusCreated)
	if err == nil && created.Token == "" {
		err = errors.New("the answer holds no token")
	}
	if err != nil {
		return fmt.Errorf("cannot create a session: %w", err)
	}
	a.token = created.Token
	passed("created the session " + created.Session.ID)

	valid, invalid := a.call(ctx, http.MethodGet, "/v1/session", "", http.StatusOK)
	_, err = a.call(ctx, http.MethodDelete, "/v1/session", "", http.StatusNoContent) // in any case, to leave nothing behind
	if invalid == nil && valid.ID != created.Session.ID {
		invalid = errors.New("the answer is another session")
	}
	if invalid != nil {
		return fmt.Errorf("cannot validate the session: %w", invalid)
	}
	passed("validated it")
	if err != nil {
		return fmt.Errorf("cannot log out: %w", err)
	}
	passed("logged it out")

	ended, err := a.call(ctx, http.MethodGet, "/v1/session", "", http.StatusNotFound)
	if err == nil && ended.Code != "session_not_found" {
		err = errors.New("the 404 is not session_not_found")
	}
	if err != nil {
		return fmt.Errorf("cannot confirm that the session has ended: %w", err)
	}
	passed("confirmed that it has ended")
	return nil
}

func (a *api) call(ctx context.Context, method, path, body string, want int) (apiclient.Answer, error) {
	got, err := a.client.Do(ctx, apiclient.Request{Method: method, Path: path, Token: a.token, Body: body})
	switch {
	case err != nil || got.Status == want:
		return got, err
	case got.Code != "":
		return got, got.Unexpected()
	}
	return got, fmt.Errorf("the answer was %d %s, not %d", got.Status, http.StatusText(got.Status), want)
}
