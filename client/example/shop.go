package main

import (
	"crypto/rand"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/sojourn-sessions/sojourn/client"
	"github.com/sojourn-sessions/sojourn/client/middleware"
)

var products = []string{"Compass", "Lantern", "Map"}

type shop struct {
	sojourn  *client.Client
	sessions *middleware.Sessions
	formKey  []byte // signs the user's name in forms; the instances of a real shop would share it
}

func newShop(sojourn *client.Client, https bool) (http.Handler, error) {
	// Insecure lets the shop be tried without TLS. A real one leaves it out.
	sessions, err := middleware.New(sojourn, middleware.Options{Insecure: !https, OnError: fail})
	if err != nil {
		return nil, err
	}
	s := shop{sojourn: sojourn, sessions: sessions, formKey: []byte(rand.Text())}
	mux := http.NewServeMux()
	mux.Handle("GET /{$}", sessions.Load(http.HandlerFunc(s.showProducts)))
	mux.Handle("POST /cart", sessions.Load(action(s.changeCart, "/")))
	mux.Handle("POST /login", action(s.login, "/"))
	mux.Handle("POST /logout", action(sessions.Logout, "/"))
	mux.Handle("GET /devices", sessions.Require(http.HandlerFunc(s.showDevices)))
	mux.Handle("POST /devices/{id}/logout", sessions.Require(action(s.logoutDevice, "/devices")))
	mux.Handle("POST /logout-everywhere", sessions.Load(action(s.logoutEverywhere, "/?logged-out")))
	mux.Handle("/", noSuchPage)
	protection := http.NewCrossOriginProtection()
	protection.SetDenyHandler(otherSite)
	return protection.Handler(mux), nil
}

// action handles a form, and then sends the browser to the next page.
func action(do func(http.ResponseWriter, *http.Request) error, next string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := do(w, r); err != nil {
			fail(w, r, err)
			return
		}
		http.Redirect(w, r, next, http.StatusSeeOther)
	})
}

func (s shop) showProducts(w http.ResponseWriter, r *http.Request) {
	session, _ := s.sessions.Current(r)
	view := page{Session: session, LoggedOut: session.UserID == "" && r.URL.Query().Has("logged-out")}
	for _, name := range products {
		_, inCart := session.Attributes["cart:"+name]
		view.Products = append(view.Products, product{Name: name, InCart: inCart})
	}
	render(w, http.StatusOK, "products", view)
}

var errNoSuchProduct = errors.New("no such product")

// changeCart keeps each product in an attribute of its own, so that two tabs never
// overwrite each other's changes.
func (s shop) changeCart(w http.ResponseWriter, r *http.Request) error {
	name := r.PostFormValue("product")
	if !slices.Contains(products, name) {
		return errNoSuchProduct
	}
	var value any // nil removes the attribute
	if r.PostFormValue("change") == "add" {
		value = true
	}
	return s.sessions.Patch(w, r, client.Patch{Attributes: map[string]any{"cart:" + name: value}})
}

var errBadName = errors.New("not a user name")

func (s shop) login(w http.ResponseWriter, r *http.Request) error {
	// A real shop checks a password here. Sojourn keeps sessions; it does not authenticate.
	err := s.sessions.Login(w, r, client.NewSession{UserID: strings.TrimSpace(r.PostFormValue("name"))})
	if errors.Is(err, client.ErrInvalid) {
		return errBadName
	}
	return err
}
