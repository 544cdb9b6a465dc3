// Package client calls a Sojourn server. It depends on the standard library alone.
// Package [github.com/sojourn-sessions/sojourn/client/middleware] builds cookie sessions
// for net/http on it.
//
// Tell errors apart with [errors.Is]. Only [ErrSessionNotFound] says that a token is not
// valid. [ErrUnavailable] says nothing about a token, and after it a write may or may not have happened.
//
// A call is sent up to three times if a repeat can change neither the store nor the answer:
// every read, [Client.Create], [Client.Import], [Client.CancelImport], [Client.Validate], [Client.Refresh],
// [Client.Logout], [Client.Revoke] and [Client.CommitBrowser]. Any other call is sent once.
package client

import (
	"cmp"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// Config says how to reach a server.
type Config struct {
	// URL is the API's address, such as http://sojourn:8080. It may have a path.
	URL string
	// APIKey is sent as a bearer token. Space around it, such as a file's last newline, is dropped.
	APIKey string
	// APIKeyFile holds the key or a JWT, such as a projected ServiceAccount token, in place of APIKey.
	// A change to it takes effect within a second.
	APIKeyFile string
	// CAFile holds the PEM certificates to trust in place of the system's. It is read once.
	CAFile string
	// CertFile and KeyFile hold a PEM client certificate and its key. They are read for each new connection.
	CertFile, KeyFile string
	// Timeout bounds one call with its retries, beyond any wait that the call asks for.
	// The default is 5 seconds.
	Timeout time.Duration
	// Transport carries the requests. Set it for tracing, or for other TLS settings than the files above give.
	Transport http.RoundTripper
}

// Client is safe for concurrent use. Make one and keep it: it holds the connections.
type Client struct {
	base    string
	key     *apiKey
	timeout time.Duration
	http    *http.Client
	remark  url.Values // of WithRemark
}

// New checks the configuration and returns a client. It sends nothing.
func New(config Config) (*Client, error) {
	base, err := url.Parse(strings.TrimSpace(config.URL))
	if err != nil || base.Scheme != "http" && base.Scheme != "https" || base.Host == "" {
		return nil, errors.New("sojourn: the URL must look like http://host:port or https://host")
	}
	if base.User != nil || base.RawQuery != "" || base.ForceQuery || base.Fragment != "" {
		return nil, errors.New("sojourn: the URL cannot have a user, a query or a fragment")
	}
	key, err := newAPIKey(config)
	if err != nil {
		return nil, err
	}
	if config.Timeout < 0 {
		return nil, errors.New("sojourn: the timeout is negative")
	}
	tlsConfig, err := newTLSConfig(config, base.Scheme)
	if err != nil {
		return nil, err
	}
	if config.Transport == nil {
		// http.DefaultTransport keeps two idle connections per host, too few for a call per page view.
		config.Transport = &http.Transport{
			Proxy:               http.ProxyFromEnvironment,
			TLSClientConfig:     tlsConfig,
			MaxIdleConnsPerHost: 256,
			IdleConnTimeout:     time.Minute,
		}
	}
	return &Client{
		base:    strings.TrimRight(base.String(), "/"),
		key:     key,
		timeout: cmp.Or(config.Timeout, 5*time.Second),
		http: &http.Client{
			Transport: config.Transport,
			// A redirect would carry the user's token to wherever it points.
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
	}, nil
}
