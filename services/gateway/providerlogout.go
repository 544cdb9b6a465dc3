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
	returnTo, state, needsIDToken := g.Site.callback.String(), g.secrets.seal(signOutPurpose, back), false
	switch {
	case !p.refusesLogout(ctx, returnTo):
	case p.refusesLogout(ctx, ""): // as Okta does, so its answers say nothing about the addresses
		needsIDToken = true
	case p.refusesLogout(ctx, g.Site.absolute(back)):
		returnTo, state = "", ""
	default:
		returnTo, state = g.Site.absolute(back), ""
	}
	if address := p.logoutURL(idToken, returnTo, state); idToken != "" && len(address) <= maxLocationBytes {
		return address
	} else if needsIDToken {
		return ""
	}
	return p.logoutURL("", returnTo, state)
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

// refusesLogout tries the provider's logout page for no user, with an address to return to.
// A provider that does not know the address shows an error, and would leave a user signed in.
func (p *provider) refusesLogout(ctx context.Context, returnTo string) bool {
	if refused, known := p.logoutProbes.Get(returnTo); known {
		return refused
	}
	ctx, cancel := context.WithTimeout(ctx, documentTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, p.logoutURL("", returnTo, ""), nil)
	if err != nil {
		return false
	}
	response, err := p.client.Do(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	refused := response.StatusCode == http.StatusBadRequest
	p.logoutProbes.Add(returnTo, refused)
	return refused
}
