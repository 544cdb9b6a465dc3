package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/urfave/cli/v3"

	"github.com/sojourn-sessions/sojourn/cmd/sojourn/commands/apiclient"
	"github.com/sojourn-sessions/sojourn/internal/auth"
)

func smokeCommand() *cli.Command {
	return &cli.Command{
		Name:        "smoke",
		Usage:       "Create, validate and log out one session through a running API",
		Description: "The key needs the scopes write and validate. Subscribers in its realm see the session's two events, with the attribute smoke.",
		Flags:       apiClientFlags(),
		Action:      runSmoke,
	}
}

// smokeSession is the session that the command takes through its life.
type smokeSession struct {
	client *apiclient.Client
	token  string
}

// runSmoke creates an anonymous session, validates it, logs it out and confirms that it has ended.
// No error holds the key or the token.
func runSmoke(ctx context.Context, cmd *cli.Command) error {
	client, err := apiClient(cmd, "both the scopes write and validate", auth.Write, auth.Validate)
	if err != nil {
		return err
	}
	s := &smokeSession{client: client}

	created, err := s.call(ctx, http.MethodPost, "/v1/sessions", `{"attributes":{"smoke":true}}`, http.StatusCreated)
	if err == nil && created.Token == "" {
		err = errors.New("the answer holds no token")
	}
	if err != nil {
		return fmt.Errorf("cannot create a session: %w", err)
	}
	s.token = created.Token
	fmt.Println("ok  created the session " + created.Session.ID)

	valid, invalid := s.call(ctx, http.MethodGet, "/v1/session", "", http.StatusOK)
	_, err = s.call(ctx, http.MethodDelete, "/v1/session", "", http.StatusNoContent) // in any case, to leave nothing behind
	if invalid == nil && valid.ID != created.Session.ID {
		invalid = errors.New("the answer is another session")
	}
	if invalid != nil {
		return fmt.Errorf("cannot validate the session: %w", invalid)
	}
	fmt.Println("ok  validated it")
	if err != nil {
		return fmt.Errorf("cannot log out: %w", err)
	}
	fmt.Println("ok  logged it out")

	ended, err := s.call(ctx, http.MethodGet, "/v1/session", "", http.StatusNotFound)
	if err == nil && ended.Code != "session_not_found" {
		err = errors.New("the 404 is not session_not_found")
	}
	if err != nil {
		return fmt.Errorf("cannot confirm that the session has ended: %w", err)
	}
	fmt.Println("ok  confirmed that it has ended")
	return nil
}

func (s *smokeSession) call(ctx context.Context, method, path, body string, want int) (apiclient.Answer, error) {
	got, err := s.client.Do(ctx, apiclient.Request{Method: method, Path: path, Token: s.token, Body: body})
	switch {
	case err != nil || got.Status == want:
		return got, err
	case got.Code != "":
		return got, got.Unexpected()
	}
	return got, fmt.Errorf("the answer was %d %s, not %d", got.Status, http.StatusText(got.Status), want)
}
