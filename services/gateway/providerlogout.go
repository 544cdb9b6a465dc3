package gateway

import (
	"context"
	"net/http"
)

// maxLocationBytes leaves room for the other headers in the 4 KiB that nginx reads.
const maxLocationBytes = 3300

// providerLogout returns where a browser ends its session at the provider, or nothing if it cannot. The provider
// sends it back by way of the callback, which it is most likely to know, or else directly. idToken may be empty.
func (g *Gateway) providerLogout(ctx context.Context, idToken, back string) string {
	p := g.provider
	if p.endSession == nil {
		return ""
	}
	returnTo, state := g.Site.callback.String(), g.secrets.seal(signOutPurpose, back)
	withoutIDToken := p.logoutURL("", returnTo, state)
	switch answer := p.probeLogout(ctx, returnTo); {
	case answer == logoutAccepted:
	case answer == logoutRedirectsToError: // Ory Hydra takes an address only along with an ID token
		withoutIDToken = p.logoutURL("", "", "")
	case p.probeLogout(ctx, "") != logoutAccepted: // Okta takes no logout at all without one
		withoutIDToken = ""
	default:
		if returnTo, state = g.Site.absolute(back), ""; p.probeLogout(ctx, returnTo) != logoutAccepted {
			returnTo = ""
		}
		withoutIDToken = p.logoutURL("", returnTo, state)
	}
	if address := p.logoutURL(idToken, returnTo, state); idToken != "" && len(address) <= maxLocationBytes {
		return address
	}
	return withoutIDToken
}

// logoutURL returns the provider's logout page. Any argument may be empty.
func (p *provider) logoutURL(idToken, returnTo, state string) string {
	address, query := *p.endSession, p.endSession.Query()
	for name, value := range map[string]string{
		"client_id": p.oauth.ClientID, "id_token_hint": idToken, "post_logout_redirect_uri": returnTo, "state": state,
	} {
		if value != "" {
			query.Set(name, value)
		}
	}
	address.RawQuery = query.Encode()
	return address.String()
}

// logoutAnswer is what a provider makes of a logout that has no ID token.
type logoutAnswer int

const (
	logoutAccepted logoutAnswer = iota // or it did not say
	logoutRefused
	logoutRedirectsToError
)

// probeLogout tries the provider's logout page for no user, with an address to return to.
// A provider that does not know the address shows an error, and would leave a user signed in.
func (p *provider) probeLogout(ctx context.Context, returnTo string) logoutAnswer {
	answer, known := p.logoutProbes.Get(returnTo)
	if known {
		return answer
	}
	ctx, cancel := context.WithTimeout(ctx, documentTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, p.logoutURL("", returnTo, ""), nil)
	if err != nil {
		return logoutAccepted
	}
	response, err := withoutRedirects.Do(request)
	if err != nil {
		return logoutAccepted
	}
	defer response.Body.Close()
	if location, err := response.Location(); err == nil && location.Query().Has("error") {
		answer = logoutRedirectsToError
	} else if response.StatusCode == http.StatusBadRequest {
		answer = logoutRefused
	}
	p.logoutProbes.Add(returnTo, answer)
	return answer
}
