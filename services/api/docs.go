package api

import (
	"embed"
	"io/fs"
	"net/http"

	swaggerui "github.com/swaggo/files/v2"
)

//go:embed docs
var docsPage embed.FS

// addDocs serves the spec and Swagger UI from the binary, so that neither needs the internet.
func (s *Server) addDocs() {
	get := func(path string, handler http.HandlerFunc) { s.mux.Handle("GET "+path, s.page("docs", handler)) }
	get("/openapi.json", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", jsonType)
		_, _ = w.Write(s.spec) // the client has gone
	})
	serve := func(path string, files fs.FS, name string) {
		get(path, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Security-Policy", "default-src 'self'; img-src 'self' data:; style-src 'self' 'unsafe-inline'; frame-ancestors 'none'")
			http.ServeFileFS(w, r, files, name)
		})
	}
	get("/docs/{$}", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Location", "../docs") // relative, like the page's links, for a proxy that adds a prefix
		w.WriteHeader(http.StatusFound)
	})
	serve("/docs", docsPage, "docs/page.html")
	serve("/docs/start.js", docsPage, "docs/start.js")
	for _, name := range []string{"swagger-ui.css", "swagger-ui-bundle.js", "favicon-32x32.png"} {
		serve("/docs/"+name, swaggerui.FS, name)
	}
}
