//go:build signin

package recipes

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
	"github.com/sojourn-sessions/sojourn/e2e/provider"
)

const acceptPage = "Accept: text/html"

// manyGroups returns 400 groups, which take 13 KB. The last is admins.
func manyGroups() []string {
	var groups []string
	for i := range 399 {
		groups = append(groups, fmt.Sprintf("department-of-long-names-%07d", i))
	}
	return append(groups, "admins")
}

// valueOf joins the values of every header that a server may read under a name, since some read "_" or "." as "-".
func (got seen) valueOf(name string) string {
	var values []string
	for spelling, found := range got.Header {
		if strings.EqualFold(strings.NewReplacer("_", "-", ".", "-").Replace(spelling), name) {
			values = append(values, found...)
		}
	}
	return strings.Join(values, "|")
}

func (s *site) checkHeaders(t *testing.T) {
	s.provider.SetClaims("bare", provider.Claims{"groups": nil, "preferred_username": nil})
	s.provider.SetClaims("busy", provider.Claims{"groups": manyGroups()})
	for user, groups := range map[string]string{"carol": "staff", "bare": ""} {
		genuine := map[string]string{
			"X-Auth-Request-User": user, "X-Auth-Request-Email": user + "@example.com", "X-Auth-Request-Groups": groups,
			"X-Auth-Request-Preferred-Username": strings.TrimPrefix(user, "bare"), "X-Auth-Request-Groups-Omitted": "",
			"X-Session-User": user, "X-Session-Policy": "default", "X-Real-IP": "127.0.0.1",
		}
		if s.hasProxy() { // an application that lets these override the path would avoid a route's rule
			genuine["X-Original-URL"], genuine["X-Rewrite-URL"], genuine["X-Forwarded-Prefix"] = "", "", ""
		}
		cookie := s.signIn(t, user, "test")
		forged := []string{cookie, "X-Session-Id: forged"}
		for name := range genuine {
			forged = append(forged, name+": 192.0.2.1", name+": forged", strings.ReplaceAll(name, "-", "_")+": forged")
			forged = append(forged, strings.ReplaceAll(name, "-", ".")+": forged")
		}
		dropped := []string{cookie, "Connection: X-Auth-Request-User, X-Auth-Request-Groups, X-Session-User, X-Real-IP"}
		for _, lines := range [][]string{forged, dropped} {
			got := harness.Decode[seen](s.send(t, "POST /orders", lines...), 200)
			for name, value := range genuine {
				assert.Equal(t, value, got.valueOf(name), "%s of %s, who sent %s", name, user, lines[1])
			}
			assert.Regexp(t, `^\w{14}$`, got.valueOf("X-Session-Id"))
			assert.Equal(t, "a=b", got.Body)
		}
	}

	upgrade := s.send(t, "GET /orders", s.signIn(t, "carol", "test"), "Connection: Upgrade", "Upgrade: h2c")
	if upgrade.Status != http.StatusBadRequest {
		assert.Empty(t, harness.Decode[seen](upgrade, 200).valueOf("Upgrade"), "over HTTP/2 a client could send any identity")
	}

	got := harness.Decode[seen](s.send(t, "GET /admin", s.signIn(t, "busy", "test")), 200)
	assert.Equal(t, fmt.Sprint(400-len(strings.Split(got.valueOf("X-Auth-Request-Groups"), ","))), got.valueOf("X-Auth-Request-Groups-Omitted"))

	client := s.client("carol")
	client.Header = http.Header{"X-Real-Ip": {"192.0.2.1"}, "X-Forwarded-For": {"192.0.2.1"}}
	devices, err := client.Open(s.url + "/oauth2/devices")
	require.NoError(t, err)
	assert.Contains(t, devices.Body, "<bdi>127.0.0.1</bdi>")
	assert.NotContains(t, devices.Body, "192.0.2.1")
}

