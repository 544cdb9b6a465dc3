package gateway

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/hashicorp/golang-lru/v2/expirable"
	"golang.org/x/oauth2"

	"github.com/sojourn-sessions/sojourn/internal/auth"
	"github.com/sojourn-sessions/sojourn/internal/configfile"
)

const (
	// tokenTimeout is long, because giving up on a refresh that the provider then carries out loses the rotated token.
	tokenTimeout    = 20 * time.Second
	documentTimeout = 5 * time.Second

	googleIssuer = "https://accounts.google.com"
)

// errRefused is the provider's verdict on a code or a refresh token. Any other error may pass.
var errRefused = errors.New("the provider answered invalid_grant")

// withoutRedirects keeps the client's secret from following a redirect.
var withoutRedirects = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// provider is the gateway's side of OpenID Connect.
type provider struct {
	issuer, secretFile, groupsClaim string
	discovered                      *oidc.Provider
	oauth                           oauth2.Config // without the secret, which is read for each request
	keys                            auth.IssuerKeys
	verifier, logoutVerifier        *oidc.IDTokenVerifier
	metrics                         *metrics

	endSession   *url.URL // nil if the provider has no logout
	sendsIssuer  bool     // each callback must carry iss
	logoutProbes *expirable.LRU[string, logoutAnswer]
}

// metadata is what go-oidc does not read of a discovery document.
type metadata struct {
	EndSession  string   `json:"end_session_endpoint"`
	Scopes      []string `json:"scopes_supported"`
	AuthMethods []string `json:"token_endpoint_auth_methods_supported"`
	SendsIssuer bool     `json:"authorization_response_iss_parameter_supported"`
}

func discover(ctx context.Context, config Config, log *slog.Logger, metrics *metrics) (*provider, error) {
	p := &provider{
		issuer: config.Issuer, secretFile: config.ClientSecretFile, groupsClaim: config.GroupsClaim, metrics: metrics,
		logoutProbes: expirable.NewLRU[string, logoutAnswer](256, nil, time.Minute),
	}
	if _, err := p.secret(); err != nil {
		return nil, err
	}
	if err := p.readMetadata(ctx, config); err != nil {
		return nil, fmt.Errorf("--oidc-issuer-url: %w", err)
	}
	var err error
	if p.keys, err = auth.FetchIssuerKeys(p.issuer, log, metrics.keysBad); err != nil {
		return nil, fmt.Errorf("--oidc-issuer-url: cannot fetch the provider's keys: %w", err)
	}
	p.verifier = oidc.NewVerifier(p.issuer, p.keys, &oidc.Config{ClientID: config.ClientID, SupportedSigningAlgs: p.keys.Algorithms()})
	p.logoutVerifier = oidc.NewVerifier(p.issuer, p.keys, &oidc.Config{
		ClientID: config.ClientID, SupportedSigningAlgs: p.keys.Algorithms(), SkipExpiryCheck: true,
	})
	return p, nil
}

func (p *provider) readMetadata(ctx context.Context, config Config) (err error) {
	ctx, cancel := context.WithTimeout(ctx, documentTimeout)
	defer cancel()
	var found metadata
	if p.discovered, err = auth.Discover(ctx, p.issuer); err == nil {
		err = p.discovered.Claims(&found)
	}
	if mismatch, ok := errors.AsType[*oidc.IssuerMismatchError](err); ok {
		return fmt.Errorf("the issuer calls itself %.200q, so spell it the same", mismatch.Discovered)
	} else if err != nil {
		return fmt.Errorf("cannot read the issuer's discovery document: %.400w", err)
	}

	p.oauth = oauth2.Config{ClientID: config.ClientID, RedirectURL: config.Site.callback.String(), Endpoint: p.discovered.Endpoint()}
	for _, endpoint := range []string{p.oauth.Endpoint.AuthURL, p.oauth.Endpoint.TokenURL} {
		if parsed, err := url.Parse(endpoint); err != nil || !auth.IsProtected(parsed) {
			return errors.New("the issuer must have an authorization endpoint and a token endpoint, both under https://")
		}
	}
	// Left to guess the style, package oauth2 would send each failed request a second time.
	p.oauth.Endpoint.AuthStyle = oauth2.AuthStyleInHeader
	if slices.Contains(found.AuthMethods, "client_secret_post") && !slices.Contains(found.AuthMethods, "client_secret_basic") {
		p.oauth.Endpoint.AuthStyle = oauth2.AuthStyleInParams
	}
	p.oauth.Scopes = scopesToAsk(config.Scopes, found.Scopes)
	p.sendsIssuer = found.SendsIssuer
	if parsed, err := url.Parse(found.EndSession); err == nil && auth.IsProtected(parsed) {
		p.endSession = parsed
	}
	return nil
}

