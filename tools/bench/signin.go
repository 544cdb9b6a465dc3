package main

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/sojourn-sessions/sojourn/e2e/provider"
	"github.com/sojourn-sessions/sojourn/tools/bench/stack"
)

// userKind is a number of users who are each in the same number of groups.
type userKind struct{ users, groups int }

// userKinds are typical users, and those of a large directory.
var userKinds = []userKind{{users: 500, groups: 5}, {users: 50, groups: 400}}

// otherCookies are what a browser sends besides the gateway's.
const otherCookies = "_ga=GA1.1.1482395027.1767225600; locale=en-GB; csrftoken=8f14e45fceea167a5a36dedd4bea2543"

// signedIn is a user, with the Cookie header that their browser sends to one gateway.
type signedIn struct{ name, cookies string }

// register gives the users their groups at the provider, and returns their names.
func (k userKind) register(issuer *provider.Provider) []string {
	names := make([]string, k.users)
	for i := range names {
		groups := make([]string, k.groups)
		for j := range groups {
			groups[j] = fmt.Sprintf("engineering-project-%04d", i+j)
		}
		names[i] = fmt.Sprintf(userFormat, k.groups*10_000+i)
		issuer.SetClaims(names[i], provider.Claims{"groups": groups})
	}
	return names
}

// signIn takes a new browser for each user through the provider's login form.
func signIn(gateway *stack.System, names []string) ([]signedIn, error) {
	users := make([]signedIn, len(names))
	site := &url.URL{Scheme: "http", Host: gateway.Addr, Path: "/"}
	var group errgroup.Group
	group.SetLimit(4)
	for i, name := range names {
		group.Go(func() error {
			browser := provider.NewBrowser(name)
			browser.Header.Set("User-Agent", referenceUserAgent)
			page, err := browser.Open(site.String() + "oauth2/start?rd=/oauth2/userinfo")
			if err != nil {
				return err
			}
			if page.Status != http.StatusOK {
				return fmt.Errorf("signing %s in: status %d: %s", name, page.Status, page.Body)
			}
			users[i] = signedIn{name: name, cookies: otherCookies}
			for _, cookie := range browser.Jar.Cookies(site) {
				// Cookies ignore ports, so on loopback the jar also returns the provider's.
				if !strings.HasPrefix(cookie.Name, "_provider_") {
					users[i].cookies += "; " + cookie.String()
				}
			}
			return nil
		})
	}
	return users, group.Wait()
}
