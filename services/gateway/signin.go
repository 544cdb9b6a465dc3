package gateway

import (
	"crypto/rand"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"github.com/sojourn-sessions/sojourn/internal/session"
)

const (
	flowTime    = time.Hour // how long a user may take at the provider
	flowPurpose = "sign-in"
)

// flow is one sign-in on its way through the provider. It travels sealed in the state, so a visitor costs Redis nothing.
type flow struct {
	Nonce     string       `json:"n"`
	Verifier  string       `json:"v"`
	Binding   string       `json:"b"` // the value of the browser's binding cookie
	StartedAt session.Time `json:"t"`
	Return    string       `json:"r"`
	StepUp    stepUp       `json:"s,omitzero"`
	Forced    bool         `json:"f,omitzero"` // the provider was told not to rely on its own session
	NoGroups  bool         `json:"g,omitzero"` // the provider has refused the scope groups
}

// start serves /oauth2/start and /oauth2/sign_in.
func (g *Gateway) start(w http.ResponseWriter, r *http.Request) {
	if !wantsPage(r) {
		http.Error(w, "Sign in first.", http.StatusUnauthorized)
		return
	}
	_, rest := splitReturn(r.URL.RawQuery)
	asked, err := parseDemands(rest)
	if err != nil {
		g.show(w, r, badRulePage(err))
		return
	}
	v, err := g.readVisitor(r.Context(), g.Cookies.sessions(r), false)
	if err != nil {
		g.unavailable(w, r, err)
		return
	}
	f := flow{Return: g.Site.returnAddress(r, requestedReturn(r)), StepUp: asked.stepUp}
	if query, _ := url.ParseQuery(rest); query.Has("prompt") { // the user has followed a link on one of the gateway's pages
		f.Forced = query.Get("prompt") == "login"
		g.goToProvider(w, r, f)
		return
	}
	if !v.signedIn {
		g.signIn(w, r, v, f)
		return
	}
	if missed := g.missedStepUp(v.Session, stepUpMemory); f.StepUp.isZero() && !missed.isMetBy(v.identity, v.Session.AuthenticatedAt) {
		f.StepUp = missed
	}
	// For acr_values alone the provider may ask for just the missing factor. If it asks for nothing, the callback insists.
	f.Forced = !stepUp{MaxAge: f.StepUp.MaxAge}.isMetBy(v.identity, v.Session.AuthenticatedAt)
	target, _ := url.Parse(g.Site.absolute(f.Return)) // it has been parsed before
	switch {
	case !f.StepUp.isMetBy(v.identity, v.Session.AuthenticatedAt):
		g.goToProvider(w, r, f)
	case !g.Rule.admits(v.Profile):
		g.show(w, r, g.refusalPage(v.Session.UserID, v.Profile, nil, f.Return))
	case r.URL.Path == signInPath, !g.Cookies.reaches(target.Hostname(), g.Site):
		// A proxy has sent a signed-in user here: after a 403, or from a host that gets no cookie. Sending them back would loop.
		g.show(w, r, g.alreadySignedInPage(v, f.Return))
	default:
		g.goToProvider(w, r, f)
	}
}

// signIn sends a browser that has no session to the provider. If someone has ended its session, it first says so.
func (g *Gateway) signIn(w http.ResponseWriter, r *http.Request, v visitor, f flow) {
	switch {
	case v.EndReason != "":
		g.Cookies.clear(w, g.Cookies.name)
		g.show(w, r, g.signedOutPage(http.StatusUnauthorized, v.EndReason, f.Return))
	case g.Cookies.isSignedOut(r):
		g.show(w, r, g.signedOutPage(http.StatusUnauthorized, "logout", f.Return))
	default:
		g.goToProvider(w, r, f)
	}
}

func (g *Gateway) goToProvider(w http.ResponseWriter, r *http.Request, f flow) {
	f.Nonce, f.Verifier, f.Binding, f.StartedAt = rand.Text(), oauth2.GenerateVerifier(), g.Cookies.bind(w, r), now()
	parameters := f.StepUp.query()
	if f.StepUp.MaxAge == nil {
		// Only max_age obliges a provider to say when the user authenticated, and a revocation since then must refuse them.
		parameters.Set("max_age", strconv.Itoa(int(g.store.Catalog.NotBeforeTime().Seconds())))
	}
	if f.Forced && g.Issuer == googleIssuer {
		parameters.Set("prompt", "select_account") // Google has no prompt=login
	} else if f.Forced {
		parameters.Set("prompt", "login")
	}
	if f.NoGroups {
		parameters.Set("scope", strings.Join(scopesToAsk(nil, nil), " "))
	}
	options := []oauth2.AuthCodeOption{oidc.Nonce(f.Nonce), oauth2.S256ChallengeOption(f.Verifier)}
	for name := range parameters {
		options = append(options, oauth2.SetAuthURLParam(name, parameters.Get(name)))
	}
	g.redirect(w, r, g.provider.oauth.AuthCodeURL(g.secrets.seal(flowPurpose, f), options...))
}
