package gateway

import (
	"cmp"
	"errors"
	"net/http"
	"net/url"
	"slices"

	"github.com/sojourn-sessions/sojourn/internal/session"
)

// startLink leads to the provider without a stop. Links are absolute, because a proxy may show a page on another host.
func (g *Gateway) startLink(text, back, prompt string) link {
	return link{text, g.Site.absolute(startPath) + "?" + url.Values{"rd": {back}, "prompt": {prompt}}.Encode()}
}

// switchLink signs out first where that is possible, because Keycloak answers prompt=login by asking for the same user's password.
func (g *Gateway) switchLink(back string) link {
	const text = "Use another account"
	if g.provider.endSession == nil {
		return g.startLink(text, back, "login")
	}
	return link{text, g.signOutLink().URL + "?rd=" + url.QueryEscape(back)}
}

func (g *Gateway) signOutLink() link { return link{"Sign out", g.Site.absolute(signOutPath)} }

// signInPage is the body of a check's 401. Traefik, Caddy and Envoy show it, and it moves on by itself.
func (g *Gateway) signInPage(r *http.Request, back string, needed stepUp) page {
	query := needed.query()
	query.Set("rd", back)
	address := g.Site.absolute(signInPath) + "?" + query.Encode()
	p := page{Status: http.StatusUnauthorized, Title: "Sign in first", Links: []link{{"Sign in", address}}, Forward: address}
	if !isRepeatable(r) {
		p.Forward = ""
		p.Text = []string{"What you submitted has not been sent on. Sign in from another tab, then reload this one to send it again."}
	}
	return p
}

func (g *Gateway) alreadySignedInPage(v visitor, back string) page {
	return page{
		Status: http.StatusOK, Title: "You are signed in", Account: v.Profile.name(v.Session.UserID),
		Text:  []string{"If you keep coming back to this page, this account may have no access there, or the site may not receive the sign-in's cookie."},
		Links: []link{{"Continue", g.Site.absolute(back)}, g.switchLink(back), g.signOutLink()},
	}
}

func (g *Gateway) refusalPage(subject string, who profile, asked []Rule, back string) page {
	p := page{
		Status: http.StatusForbidden, Title: "You do not have access", Account: who.name(subject),
		Text:  []string{"This account is not allowed here. Ask the site's administrator for access, or use another account."},
		Links: []link{g.switchLink(back), g.signOutLink()},
	}
	rules := append([]Rule{g.Rule}, asked...)
	if who.Email == "" && slices.ContainsFunc(rules, func(rule Rule) bool { return !rule.admitsAddress("") }) {
		p.Text = append(p.Text, "Your identity provider has not said that your email address is verified, so the address does not count.")
	}
	if who.GroupsWithheld {
		p.Text = append(p.Text, "Your identity provider has left out your groups, because there are too many.")
	}
	return p
}

// endings says in a user's words why a session was revoked.
var endings = map[string]string{
	"logout":      "You signed out.",
	"limit":       "You signed in on too many devices, so the oldest sign-in was ended.",
	"admin":       "This device was signed out, by you from another device or by an administrator.",
	"locked":      "An administrator has locked your account.",
	"upstream":    "Your identity provider ended your session. You may have signed out there, or your account may have been disabled.",
	"token_reuse": "Your session was ended because someone else may have had a copy of it.",
}

func (g *Gateway) signedOutPage(status int, reason, back string) page {
	// After these endings the provider's own session proves nothing: someone else may hold this browser.
	prompt := ""
	if slices.Contains([]string{"logout", "admin", "locked", "token_reuse"}, reason) {
		prompt = "login"
	}
	return page{
		Status: status, Title: "You are signed out", Links: []link{g.startLink("Sign in again", back, prompt)},
		Text: []string{cmp.Or(endings[reason], "Your session has ended.")},
	}
}

func confirmSignOutPage(r *http.Request, back string) page {
	p := page{Status: http.StatusOK, Title: "Sign out?", Text: []string{"You have not been signed out yet."}, SignOut: back}
	if r.Method != http.MethodGet || !wantsPage(r) {
		p.Status = http.StatusForbidden
	}
	p.Links = []link{{"Stay signed in", "/"}}
	return p
}

func (g *Gateway) stalePage(back string) page {
	return page{
		Status: http.StatusBadRequest, Title: "That sign-in is no longer valid", Links: []link{g.startLink("Try again", back, "")},
		Text: []string{"It has been used already, took too long, or began in another browser or under another host name. If this happens again, check that your browser accepts cookies."},
	}
}

// providerErrorPage never shows the provider's description, which anyone can put into a link.
func (g *Gateway) providerErrorPage(code, back string) page {
	p := page{
		Status: http.StatusBadGateway, Title: "You could not be signed in", Links: []link{g.startLink("Try again", back, "")},
		Text: []string{"Your identity provider did not give a usable answer. If this goes on, tell the site's administrator."},
	}
	if code != "" {
		p.Status, p.Text = http.StatusForbidden, []string{"Your identity provider cancelled or refused the sign-in (" + code + ")."}
		p.Links = append(p.Links, g.switchLink(back))
	}
	return p
}

func (g *Gateway) signInRefusedPage(err error, account, back string) page {
	p := page{Status: http.StatusForbidden, Title: "You could not be signed in", Account: account}
	p.Links = []link{g.startLink("Try again", back, ""), g.switchLink(back), g.signOutLink()}
	switch {
	case errors.Is(err, session.ErrUserLocked):
		p.Text = []string{endings["locked"]}
	case errors.Is(err, session.ErrSessionLimit):
		p.Text = []string{"You are signed in on too many devices. Sign out on one of them first."}
	case errors.Is(err, errTooWeak):
		p.Text = []string{"That page needs a more recent or a stronger sign-in, such as a second factor, and your identity provider did not confirm one."}
	case errors.Is(err, session.ErrSessionEnded):
		p.Text = []string{"Your earlier sign-in was ended, and your identity provider did not ask you for a new one. Sign out, then sign in again."}
	case errors.Is(err, session.ErrRateLimited):
		p.Status, p.Text = http.StatusTooManyRequests, []string{"You have signed in very often. Wait a moment."}
	case errors.Is(err, session.ErrTooLarge):
		p.Text = []string{"Your account is in more groups than a session can hold. Tell the site's administrator."}
	default:
		p.Status, p.Text = http.StatusServiceUnavailable, []string{"The site's sign-in is not set up correctly. Its log says why."}
	}
	return p
}

func badRulePage(err error) page {
	return page{Status: http.StatusForbidden, Title: "This page's rule cannot be read", Text: []string{"Tell the site's administrator: " + err.Error() + "."}}
}

// unavailable is no verdict, so it leaves the cookie alone.
func (g *Gateway) unavailable(w http.ResponseWriter, r *http.Request, err error) {
	cause, links := "The session store cannot be reached.", []link(nil)
	if errors.Is(err, errProviderDown) { // a new sign-in helps if the provider fails only on this session's token
		cause, links = "Your identity provider cannot be reached.", []link{g.startLink("Sign in again", "/", "")}
	} else if r.Context().Err() == nil {
		g.warn("cannot answer a request", "error", err)
	}
	text := []string{cause + " You have not been signed out. Reload this page to try again."}
	if g.Application != nil && !isRepeatable(r) && g.routes[r.URL.Path] == nil {
		text = append(text, "What you submitted has not been carried out. A reload submits it again.")
	}
	w.Header().Set("Retry-After", "5")
	g.show(w, r, page{Status: http.StatusServiceUnavailable, Title: "Try again in a moment", Links: links, Text: text})
}
