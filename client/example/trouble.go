package main

import (
	"errors"
	"log"
	"net/http"

	"github.com/sojourn-sessions/sojourn/client"
	"github.com/sojourn-sessions/sojourn/client/middleware"
)

// trouble is a page that says what went wrong, and what that means for the user.
type trouble struct {
	status        int
	Title, Advice string
}

func (t trouble) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	render(w, t.status, "trouble", page{Trouble: t})
}

var (
	noSuchPage = trouble{http.StatusNotFound, "There is no such page", "Check the address."}
	otherSite  = trouble{http.StatusForbidden, "Nothing was done", "That form came from another site."}
)

// fail answers a request that ended in an error.
func fail(w http.ResponseWriter, r *http.Request, err error) {
	if errors.Is(err, middleware.ErrLoginRequired) && r.Method == http.MethodGet {
		http.Redirect(w, r, "/", http.StatusSeeOther) // to the login form
		return
	}
	t := troubleOf(err)
	if t.status >= http.StatusInternalServerError {
		log.Printf("answering %d: %v", t.status, err)
	}
	t.ServeHTTP(w, r)
}

func troubleOf(err error) trouble {
	switch {
	case errors.Is(err, errAnotherUsersPage):
		return trouble{http.StatusConflict, "Nothing was done", "That page was left open by another user, who is not logged in here."}
	case errors.Is(err, middleware.ErrLoginRequired):
		return trouble{http.StatusUnauthorized, "Nothing was done",
			"Your session here had already ended. Your other devices may still be logged in. Log in and try again."}
	case errors.Is(err, client.ErrUserLocked):
		return trouble{http.StatusForbidden, "This account is locked", "You were not logged in. Your cart is as you left it."}
	case errors.Is(err, client.ErrSessionLimit):
		return trouble{http.StatusConflict, "This account is logged in on too many devices",
			"Log out on one of them, and try again. Your cart is as you left it."}
	case errors.Is(err, errBadName):
		return trouble{http.StatusUnprocessableEntity, "That cannot be a user name", "Try letters and digits. Your cart is as you left it."}
	case errors.Is(err, errNoSuchProduct):
		return trouble{http.StatusNotFound, "We do not sell that", "Your cart is as you left it."}
	case errors.Is(err, client.ErrRateLimited):
		return trouble{http.StatusTooManyRequests, "Nothing was done", "Too many changes came at once. Try again in a moment."}
	case errors.Is(err, client.ErrUnavailable):
		return trouble{http.StatusServiceUnavailable, "The shop is unavailable for a moment",
			"This does not log you out or empty your cart. Your last step may not have happened, so if it was a logout, repeat it."}
	default:
		return trouble{http.StatusInternalServerError, "Something went wrong in the shop",
			"Your last step may not have happened, so if it was a logout, repeat it."}
	}
}
