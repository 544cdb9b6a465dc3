//go:build signin

package provider

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const verifier = "a-code-verifier-of-at-least-forty-three-characters"

// client is a minimal relying party with a provider of its own.
type client struct {
	*Provider
	t        *testing.T
	callback string
}

type reply struct {
	Status       int
	Error        string
	IDToken      string `json:"id_token"`
	AccessToken  string `json:"access_token"`
	RefreshToken string `json:"refresh_token"`
}

func newClient(t *testing.T, options Options) client {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	t.Cleanup(server.Close)
	callback := server.URL + "/callback"
	options.RedirectURIs, options.PostLogoutURIs = []string{callback}, []string{callback}
	options.BackChannelURI = server.URL + "/logout"
	return client{Start(t, options), t, callback}
}

// authorize returns the query of the callback.
func (c client) authorize(browser *Browser, extra url.Values) url.Values {
	challenge := sha256.Sum256([]byte(verifier))
	query := url.Values{
		"client_id": {c.ClientID}, "redirect_uri": {c.callback}, "response_type": {"code"},
		"scope": {"openid email profile"}, "nonce": {"nonce"},
		"code_challenge": {base64.RawURLEncoding.EncodeToString(challenge[:])}, "code_challenge_method": {"S256"},
	}
	maps.Copy(query, extra)
	page, err := browser.OpenUntil(c.Issuer+"/auth?"+query.Encode(), c.callback)
	require.NoError(c.t, err)
	require.True(c.t, page.Stopped, page.Body)
	callback, err := url.Parse(page.URL)
	require.NoError(c.t, err)
	return callback.Query()
}

func (c client) redeem(code, verifier string) reply {
	return c.token(url.Values{"grant_type": {"authorization_code"}, "code": {code}, "code_verifier": {verifier}, "redirect_uri": {c.callback}})
}

func (c client) signIn(browser *Browser, extra url.Values) reply {
	tokens := c.redeem(c.authorize(browser, extra).Get("code"), verifier)
	require.Equal(c.t, http.StatusOK, tokens.Status, tokens.Error)
	return tokens
}

func (c client) refresh(tokens reply) reply {
	return c.token(url.Values{"grant_type": {"refresh_token"}, "refresh_token": {tokens.RefreshToken}})
}

func (c client) token(form url.Values) reply {
	form.Set("client_id", c.ClientID)
	form.Set("client_secret", c.ClientSecret)
	response, err := http.PostForm(c.Issuer+"/token", form)
	if err != nil {
		return reply{Error: err.Error()}
	}
	defer response.Body.Close()
	result := reply{Status: response.StatusCode}
	if err := json.NewDecoder(response.Body).Decode(&result); err != nil {
		result.Error = err.Error()
	}
	return result
}

func (c client) claims(jwt string) (claims Claims) {
	payload, err := base64.RawURLEncoding.DecodeString(strings.Split(jwt, ".")[1])
	require.NoError(c.t, err)
	require.NoError(c.t, json.Unmarshal(payload, &claims))
	return claims
}

// get returns the body at one of the provider's paths.
func (c client) get(path, accessToken string) string {
	browser := NewBrowser("")
	browser.Header.Set("Authorization", "Bearer "+accessToken)
	page, err := browser.Open(c.Issuer + path)
	require.NoError(c.t, err)
	return page.Body
}
