package api

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/danielgtaylor/huma/v2"
)

// mayBeEmpty lists the parameters whose empty value means none: a loop over pages begins
// with no cursor, and a form's blank field must not keep a user from being locked.
var mayBeEmpty = []string{"cursor", "note", "operator"}

// cleanParameters refuses the parameters that huma would silently ignore. Ignoring a misspelt, empty
// or repeated `except` would end more sessions than the caller meant, and ignoring an empty If-Match
// would overwrite a newer version. It also joins the values of a repeated list, as huma expects.
func cleanParameters(op *huma.Operation, r *http.Request) *Problem {
	if tags, ok := r.Header["If-Match"]; ok {
		r.Header.Set("If-Match", strings.Join(tags, ","))
		if r.Header.Get("If-Match") == "" {
			return invalid("the If-Match header is empty")
		}
	}
	if len(r.Header[tokenHeader]) > 1 {
		return invalid("the Session-Token header is repeated")
	}
	if keys := r.Header["Idempotency-Key"]; len(keys) > 1 || len(keys) == 1 && keys[0] == "" {
		return invalid("the Idempotency-Key header is empty or repeated")
	}
	if r.URL.RawQuery == "" {
		return nil
	}
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return malformed("the query does not parse")
	}
	for name, values := range query {
		at := slices.IndexFunc(op.Parameters, func(p *huma.Param) bool { return p.In == "query" && p.Name == name })
		switch {
		case at < 0:
			return invalid("query." + mention(name) + ": unknown parameter")
		case op.Parameters[at].Schema.Type == huma.TypeArray:
			query.Set(name, strings.ReplaceAll(strings.Join(values, ","), " ", ""))
		case len(values) > 1:
			return invalid("query." + name + ": it is repeated")
		case values[0] == "" && !slices.Contains(mayBeEmpty, name):
			return invalid("query." + name + ": it is empty")
		}
	}
	r.URL.RawQuery = query.Encode()
	return nil
}
