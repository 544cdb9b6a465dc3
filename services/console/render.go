package console

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"embed"
	"fmt"
	"html/template"
	"io/fs"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/sojourn-sessions/sojourn/internal/describe"
	"github.com/sojourn-sessions/sojourn/internal/session"
)

//go:embed pages static
var files embed.FS

const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

func setSecurityHeaders(header http.Header) {
	header.Set("Content-Security-Policy", contentPolicy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "same-origin")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	header.Set("Cache-Control", "no-store")
}

// serveStatic lets a file be cached for good only under its own hash. During an upgrade, a page may ask an older replica for a newer file.
func serveStatic(w http.ResponseWriter, r *http.Request) {
	known := staticPaths[r.PathValue("name")]
	if known == "" {
		http.NotFound(w, r)
		return
	} else if known == r.URL.RequestURI() {
		w.Header().Set("Cache-Control", "private, max-age=31536000, immutable")
	}
	http.ServeFileFS(w, r, files, "static/"+r.PathValue("name")) //nolint:gosec // it is one of the embedded files
}

var staticPaths = func() map[string]string {
	paths := map[string]string{}
	names, _ := fs.Glob(files, "static/*") // the pattern is valid
	for _, name := range names {
		content, _ := files.ReadFile(name) // it has just been listed
		paths[path.Base(name)] = fmt.Sprintf("/%s?v=%.6x", name, sha256.Sum256(content))
	}
	return paths
}()

func realmPath(realm string) string { return "/realms/" + realm }

// userPath has the id in its query, where no proxy or browser tidies its dots and slashes away.
// An action is the last part of the path, and more holds further names and values by turns.
func userPath(realm, userID, action string, more ...string) string {
	query := url.Values{"id": {userID}}
	for i := 0; i+1 < len(more); i += 2 {
		query.Set(more[i], more[i+1])
	}
	return path.Join(realmPath(realm), "user", action) + "?" + query.Encode()
}

// timeElement shows UTC, which the page's script turns into local time in the style that is named.
func timeElement(style string, t session.Time) template.HTML {
	at := time.UnixMilli(int64(t)).UTC()
	if time.Since(at).Abs() > 60*24*time.Hour { // the year is no longer obvious
		style = "distant"
	}
	text := at.Format(map[string]string{"clock": "15:04", "moment": "Jan 2, 15:04:05", "distant": "Jan 2, 2006, 15:04"}[style])
	return template.HTML(fmt.Sprintf(`<time datetime="%s" data-style="%s">%s UTC</time>`, at.Format(time.RFC3339), style, text)) //nolint:gosec // no caller's text is in it
}

var functions = template.FuncMap{
	"staticPath": func(name string) string { return staticPaths[name] },
	"realmPath":  realmPath,
	"userPath":   userPath,
	"time":       timeElement,
	"id":         describe.ID,
	"line":       describe.Line,
	"number":     humanize.Comma,
	"plural":     func(count int, noun string) string { return english.Plural(count, noun, "") },
	"seconds":    func(seconds int) string { return describe.Duration(time.Duration(seconds) * time.Second) },
}

// templates has each page, inside the layout.
var templates = func() map[string]*template.Template {
	parsed := map[string]*template.Template{}
	names, _ := fs.Glob(files, "pages/*.html") // the pattern is valid
	for _, name := range names {
		parsed[strings.TrimSuffix(path.Base(name), ".html")] = template.Must(template.New("layout.html").Funcs(functions).ParseFS(files, "pages/layout.html", name))
	}
	return parsed
}()

// page is what a template gets. show fills in the last three fields.
type page struct {
	Template, Title string
	Status          int // 0 for 200
	Data            any
	Redirect        string // if set, the other fields do not count

	Staff  Staff
	Realm  string
	Realms []string
}

// IsKnownRealm is false for a name that only an address has given.
func (p page) IsKnownRealm() bool { return slices.Contains(p.Realms, p.Realm) }

func (c *Console) show(r *request, p page) {
	if p.Redirect != "" {
		http.Redirect(r.w, r.Request, p.Redirect, http.StatusSeeOther)
		return
	}
	p.Staff, p.Realm, p.Realms = r.staff, r.realm, c.realms()
	var body bytes.Buffer
	if err := templates[p.Template].Execute(&body, p); err != nil {
		panic(err) // a template is wrong; net/http logs it
	}
	r.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	r.w.WriteHeader(cmp.Or(p.Status, http.StatusOK))
	_, _ = body.WriteTo(r.w) // it fails only if the client has gone
}
