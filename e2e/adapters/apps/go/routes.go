package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"log"
	"net/http"
	"strconv"
	"strings"

	"github.com/sojourn-sessions/sojourn/client"
	"github.com/sojourn-sessions/sojourn/client/middleware"
)

// namespace keeps this application's attributes apart from those of others that share the session.
const namespace = "go:"

type application struct {
	sojourn  *client.Client
	sessions *middleware.Sessions
	// lifetimeSeconds is the idle timeout of logins, or zero for the policy's.
	lifetimeSeconds int
}

func (a application) routes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /plain", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok") })
	mux.HandleFunc("GET /me", a.me)
	mux.HandleFunc("GET /passive/me", a.me)
	mux.Handle("POST /passive/set", action(a.set))
	mux.Handle("GET /private", a.sessions.Require(http.HandlerFunc(a.private)))
	mux.Handle("POST /set", action(a.set))
	mux.Handle("POST /remove", action(func(w http.ResponseWriter, r *http.Request) error {
		return a.store(w, r, r.FormValue("name"), nil)
	}))
	mux.Handle("POST /set-unserializable", action(func(w http.ResponseWriter, r *http.Request) error {
		return a.store(w, r, r.FormValue("name"), make(chan int))
	}))
	mux.HandleFunc("POST /stream", a.stream)
	mux.Handle("POST /login", action(a.login))
	mux.Handle("POST /impersonate", action(func(w http.ResponseWriter, r *http.Request) error {
		return a.sessions.ChangePrivilege(w, r, client.NewSession{UserID: r.FormValue("username")})
	}))
	mux.Handle("POST /stop-impersonating", action(a.stopImpersonating))
	mux.Handle("POST /logout", action(a.sessions.Logout))
	mux.Handle("POST /logout-and-set", action(a.logoutAndSet))
	mux.Handle("POST /change-id", action(a.sessions.ChangeID))
	mux.Handle("POST /second-factor", action(a.secondFactor))
	mux.Handle("POST /remember-cookie", action(func(w http.ResponseWriter, r *http.Request) error {
		return a.store(w, r, "my_header", r.Header.Get("Cookie"))
	}))
	mux.Handle("POST /timeout", action(a.timeout))
	mux.Handle("GET /devices", a.sessions.Require(http.HandlerFunc(a.devices)))
	mux.Handle("POST /logout-others", a.sessions.Require(action(a.logoutOthers)))
	mux.Handle("POST /logout-everywhere", action(a.sessions.LogoutEverywhere))
	return mux
}

// action answers 204, or with the status that suits its error.
type action func(http.ResponseWriter, *http.Request) error

func (do action) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch err := do(w, r); {
	case err == nil:
		w.WriteHeader(http.StatusNoContent)
	case errors.Is(err, client.ErrTooLarge): // WriteError would answer 413
		log.Print(err)
		w.WriteHeader(http.StatusInternalServerError)
	default:
		middleware.WriteError(w, r, err)
	}
}

func (a application) me(w http.ResponseWriter, r *http.Request) {
	session, _ := a.sessions.Current(r)
	var user *string
	if session.UserID != "" {
		user = &session.UserID
	}
	attributes := client.Attributes{}
	for name, value := range session.Attributes {
		if strings.HasPrefix(name, namespace+"my_") {
			attributes[strings.TrimPrefix(name, namespace)] = value
		}
	}
	writeJSON(w, map[string]any{"user": user, "attributes": attributes})
}

func (a application) private(w http.ResponseWriter, r *http.Request) {
	session, _ := a.sessions.Current(r)
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	_, _ = io.WriteString(w, session.UserID)
}

func (a application) set(w http.ResponseWriter, r *http.Request) error {
	return a.store(w, r, r.FormValue("name"), json.RawMessage(r.FormValue("value")))
}

func (a application) store(w http.ResponseWriter, r *http.Request, name string, value any) error {
	return a.sessions.Patch(w, r, client.Patch{Attributes: map[string]any{namespace + name: value}})
}

func (a application) stream(w http.ResponseWriter, r *http.Request) {
	if err := a.set(w, r); err != nil {
		middleware.WriteError(w, r, err)
		return
	}
	_, _ = io.WriteString(w, "first\n")
	_ = http.NewResponseController(w).Flush()
	_, _ = io.WriteString(w, "last\n")
}

func (a application) login(w http.ResponseWriter, r *http.Request) error {
	if r.FormValue("password") != "secret" {
		return middleware.ErrLoginRequired
	}
	seconds, _ := strconv.Atoi(r.FormValue("seconds"))
	return a.sessions.Login(w, r, client.NewSession{UserID: r.FormValue("username"), IdleTimeoutSeconds: cmp.Or(seconds, a.lifetimeSeconds)})
}

func (a application) stopImpersonating(w http.ResponseWriter, r *http.Request) error {
	session, _ := a.sessions.Current(r)
	if session.Impersonator == "" {
		return middleware.ErrLoginRequired
	}
	return a.sessions.ChangePrivilege(w, r, client.NewSession{UserID: session.Impersonator})
}

func (a application) logoutAndSet(w http.ResponseWriter, r *http.Request) error {
	if err := a.sessions.Logout(w, r); err != nil {
		return err
	}
	return a.set(w, r)
}

func (a application) secondFactor(w http.ResponseWriter, r *http.Request) error {
	if err := a.sessions.RecordSecondFactor(w, r, r.FormValue("method")); err != nil {
		return err
	}
	return a.store(w, r, "my_verified", true)
}

func (a application) timeout(w http.ResponseWriter, r *http.Request) error {
	seconds, err := strconv.Atoi(r.FormValue("seconds"))
	if err != nil {
		return err
	}
	return a.sessions.Patch(w, r, client.Patch{IdleTimeoutSeconds: seconds})
}

func (a application) devices(w http.ResponseWriter, r *http.Request) {
	current, _ := a.sessions.Current(r)
	var devices []map[string]any
	for session, err := range a.sojourn.UserSessions(r.Context(), current.UserID) {
		if err != nil {
			middleware.WriteError(w, r, err)
			return
		}
		devices = append(devices, map[string]any{
			"id": session.ID, "current": session.ID == current.ID, "ip": session.Client.IP, "userAgent": session.Client.UserAgent,
		})
	}
	writeJSON(w, devices)
}

func (a application) logoutOthers(_ http.ResponseWriter, r *http.Request) error {
	current, _ := a.sessions.Current(r)
	_, err := a.sojourn.RevokeOthers(r.Context(), current.UserID, current.ID)
	return err
}

func writeJSON(w http.ResponseWriter, value any) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(value) //nolint:errchkjson // only a browser that has left can fail it
}
