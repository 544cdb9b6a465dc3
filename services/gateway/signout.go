package gateway

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/sojourn-sessions/sojourn/internal/browser"
)

const (
	signOutPurpose = "sign-out"
	// maxFormBytes is small, because strangers can hold a thousand unfinished bodies open.
	maxFormBytes = 12 << 10
)

// signOut ends the browser's session, and then sends the browser to end the provider's.
func (g *Gateway) signOut(w http.ResponseWriter, r *http.Request) {
	r.Body = http.MaxBytesReader(w, r.Body, maxFormBytes)
	back := g.addressAfterSignOut(r)
	if !g.isSameOriginAction(r) {
		g.show(w, r, confirmSignOutPage(r, back))
		return
	}
	v, err := g.readVisitor(r.Context(), g.Cookies.sessions(r), false)
	if err == nil {
		err = g.endSession(context.WithoutCancel(r.Context()), v)
	}
	if err != nil {
		g.unavailable(w, r, err)
		return
	}
	g.Cookies.clear(w, g.Cookies.name)
	var kept tokens
	if v.signedIn {
		g.openAttribute(v.Session, tokensAttribute, &kept)
	}
	logout := g.providerLogout(r.Context(), kept.ID, back)
	if logout == "" || v.AuthTime == 0 {
		// No bar will hold, or the provider hears nothing. It may sign the browser straight back in, so the next sign-in waits for a click.
		g.Cookies.set(w, g.Cookies.name+signedOutSuffix, "1", 24*time.Hour)
	}
	g.redirect(w, r, cmp.Or(logout, back))
}

// endSession also bars the provider's session, which lives on if the browser never reaches the provider's logout.
func (g *Gateway) endSession(ctx context.Context, v visitor) error {
	var barErr error
	if v.State == browser.User {
		barErr = g.store.BarDevice(ctx, g.app.Caller, v.Session, now())
	}
	_, err := g.browsers.Commit(ctx, g.app, v.Visit, browser.Request{Intent: browser.Logout})
	return cmp.Or(err, barErr)
}

// addressAfterSignOut understands the links that were written for oauth2-proxy, whose rd is the provider's logout.
func (g *Gateway) addressAfterSignOut(r *http.Request) string {
	asked, _ := splitReturn(r.URL.RawQuery)
	asked = cmp.Or(asked, r.PostFormValue("rd"), r.Header.Get("X-Auth-Request-Redirect"))
	logout := g.provider.endSession
	if address, err := url.Parse(asked); err == nil && logout != nil && address.Host == logout.Host && address.Path == logout.Path {
		asked = address.Query().Get("post_logout_redirect_uri")
	}
	if g.Site.safe(asked) == "" {
		return signedOutPath
	}
	return g.Site.returnAddress(r, asked)
}

// isSameOriginAction is false for a request that another site may have caused, and for one that a browser makes by itself.
func (g *Gateway) isSameOriginAction(r *http.Request) bool {
	switch r.Method {
	case http.MethodPost:
		return g.sameOrigin.Check(r) == nil
	case http.MethodGet:
	default:
		return false
	}
	if site := r.Header.Get("Sec-Fetch-Site"); site != "" {
		isScript := r.Header.Get("Sec-Fetch-Dest") == "empty"
		return site == "same-origin" && r.Header.Get("Sec-Purpose") == "" && (isScript || !isSubresource(r))
	}
	// Browsers send Sec-Fetch-Site only over HTTPS and to localhost. All of them call themselves Mozilla.
	if from, err := url.Parse(cmp.Or(r.Header.Get("Origin"), r.Referer())); err != nil || from.String() != "" {
		return err == nil && (from.Host == r.Host || from.Host == g.Site.callback.Host)
	}
	return !strings.HasPrefix(r.UserAgent(), "Mozilla/")
}

// signedOut is where a sign-out ends by default.
func (g *Gateway) signedOut(w http.ResponseWriter, r *http.Request) {
	back := g.Site.returnAddress(r, requestedReturn(r))
	if strings.HasSuffix(back, signedOutPath) {
		back = "/"
	}
	switch v, err := g.readVisitor(r.Context(), g.Cookies.sessions(r), false); {
	case err != nil:
		g.unavailable(w, r, err)
	case v.signedIn:
		g.show(w, r, g.alreadySignedInPage(v, back))
	default:
		g.show(w, r, g.signedOutPage(http.StatusOK, cmp.Or(v.EndReason, "logout"), back))
	}
}
