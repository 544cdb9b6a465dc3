package main

import (
	"errors"
	"log"
	"net/http"

	"github.com/sojourn-sessions/sojourn/client"
	"github.com/sojourn-sessions/sojourn/client/middleware"
)

// errorPage is a page that says what went wrong, and what that means for the user.
type errorPage struct {
	status        int
	Title, Advice string
}

func (p errorPage) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	render(w, p.status, "errorPage", page{Error: p})
}

var (
	noSuchPage = errorPage{http.StatusNotFound, "There is no such page", "Check the address."}
	otherSite  = errorPage{http.StatusForbidden, "Nothing was done", "That form came from another site."}
)

// fail answers a request that ended in an error.
func fail(w http.ResponseWriter, r *http.Request, err error) {
	if errors.Is(err, middleware.ErrLoginRequired) && r.Method == http.MethodGet {
		http.Redirect(w, r, "/", http.StatusSeeOther) // to the login form
		return
	}
	p := errorPageFor(err)
	if p.status >= http.StatusInternalServerError {
		log.Printf("answering %d: %v", p.status, err)
	}
	p.ServeHTTP(w, r)
}

func errorPageFor(err error) errorPage {
	switch {
	case errors.Is(err, errAnotherUsersPage):
		return errorPage{http.StatusConflict, "Nothing was done", "That page was left open by another user, who is not logged in here."}
	case errors.Is(err, middleware.ErrLoginRequired):
		return errorPage{http.StatusUnauthorized, "Nothing was done",
			"Your session here had already ended. Your other devices may still be logged in. Log in and try again."}
	case errors.Is(err, client.ErrUserLocked):
		return errorPage{http.StatusForbidden, "This account is locked", "You were not logged in. Your cart is as you left it."}
	case errors.Is(err, client.ErrSessionLimit):
		return errorPage{http.StatusConflict, "This account is logged in on too many devices",
			"Log out on one of them, and try again. Your cart is as you left it."}
	case errors.Is(err, errBadName):
		return errorPage{http.StatusUnprocessableEntity, "That cannot be a user name", "Try letters and digits. Your cart is as you left it."}
	case errors.Is(err, errNoSuchProduct):
		return errorPage{http.StatusNotFound, "We do not sell that", "Your cart is as you left it."}
	case errors.Is(err, client.ErrRateLimited):
		return errorPage{http.StatusTooManyRequests, "Nothing was done", "Too many changes came at once. Try again in a moment."}
	case errors.Is(err, client.ErrUnavailable):
		return errorPage{http.StatusServiceUnavailable, "The shop is unavailable for a moment",
			"This does not log you out or empty your cart. Your last step may not have happened, so if it was a logout, repeat it."}
	default:
		return errorPage{http.StatusInternalServerError, "Something went wrong in the shop",
			"Your last step may not have happened, so if it was a logout, repeat it."}
	}
}
