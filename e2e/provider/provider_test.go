//go:build signin

package provider

import (
	"net/http"
	"net/url"
	"testing"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/stretchr/testify/require"
)

func TestCodeFlowNeedsPKCEAndGivesSignedClaims(t *testing.T) {
	c, alice := newClient(t, Options{}), NewBrowser("alice")
	require.Equal(t, "invalid_request", c.authorize(alice, url.Values{"code_challenge": nil, "code_challenge_method": nil}).Get("error"))
	require.Equal(t, "invalid_grant", c.redeem(c.authorize(alice, nil).Get("code"), verifier+"x").Error)

	c.SetClaims("alice", Claims{"team": "red", "preferred_username": nil})
	tokens := c.signIn(alice, nil)
	claims := c.claims(tokens.IDToken)
	require.Subset(t, claims, Claims{"sub": "alice", "email": "alice@example.com", "groups": []any{"staff"}, "team": "red", "nonce": "nonce"})
	require.NotContains(t, claims, "preferred_username")
	require.Equal(t, 1, alice.LoginForms())

	discovered, err := oidc.NewProvider(t.Context(), c.Issuer)
	require.NoError(t, err)
	for jwt, valid := range map[string]bool{tokens.IDToken: true, c.Sign(claims): true, c.SignForeign(claims): false} {
		_, err := discovered.Verifier(&oidc.Config{ClientID: c.ClientID}).Verify(t.Context(), jwt)
		require.Equal(t, valid, err == nil, err)
	}

	require.Contains(t, claims, "auth_time")
	c.RewriteIDTokens(Claims{"nonce": "wrong", "auth_time": nil})
	claims = c.claims(c.signIn(alice, nil).IDToken)
	require.Equal(t, "wrong", claims["nonce"])
	require.NotContains(t, claims, "auth_time")
}

func TestReusingARefreshTokenRevokesTheGrant(t *testing.T) {
	c, alice := newClient(t, Options{}), NewBrowser("alice")
	first := c.signIn(alice, nil)
	second := c.refresh(first)
	require.Equal(t, http.StatusOK, second.Status)
	require.Equal(t, "invalid_grant", c.refresh(first).Error)
	require.Equal(t, "invalid_grant", c.refresh(second).Error)
	require.Equal(t, map[Grant]int{CodeGrant: 1, RefreshGrant: 3}, c.Counts().Grants)
	require.Equal(t, second.RefreshToken, c.Issued()[1].RefreshToken)

	third := c.signIn(alice, nil)
	c.Disable("alice")
	require.Equal(t, "invalid_grant", c.refresh(third).Error)
	require.Empty(t, c.Logouts())
	alice.User = "bob"
	require.Equal(t, "bob", c.claims(c.signIn(alice, nil).IDToken)["sub"])
}

func TestLogoutEndsTheSessionAndPostsItsSID(t *testing.T) {
	c, alice := newClient(t, Options{}), NewBrowser("alice")
	tokens := c.signIn(alice, nil)
	page, err := alice.Open(c.Issuer + "/session/end?" + url.Values{"id_token_hint": {tokens.IDToken}, "post_logout_redirect_uri": {c.callback}}.Encode())
	require.NoError(t, err)
	require.Equal(t, c.callback, page.URL)
	require.Equal(t, c.claims(tokens.IDToken)["sid"], c.Logouts()[0].SID)
	require.Equal(t, "invalid_grant", c.refresh(tokens).Error)

	tokens = c.signIn(alice, nil)
	c.signIn(NewBrowser("alice"), nil)
	c.HoldLogouts()
	c.LogOut("alice")
	require.Equal(t, "invalid_grant", c.refresh(tokens).Error)
	require.Len(t, c.Logouts(), 3)
	require.Zero(t, c.Logouts()[2].Status)
	c.ReleaseLogouts()
	for i, logout := range c.Logouts() {
		require.Equal(t, c.Issued()[i].SID, logout.SID)
		require.Equal(t, http.StatusOK, logout.Status)
	}
}

func TestReauthentication(t *testing.T) {
	c, alice := newClient(t, Options{}), NewBrowser("alice")
	mfa := url.Values{"acr_values": {"mfa"}}
	c.signIn(alice, nil)
	c.signIn(alice, url.Values{"prompt": {"login"}})
	c.signIn(alice, url.Values{"max_age": {"0"}})
	require.Subset(t, c.claims(c.signIn(alice, mfa).IDToken), Claims{"acr": "mfa", "amr": []any{"pwd", "otp"}})
	require.Equal(t, 4, alice.LoginForms())

	c.IgnoreReauthentication(true)
	c.signIn(alice, url.Values{"prompt": {"login"}, "max_age": {"0"}})
	require.Equal(t, 4, alice.LoginForms())

	c.SetMFA("bob", false)
	require.Equal(t, "pwd", c.claims(c.signIn(NewBrowser("bob"), mfa).IDToken)["acr"])
}

func TestFaults(t *testing.T) {
	c := newClient(t, Options{})
	tokens := c.signIn(NewBrowser("alice"), nil)
	c.Fail(Token, http.StatusServiceUnavailable, "temporarily_unavailable")
	require.Equal(t, reply{Status: http.StatusServiceUnavailable, Error: "temporarily_unavailable"}, c.refresh(tokens))
	c.Recover(Token)

	for stage, processed := range map[Stage]int{Before: 0, After: 1} {
		issued, done := len(c.Issued()), make(chan reply, 1)
		c.Hold(Token, stage)
		go func() { done <- c.refresh(tokens) }()
		c.AwaitHeld(Token, 1)
		require.Len(t, c.Issued(), issued+processed)
		c.Release(Token)
		tokens = <-done
		require.Equal(t, http.StatusOK, tokens.Status)
	}

	c.Delay(Token, 100*time.Millisecond)
	c.SetClientSecret("another")
	start := time.Now()
	require.Equal(t, "invalid_client", c.refresh(tokens).Error)
	require.Greater(t, time.Since(start), 90*time.Millisecond)
}

func TestAProviderWithFewFeatures(t *testing.T) {
	c := newClient(t, Options{NoEndSession: true, NoRefreshTokens: true, NoSID: true, ClaimsOnlyAtUserinfo: true, AuthMethod: SecretPost, IDTokenLifetime: time.Minute})
	tokens := c.signIn(NewBrowser("alice"), nil)
	claims := c.claims(tokens.IDToken)
	require.Empty(t, tokens.RefreshToken)
	require.NotContains(t, claims, "sid")
	require.NotContains(t, claims, "email")
	require.InDelta(t, claims["iat"], claims["exp"], 60)
	require.Contains(t, c.get("/userinfo", tokens.AccessToken), "alice@example.com")
	require.NotContains(t, c.get("/.well-known/openid-configuration", ""), "end_session_endpoint")
	c.LogOut("alice")
	require.NotContains(t, c.claims(c.Logouts()[0].Token), "sid")
}

func TestWithoutRotationARefreshTokenWorksTwice(t *testing.T) {
	c := newClient(t, Options{NoRotation: true})
	tokens := c.signIn(NewBrowser("alice"), nil)
	require.Equal(t, http.StatusOK, c.refresh(tokens).Status)
	require.Equal(t, http.StatusOK, c.refresh(tokens).Status)
}

func TestOnlyTheChosenAuthMethodIsAccepted(t *testing.T) {
	c := newClient(t, Options{AuthMethod: SecretBasic})
	require.Equal(t, http.StatusUnauthorized, c.redeem(c.authorize(NewBrowser("alice"), nil).Get("code"), verifier).Status)
}
