// Package apiclient is how commands call a running API. The Go client is a module of its own,
// which the root module must not import.
package apiclient

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// Connections is how many calls may run at once without opening new connections.
const Connections = 16

// Client calls one API as one caller. It never repeats a call.
type Client struct {
	base *url.URL
	key  func() (string, error)
	http *http.Client
}

// New does not connect. It calls key for each request, because a JWT is renewed. secure may be nil.
func New(baseURL string, key func() (string, error), secure *tls.Config) (*Client, error) {
	base, err := url.Parse(strings.TrimSpace(baseURL))
	if err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https" {
		return nil, errors.New("the API's URL must look like http://host:port or https://host")
	}
	if secure != nil && base.Scheme != "https" {
		return nil, errors.New("a CA, client certificate or server name for the API needs an https:// URL")
	}
	return &Client{base: base, key: key, http: &http.Client{
		Timeout:   10 * time.Second,
		Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, MaxIdleConnsPerHost: Connections, TLSClientConfig: secure},
		// A redirect could take the key and the token elsewhere.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

// Request is one call. Token and Body, which is JSON, may be empty.
type Request struct {
	Method, Path, Token, Body string
}

// Answer holds the fields that commands need of a created session, a session and a problem.
type Answer struct {
	Status                  int `json:"-"`
	Token, ID, Code, Detail string
	MaxIdleTimeoutSeconds   int
	Session                 struct {
		ID                string
		AbsoluteExpiresAt time.Time
	}
}

// Unexpected describes an answer that the caller has no use for.
func (a Answer) Unexpected() error {
	if a.Code != "" {
		return fmt.Errorf("the API said %d %s: %s", a.Status, a.Code, a.Detail)
	}
	return fmt.Errorf("the answer was %d %s, which Sojourn's API would not give", a.Status, http.StatusText(a.Status))
}

// Do returns an error only if no whole answer came. The error holds neither the key nor the token.
func (c *Client) Do(ctx context.Context, r Request) (Answer, error) {
	request, err := http.NewRequestWithContext(ctx, r.Method, c.base.JoinPath(r.Path).String(), strings.NewReader(r.Body))
	if err != nil {
		return Answer{}, err
	}
	key, err := c.key()
	if err != nil {
		return Answer{}, err
	}
	request.Header.Set("Authorization", "Bearer "+key)
	if r.Body != "" {
		request.Header.Set("Content-Type", "application/json")
	}
	if r.Token != "" {
		request.Header.Set("Session-Token", r.Token)
	}
	response, err := c.http.Do(request)
	if errors.As(err, new(*tls.CertificateVerificationError)) {
		return Answer{}, fmt.Errorf("%w (see --ca-file and --server-name)", err)
	} else if err != nil {
		return Answer{}, err
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(io.LimitReader(response.Body, 1<<20))
	answer := Answer{Status: response.StatusCode}
	// A body that is not Sojourn's JSON leaves the fields empty. The callers check the fields that they need.
	_ = json.Unmarshal(body, &answer)
	return answer, err
}
