// Package provider runs a real OpenID provider, oidc-provider on Node, for the gateway's tests, benchmark and demo.
// It needs the packages that `make provider` installs.
//
// The provider has one confidential client and requires PKCE. Any name signs in. Refresh tokens are rotated,
// and using one twice revokes the grant. Asking for the acr "mfa" gives it, with the amr pwd and otp;
// any other login has the acr "pwd".
package provider

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// timeout bounds the start, each control request, AwaitHeld and each request of a Browser.
const timeout = time.Minute

// AuthMethod is how the client sends its secret to the token endpoint.
type AuthMethod string

const (
	SecretBasic AuthMethod = "client_secret_basic"
	SecretPost  AuthMethod = "client_secret_post"
)

// Options configure a provider. Only RedirectURIs is required.
type Options struct {
	ClientID       string   `json:"clientId"`     // "gateway" by default
	ClientSecret   string   `json:"clientSecret"` // "gateway-client-secret" by default
	RedirectURIs   []string `json:"redirectUris"`
	PostLogoutURIs []string `json:"postLogoutUris,omitempty"`
	BackChannelURI string   `json:"backChannelUri,omitempty"`

	NoEndSession         bool `json:"noEndSession"` // there is no end_session_endpoint
	NoRefreshTokens      bool `json:"noRefreshTokens"`
	NoRotation           bool `json:"noRotation"`           // a refresh token can be used many times
	NoSID                bool `json:"noSid"`                // neither ID tokens nor logout tokens have a sid
	ClaimsOnlyAtUserinfo bool `json:"claimsOnlyAtUserinfo"` // ID tokens leave out email, groups and the like

	AuthMethod          AuthMethod    `json:"authMethod,omitempty"` // the only one accepted; both by default
	IDTokenLifetime     time.Duration `json:"-"`                    // rounded up to seconds; an hour by default
	AccessTokenLifetime time.Duration `json:"-"`                    // likewise
	Port                int           `json:"port"`                 // a free one by default
}

// Provider is a running provider. Its methods are safe for concurrent use.
// If the process does not answer one, the method fails the test, or panics if the provider came from New.
type Provider struct {
	Issuer       string
	ClientID     string
	ClientSecret string // the secret at start-up

	control string
	client  *http.Client
	cmd     *exec.Cmd
	fail    func(error)
}

// Start starts a provider that ends with the test.
func Start(t testing.TB, options Options) *Provider {
	t.Helper()
	log := new(bytes.Buffer)
	p, err := start(options, log)
	if err != nil {
		t.Fatalf("%v\n%s", err, log)
	}
	p.fail = func(err error) { t.Fatal(err) }
	t.Cleanup(func() {
		p.Close()
		if t.Failed() {
			t.Logf("the provider's log:\n%s", log)
		}
	})
	return p
}

// New starts a provider that logs to standard error, and ends with Close or with this program.
// The working directory must be inside the repository.
func New(options Options) (*Provider, error) { return start(options, os.Stderr) }

// Close ends the provider. It may be called again.
func (p *Provider) Close() {
	_ = p.cmd.Process.Kill()
	_ = p.cmd.Wait()
	p.client.CloseIdleConnections()
}

func start(options Options, log io.Writer) (*Provider, error) {
	options.ClientID = cmp.Or(options.ClientID, "gateway")
	options.ClientSecret = cmp.Or(options.ClientSecret, "gateway-client-secret")
	cmd, err := command(options)
	if err != nil {
		return nil, err
	}
	cmd.Stderr = log
	// Node exits when this pipe closes, so it does not outlive a program that crashes.
	if _, err := cmd.StdinPipe(); err != nil {
		return nil, err
	}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &Provider{
		ClientID: options.ClientID, ClientSecret: options.ClientSecret,
		client: &http.Client{Transport: new(http.Transport), Timeout: timeout},
		cmd:    cmd,
		fail:   func(err error) { panic(err) },
	}

	deadline := time.AfterFunc(timeout, func() { _ = cmd.Process.Kill() })
	defer deadline.Stop()
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		var addresses struct{ Issuer, Control string }
		if json.Unmarshal(lines.Bytes(), &addresses) == nil {
			p.Issuer, p.control = addresses.Issuer, addresses.Control
			return p, nil
		}
	}
	p.Close()
	return nil, errors.New("the provider did not start")
}

func command(options Options) (*exec.Cmd, error) {
	dir, err := sourceDir()
	if err != nil {
		return nil, err
	}
	seconds := func(d time.Duration) int64 { return int64((d + time.Second - 1) / time.Second) }
	encoded, err := json.Marshal(struct {
		Options
		IDToken     int64 `json:"idTokenSeconds"`
		AccessToken int64 `json:"accessTokenSeconds"`
	}{options, seconds(options.IDTokenLifetime), seconds(options.AccessTokenLifetime)})
	if err != nil {
		return nil, err
	}
	script := filepath.Join(dir, "server", "main.js")
	return exec.CommandContext(context.Background(), "node", script, "--exit-with-stdin", "--options", string(encoded)), nil //nolint:gosec // the script is this package's own
}

// sourceDir searches upwards from the working directory, because a binary built with -trimpath does not know its sources.
func sourceDir() (string, error) {
	dir, err := os.Getwd()
	if err != nil {
		return "", err
	}
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		source := filepath.Join(dir, "e2e", "provider")
		if _, err := os.Stat(filepath.Join(source, "node_modules", "oidc-provider")); err == nil {
			return source, nil
		}
	}
	return "", errors.New("e2e/provider/node_modules was not found: run `make provider`, and work inside the repository")
}

type object = map[string]any

// call runs a command of server/control.js, and decodes its answer into result unless that is nil.
func (p *Provider) call(command string, input object, result any) {
	if err := p.post(command, input, result); err != nil {
		p.fail(fmt.Errorf("provider command %s: %w", command, err))
	}
}

func (p *Provider) post(command string, input object, result any) error {
	body := []byte("{}")
	if input != nil {
		var err error
		if body, err = json.Marshal(input); err != nil {
			return err
		}
	}
	response, err := p.client.Post(p.control+"/"+command, "application/json", bytes.NewReader(body)) //nolint:noctx // the client has a timeout
	if err != nil {
		return err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	switch {
	case err != nil:
		return err
	case response.StatusCode != http.StatusOK:
		return errors.New(strings.TrimSpace(string(answer)))
	case result == nil:
		return nil
	}
	return json.Unmarshal(answer, result)
}