func (s *site) checkScripts(t *testing.T) {
	for _, lines := range [][]string{
		{"Accept: application/json"}, {"Accept: text/event-stream"}, {"X-Requested-With: XMLHttpRequest"},
		{acceptPage, "Sec-Fetch-Mode: cors", "Sec-Fetch-Dest: empty"},
		{"Connection: Upgrade", "Upgrade: websocket", "Sec-WebSocket-Version: 13", "Sec-WebSocket-Key: MDEyMzQ1Njc4OWFiY2RlZg=="},
	} {
		answer := s.send(t, "GET /orders", lines...).Want(401)
		assert.NotContains(t, string(answer.Body), "<html", lines)
	}

	form := string(s.send(t, "POST /orders", acceptPage).Want(401).Body)
	assert.Contains(t, form, "What you submitted has not been sent on")
	assert.NotContains(t, form, "http-equiv", "a trip through the provider would lose the form")

	if s.hasProxy() {
		cookie := s.signIn(t, "dave", "test")
		s.send(t, "GET /orders").Want(401)
		s.send(t, "GET /billing", cookie, "Accept: application/json").Want(401)
		s.send(t, "POST /admin", cookie, "Accept: application/json").Want(403)
	}
}

func (s *site) checkUpload(t *testing.T) {
	client := s.client("grace")
	_, err := client.Open(s.url + "/oauth2/start")
	require.NoError(t, err)
	client.Header = http.Header{"Accept": {"application/json"}, "Sec-Fetch-Dest": {"empty"}}
	form := url.Values{"file": {strings.Repeat("a", 3<<20)}}
	page, err := client.Post(s.url+"/orders", form)
	require.NoError(t, err)
	require.Equal(t, http.StatusOK, page.Status)
	assert.True(t, strings.Contains(page.Body, form.Encode()))
}

func (s *site) checkQueries(t *testing.T) {
	cookie := s.signIn(t, "erin", "test")
	for _, target := range []string{"/?max_age=abc", "/orders?a=1&allowed_groups=nobody&acr_values=gold", "/orders" + awkward} {
		assert.Equal(t, target, harness.Decode[seen](s.send(t, "GET "+target, cookie), 200).Target)
	}
	if s.hasProxy() {
		s.send(t, "GET /admin?allowed_groups=staff", cookie).Want(403)
		s.send(t, "GET /billing?acr_values=pwd", cookie).Want(401)
	}
}

// checkPaths sends each path as an ordinary user. Whatever reaches the application must have been checked,
// and must not be readable as a route with a rule.
func (s *site) checkPaths(t *testing.T) {
	cookie := s.signIn(t, "frank", "test")
	targets := []string{
		"/admin", "/ADMIN", "/admin.json", "/Billing/", "/admin/../", "/x/../admin", "//admin", "/%61dmin", "/orders/..;/admin",
		"/oauth2/../x", "/oauth2/../admin", "/oauth2/%2e%2e/admin", "/admin/..%2foauth2/start", "/OAUTH2/x", "/_check", s.url + "/admin",
	}
	random := rand.New(rand.NewPCG(1, 0))
	for range 200 {
		targets = append(targets, harness.OddPath(random, "/oauth2", "/admin"))
	}
	for _, target := range targets {
		answer := s.send(t, "GET "+target, cookie)
		require.Contains(t, []int{200, 301, 400, 401, 403, 404}, answer.Status, target) // nginx redirects /oauth2 to /oauth2/
		if answer.Status != 200 {
			continue
		}
		got := harness.Decode[seen](answer, 200)
		assert.Equal(t, "frank", got.valueOf("X-Auth-Request-User"), target)
		for _, reading := range harness.Readings(got.Target) {
			assert.NotRegexp(t, `^/(admin|billing)`, reading, "%s arrived as %s", target, got.Target)
		}
	}
}

func (s *site) checkOutage(t *testing.T) {
	cookie := s.signIn(t, "grace", "test")
	s.store.Redis.Primaries(t)[0].Kill()
	answer := s.send(t, "GET /orders", cookie, acceptPage).Want(503)
	assert.Empty(t, answer.Header.Values("Location"))
	assert.Empty(t, answer.Header.Values("Set-Cookie"))
	if s.proxy.name != "Envoy" { // which drops the body of a check's 5xx
		assert.Contains(t, string(answer.Body), "You have not been signed out")
	}

	if s.hasProxy() {
		for _, gateway := range s.gateways {
			gateway.Kill()
		}
		assert.GreaterOrEqual(t, s.send(t, "GET /orders", cookie, acceptPage).Status, 500)
	}
}
