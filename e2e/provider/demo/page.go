package main

import (
	"html/template"
	"net/http"
	"strings"
)

var page = template.Must(template.New("page").Parse(`<!doctype html>
<html lang="en">
<meta charset="utf-8">
<link rel="icon" href="data:,">
<title>Behind the gateway</title>
<body style="font-family: sans-serif; max-width: 45rem; margin: 4rem auto">
<h1>Behind the gateway</h1>
<p>This application has no login of its own. The gateway sent it these headers:</p>
<table cellpadding="4">
{{range $name, $values := .}}{{range $values}}<tr><th align="left">{{$name}}</th><td>{{.}}</td></tr>
{{end}}{{end}}</table>
<p><a href="/oauth2/sign_out">Sign out</a></p>
</body>
</html>
`))

func showHeaders(w http.ResponseWriter, r *http.Request) {
	shown := http.Header{}
	for name, values := range r.Header {
		if strings.HasPrefix(name, "X-") || strings.HasPrefix(name, "Sojourn-") {
			shown[name] = values
		}
	}
	w.Header().Set("Cache-Control", "no-store")
	_ = page.Execute(w, shown)
}
