//go:build keycloak

package keycloak

import (
	"encoding/json"
	"fmt"
	"html"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
	"github.com/sojourn-sessions/sojourn/e2e/provider"
)

const sessionCookie = "__Host-sojourn-sso"

// user is a person with a browser, who fills in Keycloak's forms.
type user struct {
	account
	site    *site
	browser *provider.Browser

	withoutPassword bool // a navigation ends at the form that asks for it
	// How many times Keycloak has asked for each of these.
	passwords, oneTimeCodes, logoutConfirmations atomic.Int32
}

func (s *site) newBrowser(a account) *user {
	u := &user{account: a, site: s, browser: provider.NewBrowser("")}
	u.browser.FillForm = u.fillForm
	return u
}

// signIn returns a new browser that has reached the application.
func (s *site) signIn(a account) *user {
	s.t.Helper()
	u := s.newBrowser(a)
	u.requireApplication(u.open("/"), "/")
	return u
}

func (u *user) fillForm(action *url.URL, fields url.Values) (submit bool) {
	switch {
	case fields.Has("password"):
		u.passwords.Add(1)
		if fields.Has("username") { // the field is missing when Keycloak has a session, and so knows the user
			fields.Set("username", u.name)
		}
		fields.Set("password", password)
		return !u.withoutPassword
	case fields.Has("otp"):
		u.oneTimeCodes.Add(1)
		fields.Set("otp", oneTimeCode(time.Now()))
		return true
	case strings.HasSuffix(action.Path, "/logout-confirm"):
		u.logoutConfirmations.Add(1)
		return true
	}
	return false
}

// arrive requires that a navigation has ended at some page.
func (u *user) arrive(page provider.Page, err error) provider.Page {
	u.site.t.Helper()
	require.NoError(u.site.t, err)
	return page
}

func (u *user) open(path string) provider.Page {
	u.site.t.Helper()
	return u.arrive(u.browser.Open(u.site.url + path))
}

// click follows a link on one of the gateway's pages.
func (u *user) click(page provider.Page, text string) provider.Page {
	u.site.t.Helper()
	before, _, found := strings.Cut(page.Body, `">`+text+"</a>")
	require.True(u.site.t, found, "there is no link %q in %s", text, describe(page))
	u.browser.Header.Set("Sec-Fetch-Site", "same-origin")
	defer u.browser.Header.Del("Sec-Fetch-Site")
	return u.arrive(u.browser.Open(html.UnescapeString(before[strings.LastIndex(before, `"`)+1:])))
}

// requireApplication requires that the application has served a path to this user, and returns the headers that it got.
func (u *user) requireApplication(page provider.Page, path string) (headers http.Header) {
	t := u.site.t
	t.Helper()
	require.Equal(t, u.site.url+path, page.URL, describe(page))
	require.NoError(t, json.Unmarshal([]byte(page.Body), &headers), describe(page))
	require.Equal(t, u.id, headers.Get("X-Forwarded-User"))
	return headers
}

// requirePasswordForm requires that Keycloak asks for the password. It is for a user who is withoutPassword.
func (u *user) requirePasswordForm(page provider.Page) {
	u.site.t.Helper()
	require.True(u.site.t, strings.HasPrefix(page.URL, u.site.issuer) && strings.Contains(page.Body, `name="password"`),
		"expected Keycloak's password form, but got %s", describe(page))
}

// cookie returns the session's cookie as a request header has it, or "" if the browser has none.
func (u *user) cookie() string {
	address, _ := url.Parse(u.site.url)
	for _, held := range u.browser.Jar.Cookies(address) {
		if held.Name == sessionCookie {
			return held.String()
		}
	}
	return ""
}

// dropCookie deletes the gateway's cookie, and leaves Keycloak's.
func (u *user) dropCookie() {
	address, _ := url.Parse(u.site.url)
	u.browser.Jar.SetCookies(address, []*http.Cookie{{Name: sessionCookie, Path: "/", MaxAge: -1}})
}

// get sends one request with a cookie, and follows no redirect.
func (s *site) get(path, cookie string) harness.Response {
	return harness.NewClient(s.t, s.url, "").Do(harness.Request{Method: http.MethodGet, Path: path, Header: map[string]string{"Cookie": cookie}})
}

// check asks what a reverse proxy would. The query holds a route's rules.
func (u *user) check(query string) harness.Response {
	return u.site.get("/oauth2/auth?"+query, u.cookie())
}

func (u *user) awaitCheck(query string, status int) {
	u.site.t.Helper()
	harness.Await(u.site.t, fmt.Sprintf("the check %q to answer %d", query, status), func() bool { return u.check(query).Status == status })
}

func (u *user) sessionID() string {
	return u.check("").Want(http.StatusAccepted).Header.Get("X-Session-Id")
}

func (u *user) groups() []string {
	return harness.Decode[struct{ Groups []string }](u.site.get("/oauth2/userinfo", u.cookie()), http.StatusOK).Groups
}

var markup = regexp.MustCompile(`(?s)<head.*?</head>|<script.*?</script>|<[^>]*>`)

// words returns the text that a page shows.
func words(page provider.Page) string {
	return strings.Join(strings.Fields(html.UnescapeString(markup.ReplaceAllString(page.Body, " "))), " ")
}

// describe is for the message of a failure.
func describe(page provider.Page) string {
	var route []string
	for _, address := range page.Visited {
		withoutQuery, _, _ := strings.Cut(address, "?")
		route = append(route, withoutQuery)
	}
	return fmt.Sprintf("%d %q by way of\n%s", page.Status, words(page), strings.Join(route, "\n"))
}
