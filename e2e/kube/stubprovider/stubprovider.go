// Package stubprovider is just enough of an OpenID provider to start a gateway and sign a user in, for tests
// of the chart and the alerts. Unlike e2e/provider it needs no Node.js, so it also runs in a pod.
//
// It has no login page. A code is the percent-encoded JSON of the claims that its ID token is to have.
package stubprovider

import (
	"encoding/json"
	"net/http"
	"net/url"

	"github.com/sojourn-sessions/sojourn/internal/testing/issuertest"
)

// The client that the provider knows.
const (
	ClientID     = issuertest.Audience
	ClientSecret = "the-client-secret-of-the-stub"
)

// Provider is an http.Handler. Set its URL before it serves.
type Provider struct{ issuertest.Issuer }

// New returns a provider that has a signing key.
func New() *Provider {
	p := &Provider{}
	p.Rotate()
	return p
}

// ServeHTTP adds a token endpoint to the issuer's keys.
func (p *Provider) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch {
	case r.URL.Path == "/.well-known/openid-configuration" && !p.Down.Load():
		answer(w, http.StatusOK, map[string]string{
			"issuer": p.URL, "jwks_uri": p.URL + "/openid/v1/jwks", "authorization_endpoint": p.URL + "/authorize", "token_endpoint": p.URL + "/token",
		})
	case r.URL.Path == "/token" && !p.Down.Load():
		p.redeem(w, r)
	default:
		p.Issuer.ServeHTTP(w, r)
	}
}

func (p *Provider) redeem(w http.ResponseWriter, r *http.Request) {
	tokens := map[string]string{"token_type": "Bearer", "access_token": "access", "refresh_token": "refresh"}
	if _, secret, _ := r.BasicAuth(); secret != ClientSecret {
		answer(w, http.StatusUnauthorized, map[string]string{"error": "invalid_client"})
		return
	}
	if r.FormValue("grant_type") == "authorization_code" {
		var claims issuertest.Claims
		code, _ := url.QueryUnescape(r.FormValue("code")) // a code must be ASCII
		if json.Unmarshal([]byte(code), &claims) != nil {
			answer(w, http.StatusBadRequest, map[string]string{"error": "invalid_grant"})
			return
		}
		tokens["id_token"] = p.Token("alice", claims)
	}
	answer(w, http.StatusOK, tokens)
}

func answer(w http.ResponseWriter, status int, body map[string]string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}
