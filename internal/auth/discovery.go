package auth

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"

	"github.com/coreos/go-oidc/v3/oidc"
)

const maxDocumentBytes = 1 << 20

// ErrOutage marks a failed fetch that may succeed later with the same settings.
var ErrOutage = errors.New("it is unavailable")

// DocumentClient fetches small documents from protected addresses. Any status of 400 or more is an error.
var DocumentClient = &http.Client{Transport: documentTransport{http.DefaultTransport}}

// Discover reads an issuer's discovery document.
func Discover(ctx context.Context, issuerURL string) (*oidc.Provider, error) {
	return oidc.NewProvider(oidc.ClientContext(ctx, DocumentClient), issuerURL)
}

// discoverKeys returns the keys to which an issuer's discovery document points.
func discoverKeys(ctx context.Context, issuerURL string) (*keySet, error) {
	provider, err := Discover(ctx, issuerURL)
	if mismatch, ok := errors.AsType[*oidc.IssuerMismatchError](err); ok {
		return nil, fmt.Errorf("it calls itself %.200q, and the keys file must spell it the same", mismatch.Discovered)
	} else if err != nil {
		return nil, err
	}
	var discovered struct {
		Keys string `json:"jwks_uri"`
	}
	if provider.Claims(&discovered) != nil || discovered.Keys == "" {
		return nil, errors.New("its discovery document has no jwks_uri")
	}
	return getKeys(ctx, DocumentClient, discovered.Keys, http.Header{})
}

func getKeys(ctx context.Context, client *http.Client, address string, header http.Header) (*keySet, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	request.Header = header
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, err
	}
	return parseKeySet(text)
}

// IsProtected reports whether nobody on the network can alter what comes from an address.
func IsProtected(address *url.URL) bool {
	loopback := address.Hostname() == "localhost" || net.ParseIP(address.Hostname()).IsLoopback()
	return address.Scheme == "https" || address.Scheme == "http" && loopback
}

// documentTransport fetches small documents from protected addresses, and tells an outage from a wrong setting.
type documentTransport struct{ next http.RoundTripper }

func (t documentTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if !IsProtected(request.URL) {
		return nil, errors.New("the address must begin with https://")
	}
	response, err := t.next.RoundTrip(request)
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return nil, fmt.Errorf("%w (SSL_CERT_FILE names a private authority)", err)
	} else if _, plain := errors.AsType[tls.RecordHeaderError](err); plain {
		return nil, err
	} else if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrOutage, err)
	}
	defer response.Body.Close()
	text, err := io.ReadAll(io.LimitReader(response.Body, maxDocumentBytes))
	switch status := response.StatusCode; {
	case err != nil:
		return nil, fmt.Errorf("%w: %w", ErrOutage, err)
	case status >= http.StatusInternalServerError, status == http.StatusTooManyRequests, status == http.StatusRequestTimeout:
		return nil, fmt.Errorf("%w: it answered %d", ErrOutage, status)
	case status >= http.StatusBadRequest:
		return nil, fmt.Errorf("it answered %d", status)
	}
	response.Body = io.NopCloser(bytes.NewReader(text))
	return response, nil
}
