package main

import (
	_ "embed"
	"html/template"
	"log"
	"net/http"

	"github.com/sojourn-sessions/sojourn/client"
)

//go:embed pages.html
var source string

var pages = template.Must(template.New("").Parse(source))

type page struct {
	Session  client.Session
	Products []product
	Devices  []client.Session
	Error    errorPage
	// Signature shows that the page was made for the session's user.
	Signature string
	LoggedOut bool
}

type product struct {
	Name   string
	InCart bool
}

func render(w http.ResponseWriter, status int, name string, view page) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	if err := pages.ExecuteTemplate(w, name, view); err != nil {
		log.Printf("rendering %s: %v", name, err)
	}
}
