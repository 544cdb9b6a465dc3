package gateway

import (
	"crypto/sha256"
	_ "embed" // for the pages
	"encoding/base64"
	"html/template"
	"net/http"
	"strings"
)

var (
	//go:embed pages/page.html
	pageSource string
	//go:embed pages/style.css
	style string

	// The style is inside each page, because a proxy may show the page at an application's address.
	pageTemplate = template.Must(template.New("page").Funcs(template.FuncMap{
		"style": func() template.CSS { return template.CSS(style) }, //nolint:gosec // it is the embedded file
	}).Parse(pageSource))
	styleHash     = sha256.Sum256([]byte(style))
	contentPolicy = "default-src 'none'; base-uri 'none'; frame-ancestors 'none'; img-src data:; style-src 'sha256-" +
		base64.StdEncoding.EncodeToString(styleHash[:]) + "'"
)

// page is anything that the gateway shows to a person.
type page struct {
	Status  int
	Title   string
	Account string // who is signed in
	Text    []string
	Links   []link // the first is the main way on
	Forward string // where the browser goes by itself
	SignOut string // if set, the page has a sign-out button that returns to this address
	Devices []device
}

type link struct{ Text, URL string }

// show writes a page, or only its words if no person will see it.
func (g *Gateway) show(w http.ResponseWriter, r *http.Request, p page) {
	header := w.Header()
	header.Set("Cache-Control", "no-store")
	if !wantsPage(r) && p.Devices == nil {
		http.Error(w, strings.Join(append([]string{p.Title + "."}, p.Text...), " "), p.Status)
		return
	}
	header.Set("Content-Type", "text/html; charset=utf-8")
	header.Set("Content-Security-Policy", contentPolicy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "same-origin") // the callback's address holds a code
	w.WriteHeader(p.Status)
	_ = pageTemplate.Execute(w, p) // it fails only if the client has gone
}

// redirect also has the address in its body, since a proxy's error page may replace the status.
func (g *Gateway) redirect(w http.ResponseWriter, r *http.Request, address string) {
	status := http.StatusFound
	if r.Method == http.MethodPost {
		status = http.StatusSeeOther
	}
	w.Header().Set("Location", address)
	g.show(w, r, page{Status: status, Title: "One moment", Forward: address, Links: []link{{"Continue", address}}})
}
