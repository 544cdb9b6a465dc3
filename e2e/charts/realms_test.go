package charts_test

import (
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
	"github.com/sojourn-sessions/sojourn/e2e/kubetool"
	"github.com/sojourn-sessions/sojourn/internal/auth"
)

// authValues returns a flag of helm for a key, which may be empty, and callers given as "NAME SCOPE [REALM]".
func authValues(t *testing.T, apiKey string, callers ...string) string {
	t.Helper()
	var entries []string
	for i, caller := range callers {
		words := strings.Fields(caller)
		entry := fmt.Sprintf("name: %s, subject: account-%d, scopes: [%s]", words[0], i, words[1])
		if len(words) > 2 {
			entry += ", realm: " + words[2]
		}
		entries = append(entries, "{"+entry+"}")
	}
	return "--values=" + harness.File(t, fmt.Sprintf("redis: {url: 'redis://redis'}\nauth: {apiKey: %q, callers: [%s]}", apiKey, strings.Join(entries, ",")))
}

func TestSeveralCallersThatCanLogUsersInMustNameTheirRealms(t *testing.T) {
	t.Parallel()
	for values, want := range map[string]string{
		authValues(t, "", "shop write", "wiki write", "support read"): "add a realm to these auth.callers: shop, wiki. With `realm: default`",
		authValues(t, "", "shop write default", "mover import"):       "add a realm to these auth.callers: mover.",
		authValues(t, "key", "shop write"):                            "counting auth.apiKey, so add a realm to these auth.callers: shop.",
		authValues(t, "", "shop write customers", "shop read"):        "named shop has the realm customers and another has none",
	} {
		_, err := offline.Try("", "helm", "template", "sojourn", kubetool.Chart("sojourn"), values)
		assert.ErrorContains(t, err, want)
	}
}

func TestTheAPIAcceptsTheCallersThatTheChartAccepts(t *testing.T) {
	t.Parallel()
	// The API asks each issuer for its keys, and starts although one is down.
	issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) }))
	t.Cleanup(issuer.Close)
	for _, test := range []struct {
		apiKey  string
		callers []string
		want    map[string]string // the realm of each name
	}{
		{"", []string{"shop write"}, map[string]string{"shop": "default", "helm-test": "helm-test"}},
		{"", []string{"shop write", "shop import", "support read"}, map[string]string{"shop": "default", "support": "default", "helm-test": "helm-test"}},
		{"key", []string{"support revoke"}, map[string]string{"support": "default"}},
		{"key", []string{"shop write default", "wiki write staff"}, map[string]string{"shop": "default", "wiki": "staff"}},
	} {
		resources := render(t, "sojourn", "sojourn", authValues(t, test.apiKey, test.callers...), "--set=auth.issuer="+issuer.URL)
		file := secretValue(t, resources, "callers.yaml")
		_, err := auth.NewRing(auth.Config{Key: test.apiKey, KeyName: "default", File: harness.File(t, file), Log: slog.New(slog.DiscardHandler)})
		require.NoError(t, err)
		var entries []struct{ Name, Realm string }
		require.NoError(t, yaml.Unmarshal([]byte(file), &entries))
		realms := map[string]string{}
		for _, entry := range entries {
			realms[entry.Name] = entry.Realm
		}
		assert.Equal(t, test.want, realms)
	}
}
