package gateway

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
)

// The verdicts on a request, which are also the results of sojourn_gateway_checks_total.
const (
	allowed     = "allowed"
	noSession   = "no_session"
	needsStepUp = "step_up"
	notAllowed  = "forbidden"
	noVerdict   = "unavailable"
)

// check answers a reverse proxy's question about one request.
func (g *Gateway) check(w http.ResponseWriter, r *http.Request) {
	w.Header()["Cache-Control"] = []string{"no-store"}
	query, target := r.URL.RawQuery, strings.TrimPrefix(r.RequestURI, authPath)
	if r.URL.Path != authPath && r.URL.Path[len(authPath)] == '?' {
		// nginx escapes the question mark of auth_request /oauth2/auth?allowed_groups=staff in some configurations.
		query = r.URL.Path[len(authPath)+1:] + "&" + query
	}
	var asked demands
	if query != "" {
		var err error
		if asked, err = parseDemands(query); err != nil {
			g.warn("refusing a check whose rule cannot be read", "error", err)
			g.metrics.checks[notAllowed].Inc()
			g.show(w, r, badRulePage(err))
			return
		}
	}
	v, verdict, err := g.decide(r, asked)
	switch verdict {
	case allowed:
		g.setIdentity(w.Header(), v, asked.rules, checkHeaderBytes)
		if strings.HasPrefix(r.URL.Path, authPath+"/") {
			w.WriteHeader(http.StatusOK) // this is how Envoy asks, and it takes any other status for a refusal
		} else {
			w.WriteHeader(http.StatusAccepted)
		}
	case noVerdict:
		g.unavailable(w, r, err)
	default:
		back := g.Site.returnAddress(r, cmp.Or(r.Header.Get("X-Original-Url"), r.Header.Get("X-Forwarded-Uri"), target))
		if verdict == notAllowed {
			g.show(w, r, g.refusalPage(v.Session.UserID, v.Profile, asked.rules, back))
		} else {
			g.show(w, r, g.signInPage(r, back, asked.stepUp))
		}
	}
}

// decide returns an error only with noVerdict.
func (g *Gateway) decide(r *http.Request, asked demands) (v visitor, verdict string, err error) {
	v, err = g.authenticate(r)
	switch {
	case !v.signedIn:
		verdict = noSession
	case !g.Rule.admits(v.Profile) || slices.ContainsFunc(asked.rules, func(rule Rule) bool { return !rule.admits(v.Profile) }):
		verdict = notAllowed
	case !asked.stepUp.isMetBy(v.identity, v.Session.AuthenticatedAt):
		verdict = needsStepUp
		err = g.rememberStepUp(r.Context(), v.Session, asked.stepUp)
	default:
		verdict = allowed
	}
	if err != nil {
		verdict = noVerdict
	}
	if err == nil || r.Context().Err() == nil { // a browser that has left is no outage
		g.metrics.checks[verdict].Inc()
	}
	return v, verdict, err
}

// userinfo tells a page's script who is signed in, with all their groups.
func (g *Gateway) userinfo(w http.ResponseWriter, r *http.Request) {
	switch v, err := g.authenticate(r); {
	case err != nil:
		g.unavailable(w, r, err)
	case !v.signedIn:
		http.Error(w, "Nobody is signed in.", http.StatusUnauthorized)
	case !g.Rule.admits(v.Profile):
		g.show(w, r, g.refusalPage(v.Session.UserID, v.Profile, nil, "/"))
	default:
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		_ = json.NewEncoder(w).Encode(map[string]any{ // it fails only if the client has gone
			"user": v.Session.UserID, "email": v.Profile.Email, "preferredUsername": v.Profile.Username,
			"groups": v.Profile.Groups.names(),
		})
	}
}

// forbidden is the refusal as a page of its own, for nginx, which drops the body of a check's answer.
func (g *Gateway) forbidden(w http.ResponseWriter, r *http.Request) {
	back := g.Site.returnAddress(r, requestedReturn(r))
	switch v, err := g.readVisitor(r.Context(), g.Cookies.sessions(r), false); {
	case err != nil:
		g.unavailable(w, r, err)
	case v.signedIn:
		g.show(w, r, g.refusalPage(v.Session.UserID, v.Profile, nil, back))
	default:
		g.show(w, r, page{Status: http.StatusForbidden, Title: "You do not have access", Links: []link{g.startLink("Sign in", back, "")}})
	}
}
