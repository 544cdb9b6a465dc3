package middleware

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"

	"github.com/sojourn-sessions/sojourn/client"
)

// Login starts a session for a user whom the application has authenticated, and sets the
// cookie. The request's own session ends, which prevents session
// fixation; its attributes carry over if it was anonymous or the same user's.
//
// Login fills in Client unless it is given, and ignores Replaces and IdempotencyKey.
// Like every helper that sets the cookie, it must be called before the answer is written.
func (s *Sessions) Login(w http.ResponseWriter, r *http.Request, session client.NewSession) error {
	return s.login(w, r, session, nil)
}

// LoginAndRemember is [Sessions.Login] for "remember me": the cookie outlasts the browser, until the
// session's absolute deadline. Say for how long, with either timeout or with a policy.
// The session gets the attribute "go:remember".
func (s *Sessions) LoginAndRemember(w http.ResponseWriter, r *http.Request, session client.NewSession) error {
	session.IdleTimeoutSeconds = cmp.Or(session.IdleTimeoutSeconds, session.AbsoluteTimeoutSeconds)
	return s.login(w, r, session, true)
}

// login stores remember under rememberAttribute. A nil removes the mark of an earlier login.
func (s *Sessions) login(w http.ResponseWriter, r *http.Request, session client.NewSession, remember any) error {
	if session.UserID == "" {
		return fmt.Errorf("%w: a login needs a user id", client.ErrInvalid)
	}
	attributes := map[string]any{rememberAttribute: remember}
	maps.Copy(attributes, session.Attributes)
	session.Attributes = attributes
	intent := client.IntentLogin
	if session.RequireReplaced {
		intent = client.IntentRenew
	}
	view, _ := s.loaded(r)
	return s.commit(w, r, view, newCommit(intent, session))
}

// ChangePrivilege gives the logged-in user a new session and cookie, as after a change of role. The old token
// stops working at once. What session leaves out stays as it was. The timeouts start afresh only
// if it names another policy or user. Another user makes it an impersonation, which ends when either is revoked.
//
// If the session has ended or been replaced meanwhile, the user has gained nothing, and ChangePrivilege returns
// [client.ErrSessionNotFound]. Without a user it returns [ErrLoginRequired].
func (s *Sessions) ChangePrivilege(w http.ResponseWriter, r *http.Request, session client.NewSession) error {
	view, err := s.readUser(r)
	if err != nil {
		return err
	}
	return s.commit(w, r, view, newCommit(client.IntentRenew, session))
}

// ChangeID gives the logged-in user a new id and cookie, and changes nothing else.
// If the session has ended or been replaced meanwhile, it does nothing.
func (s *Sessions) ChangeID(w http.ResponseWriter, r *http.Request) error {
	return ifDropped(s.ChangePrivilege(w, r, client.NewSession{}), nil)
}

// RecordSecondFactor adds a method, such as "otp", to the session's AuthMethods, and sets a new cookie.
// Unless the request's login is still live, it records nothing and returns [ErrLoginRequired].
func (s *Sessions) RecordSecondFactor(w http.ResponseWriter, r *http.Request, method string) error {
	return ifDropped(s.ChangePrivilege(w, r, client.NewSession{AuthMethods: []string{method}}), ErrLoginRequired)
}

// Patch changes the request's session. A visitor who has none gets an anonymous one, and its
// cookie. The request must have gone through [Sessions.Load].
//
// If the session has ended or been replaced meanwhile, Patch does nothing.
// With IfVersion it then returns [client.ErrSessionNotFound].
func (s *Sessions) Patch(w http.ResponseWriter, r *http.Request, patch client.Patch) error {
	view, loaded := s.loaded(r)
	if !loaded {
		return errors.New("sojourn: Patch needs a request that went through Load or Require")
	}
	commit := newCommit(client.IntentSave, client.NewSession{Attributes: patch.Attributes, IdleTimeoutSeconds: patch.IdleTimeoutSeconds})
	if patch.IfVersion != 0 {
		commit.IfVersion = patch.IfVersion
		return s.commit(w, r, view, commit)
	}
	if view.State == client.StateNone && len(commit.Set) == 0 {
		if len(commit.Remove) > 0 && patch.IdleTimeoutSeconds == 0 {
			return nil // there is nothing to remove from
		}
		commit.ResendCookie = true // an empty patch asks for a session
	}
	return ifDropped(s.commit(w, r, view, commit), nil)
}

// Logout ends the session of each of the request's cookies, and clears the cookie. If a newer login has replaced
// the cookie, that login stays. After an error a session may still be live, so the cookie stays and the user can try again.
func (s *Sessions) Logout(w http.ResponseWriter, r *http.Request) error {
	view, _ := s.loaded(r)
	return ifDropped(s.commit(w, r, view, client.BrowserCommit{Intent: client.IntentLogout}), nil)
}

// LogoutEverywhere ends every session of the logged-in user and clears the cookie.
// Without a user it returns [ErrLoginRequired].
func (s *Sessions) LogoutEverywhere(w http.ResponseWriter, r *http.Request) error {
	view, err := s.readUser(r)
	if err != nil {
		return err
	}
	if _, err := s.client.RevokeOthers(r.Context(), view.Session.UserID, view.Session.ID); err != nil {
		return err
	}
	return ifDropped(s.commit(w, r, view, client.BrowserCommit{Intent: client.IntentLogout}), nil)
}

// ifDropped returns replacement if err is that of a dropped commit, and otherwise err.
func ifDropped(err, replacement error) error {
	if errors.Is(err, client.ErrSessionNotFound) {
		return replacement
	}
	return err
}
