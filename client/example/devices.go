package main

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"net/http"

	"github.com/sojourn-sessions/sojourn/client"
	"github.com/sojourn-sessions/sojourn/client/middleware"
)

// errAnotherUsersPage refuses a form from a tab that stayed open while another user logged in.
// The cookie names the new user, whose devices the form was never about.
var errAnotherUsersPage = errors.New("the form is another user's")

func (s shop) showDevices(w http.ResponseWriter, r *http.Request) {
	session, _ := s.sessions.Current(r)
	view := page{Session: session, Signature: s.sign(session.UserID)}
	for device, err := range s.sojourn.UserSessions(r.Context(), session.UserID) {
		if err != nil {
			fail(w, r, err)
			return
		}
		view.Devices = append(view.Devices, device)
	}
	render(w, http.StatusOK, "devices", view)
}

func (s shop) logoutDevice(_ http.ResponseWriter, r *http.Request) error {
	session, _ := s.sessions.Current(r)
	if session.UserID != r.PostFormValue("user") {
		return errAnotherUsersPage
	}
	// The id comes from the browser. This call ends the session only if it is the user's own.
	err := s.sojourn.RevokeUserSession(r.Context(), session.UserID, r.PathValue("id"))
	if errors.Is(err, client.ErrSessionNotFound) {
		return nil
	}
	return err
}

func (s shop) logoutEverywhere(w http.ResponseWriter, r *http.Request) error {
	switch session, _ := s.sessions.Current(r); session.UserID {
	case "":
		return s.confirmLoggedOut(r)
	case r.PostFormValue("user"):
		return s.sessions.LogoutEverywhere(w, r)
	default:
		return errAnotherUsersPage
	}
}

// confirmLoggedOut answers a second click, whose session the first click has ended. It succeeds if the form's
// user has no session left. Without the signature, anyone could ask here who is logged in.
func (s shop) confirmLoggedOut(r *http.Request) error {
	user := r.PostFormValue("user")
	if !hmac.Equal([]byte(r.PostFormValue("signature")), []byte(s.sign(user))) {
		return middleware.ErrLoginRequired
	}
	for _, err := range s.sojourn.UserSessions(r.Context(), user) {
		return cmp.Or(err, middleware.ErrLoginRequired)
	}
	return nil
}

func (s shop) sign(user string) string {
	mac := hmac.New(sha256.New, s.formKey)
	mac.Write([]byte(user))
	return hex.EncodeToString(mac.Sum(nil))
}
