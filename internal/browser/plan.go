package browser

import (
	"github.com/sojourn-sessions/sojourn/internal/session"
)

// Intent is what a request wants done to its session.
type Intent string

// The intents.
const (
	Save   Intent = "save"
	Login  Intent = "login"
	Renew  Intent = "renew" // a change of id, without a new login
	Logout Intent = "logout"
)

// Request is one commit.
type Request struct {
	Intent Intent
	// Nonce is a secret that is the same in each repeat of the request, and in no other.
	Nonce      string
	Attributes session.Attributes // a patch
	// DropAttributes leaves the old session's attributes behind, at a login or a renewal.
	DropAttributes bool
	UserID, Policy string
	Label          string // of a user's new session
	// The timeouts are cut to the longest that the policy allows. Zero leaves one as it is.
	IdleTimeoutSeconds, AbsoluteTimeoutSeconds int
	// LifetimeSeconds, unless zero, stands for both timeouts, and counts from this commit.
	LifetimeSeconds int
	Passive         bool // a save does not slide the session
	Authentication  session.Authentication
	Client          session.Client
	Privacy         session.Privacy
	// IfVersion, unless zero, makes a save fail with ErrVersionMismatch on any other version.
	IfVersion int64
	// ResendCookie asks a save to set the cookie although its token stays, because its lifetime has changed.
	ResendCookie bool
}

// Validate returns an ErrInvalid or an ErrTooLarge for a request that no visit could make right.
func (r *Request) Validate() error {
	namesLogin := r.UserID != "" || !r.Authentication.IsZero()
	switch {
	case r.Intent == Login && r.UserID == "":
		return session.Errorf(session.ErrInvalid, "a login needs userId")
	case namesLogin && r.Intent != Login && r.Intent != Renew:
		return session.Errorf(session.ErrInvalid, "userId and an authentication need the intent login or renew")
	case r.IfVersion != 0 && r.Intent != Save:
		return session.Errorf(session.ErrInvalid, "ifVersion needs the intent save")
	case r.Intent == Logout && r.Attributes != "":
		return session.Errorf(session.ErrInvalid, "a logout takes neither set nor remove; save those in a further commit")
	}
	if r.UserID != "" {
		if err := session.ValidateUserID(r.UserID); err != nil {
			return err
		}
	}
	if err := r.Authentication.Validate(); err != nil {
		return err
	}
	return r.Attributes.Validate()
}

// step is what a commit does to the store.
type step string

const (
	doNothing     step = "nothing"
	drop          step = "drop" // the request is too late to change anything
	createVisitor step = "create a visitor"
	patch         step = "patch"
	logIn         step = "log in"
	renew         step = "renew"
	// changePrivilege makes a session of another policy or user, but only in place of a live one.
	changePrivilege step = "change privilege"
	logOut          step = "log out"
)

// plan returns the step that a request calls for. Only a login may follow a session that has ended or
// been replaced under the request, because any other new cookie could overwrite a newer login's.
func plan(visit Visit, r *Request) step {
	otherUser := r.UserID != "" && r.UserID != visit.UserID
	otherPolicy := r.Policy != "" && r.Policy != visit.Policy
	provesNobody := !r.Authentication.IsZero() && visit.UserID == "" && r.UserID == ""
	switch {
	case r.Intent == Login:
		return logIn
	case r.Intent == Logout:
		return logOut
	case visit.State == Late && r.Intent == Renew:
		return renew // it may be the repeat of the renewal that replaced the session; the store drops any other
	case visit.State == Late, visit.State == ended, provesNobody:
		return drop
	case visit.State == None && (r.IfVersion != 0 || r.Intent == Renew && (otherUser || otherPolicy)):
		return drop
	case visit.State == None && r.Attributes.Settings() == "" && !r.ResendCookie:
		return doNothing
	case visit.State == None:
		return createVisitor
	case r.Intent == Save:
		return patch
	case otherUser || otherPolicy:
		return changePrivilege
	}
	return renew
}