func scopesToAsk(given, supported []string) []string {
	switch {
	case slices.Contains(given, oidc.ScopeOpenID):
		return given
	case len(given) > 0:
		return append([]string{oidc.ScopeOpenID}, given...)
	case slices.Contains(supported, "groups"):
		return []string{oidc.ScopeOpenID, "email", "profile", "groups"}
	}
	return []string{oidc.ScopeOpenID, "email", "profile"}
}

func (p *provider) secret() (string, error) {
	secret, err := configfile.Secret(p.secretFile)
	if err == nil && configfile.IsPlaceholder(secret) {
		err = fmt.Errorf("%s holds a placeholder", p.secretFile)
	}
	if err != nil {
		return "", fmt.Errorf("--client-secret-file: %w", err)
	}
	return secret, nil
}

// exchange redeems the code of a sign-in.
func (p *provider) exchange(ctx context.Context, code, verifier string) (*oauth2.Token, error) {
	return p.redeem(ctx, func(ctx context.Context, client *oauth2.Config) (*oauth2.Token, error) {
		return client.Exchange(ctx, code, oauth2.VerifierOption(verifier))
	})
}

// refresh redeems a refresh token. The answer holds the same one, unless the provider has rotated it.
func (p *provider) refresh(ctx context.Context, refreshToken string) (*oauth2.Token, error) {
	return p.redeem(ctx, func(ctx context.Context, client *oauth2.Config) (*oauth2.Token, error) {
		return client.TokenSource(ctx, &oauth2.Token{RefreshToken: refreshToken}).Token()
	})
}

// errorCode matches the codes of OAuth. The rest of a provider's error may quote a token, so it is never logged.
var errorCode = regexp.MustCompile(`^[a-z_]{1,40}$`)

var dexRefusal = regexp.MustCompile(`^Refresh token (expired|is invalid or has already been claimed)`)

func (p *provider) redeem(ctx context.Context, request func(context.Context, *oauth2.Config) (*oauth2.Token, error)) (_ *oauth2.Token, err error) {
	client := p.oauth
	if client.ClientSecret, err = p.secret(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(oidc.ClientContext(ctx, withoutRedirects), tokenTimeout)
	defer cancel()
	token, err := request(ctx, &client)
	answer, answered := errors.AsType[*oauth2.RetrieveError](err)
	if !answered {
		return token, err
	}
	status := answer.Response.StatusCode
	// Dex has its own words for a refresh token that is no longer valid.
	isInvalid := answer.ErrorCode == "invalid_grant" || answer.ErrorCode == "invalid_request" && dexRefusal.MatchString(answer.ErrorDescription)
	if isInvalid && status < http.StatusInternalServerError && status != http.StatusTooManyRequests {
		return nil, errRefused
	}
	return nil, fmt.Errorf("the token endpoint answered %d %s", status, errorCode.FindString(answer.ErrorCode))
}

// count records how a sign-in or a refresh went at the provider.
func (p *provider) count(operation string, err error) {
	result := "ok"
	if errors.Is(err, errRefused) {
		result = "refused"
	} else if err != nil {
		result = "failed"
	}
	p.metrics.provider[operation][result].Inc()
}
