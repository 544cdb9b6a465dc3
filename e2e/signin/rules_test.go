//go:build signin

package signin

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
	"github.com/sojourn-sessions/sojourn/e2e/provider"
)

func TestWhoMayEnter(t *testing.T) {
	t.Parallel()
	s := newSite(t, setup{rule: []string{
		"--email-domain=example.com", "--allowed-email=Guest@partner.test", "--allowed-group=staff", "--allowed-group=cn=ops,ou=groups",
	}})
	api := s.store.API()
	for name, c := range map[string]struct {
		claims provider.Claims
		admit  bool
	}{
		"capitals":     {provider.Claims{"email": "A@EXAMPLE.com"}, true},
		"guest":        {provider.Claims{"email": "guest@partner.test"}, true},
		"ldap":         {provider.Claims{"groups": []string{"cn=ops,ou=groups"}}, true},
		"unverified":   {provider.Claims{"email_verified": false}, false},
		"unsaid":       {provider.Claims{"email_verified": nil}, false},
		"suffix":       {provider.Claims{"email": "a@notexample.com"}, false},
		"subdomain":    {provider.Claims{"email": "a@sub.example.com"}, false},
		"two-ats":      {provider.Claims{"email": "a@example.com@evil.test"}, false},
		"no-group":     {provider.Claims{"groups": nil}, false},
		"part-of-ldap": {provider.Claims{"groups": []string{"cn=ops"}}, false},
		"comma":        {provider.Claims{"groups": []string{"guests,staff"}}, false},
	} {
		s.provider.SetClaims(name, c.claims)
		assert.Equal(t, c.admit, s.browser(name).open("/").Status == http.StatusOK, name)
		assert.Equal(t, c.admit, len(api.Sessions(name)) == 1, name)
	}

	u := s.browser("unverified")
	page := u.open("/report")
	assert.Equal(t, http.StatusForbidden, page.Status)
	assert.Contains(t, page.Body, "Signed in as <strong><bdi>unverified")
	assert.Contains(t, page.Body, "has not said that your email address is verified")
	assert.Regexp(t, `"no rule admits a user","user":"unverified".*"hasVerifiedEmail":false`, s.logs())
	u.User = "alice"
	u.Header.Set("Sec-Fetch-Site", "same-origin") // a click on the page
	request := u.reach(linkIn(t, page.Body, "Use another account"))
	assert.Equal(t, "alice /report", request.Header.Get("X-Forwarded-User")+" "+request.Target)
}

func TestAChecksQueryOnlyTightens(t *testing.T) {
	t.Parallel()
	s := newSite(t, setup{rule: []string{"--allowed-group=staff"}, flags: oftenRefreshed})
	alice := s.signIn("alice")
	for target, want := range map[string]int{
		"?allowed_groups=admins,staff": 202, "?allowed_groups=admins": 403, "?allowed_groups=": 202, "?allowed_groups=,": 403,
		"?allowed_emails=alice@example.com": 202, "?allowed_emails=bob@example.com": 403,
		"?allowed_email_domains=example.com": 202, "?allowed_email_domains=other.test": 403,
		"?allowed_groups=admins&allowed_groups=staff": 403, "?allowed_groups=admins&allowed_emails=alice@example.com": 403,
		"?allowed_groups=admins&allowed_groups=": 403, "?allowed_groups=admins&%zz": 403, "?allowed_groups=%zz": 403,
		"?allowed_group=staff": 403, "?allowed-groups=admins": 403, "?a=b&amp;allowed_groups=admins": 403, "%3Fallowed_groups=admins": 403,
		"?max_age=3600": 202, "?max_age=soon": 403, "?max_age=-1": 403, "?acr_values=pwd+mfa": 202, "?acr_values=mfa": 401,
		"?acr_values=mfa&acr_values=pwd+mfa": 401, "?acr_values=mfa&acr_values=pwd": 403,
		"/any/path?page=2": 200, "/../../ping?allowed_groups=admins": 403,
	} {
		assert.Equal(t, want, s.send(http.MethodPut, "/oauth2/auth"+target, alice.token(), "").status, target)
	}
	assert.Equal(t, http.StatusForbidden, s.send(http.MethodGet, "/oauth2/auth?allowed_groups=admins", alice.token(), "",
		"X-Forwarded-Uri", "/?allowed_groups=staff", "X-Auth-Request-Groups", "admins").status, "no header is a rule")

	for token, want := range map[string]string{alice.token(): "alice@example.com", "": "Sign in"} {
		page := s.send(http.MethodGet, "/oauth2/forbidden", token, "")
		assert.Equal(t, http.StatusForbidden, page.status)
		assert.Contains(t, page.body, want)
	}

	s.provider.SetClaims("alice", provider.Claims{"groups": []string{"guests"}})
	s.awaitStatus(alice.token(), http.StatusForbidden)
	assert.Equal(t, http.StatusForbidden, s.check(alice.token(), "allowed_groups=guests").status)
	assert.Equal(t, http.StatusForbidden, alice.open("/oauth2/userinfo").Status)
}

func TestAStepUpGoesThroughTheProviderAndBack(t *testing.T) {
	t.Parallel()
	s := newSite(t, setup{})
	api := s.store.API()
	alice := s.signIn("alice")

	// nginx sends every 401 to the same address.
	old := alice.token()
	require.Equal(t, http.StatusUnauthorized, s.check(old, "acr_values=mfa").status)
	assert.Equal(t, "/payroll", alice.reach("/oauth2/sign_in?rd=/payroll").Target)
	assert.Equal(t, 2, alice.LoginForms())
	assert.Equal(t, http.StatusAccepted, s.check(alice.token(), "acr_values=mfa&max_age=3600").status)
	assert.Equal(t, http.StatusUnauthorized, s.check(old, "").status, "a stolen cookie gains nothing")
	require.Len(t, api.Sessions("alice"), 1)
	assert.Contains(t, api.Sessions("alice")[0].AuthMethods, "otp")

	// Other proxies show the answer's body.
	var refused answer
	harness.Await(t, "the authentication to be too old", func() bool {
		refused = s.send(http.MethodGet, "/oauth2/auth?max_age=1", alice.token(), "", "X-Forwarded-Uri", "/pay?to=a&b")
		return refused.status == http.StatusUnauthorized
	})
	assert.Equal(t, "/pay?to=a&b", alice.reach(linkIn(t, refused.body, "Sign in")).Target)
	assert.Equal(t, 3, alice.LoginForms())

	bob := s.browser("bob")
	bob.reach("/oauth2/start?acr_values=mfa")
	assert.Equal(t, http.StatusAccepted, s.check(bob.token(), "acr_values=mfa").status)
	assert.Equal(t, 1, bob.LoginForms())
}

func TestAStepUpThatTheProviderSkipsEndsAtAPage(t *testing.T) {
	t.Parallel()
	s := newSite(t, setup{})
	s.provider.IgnoreReauthentication(true)
	s.provider.RewriteIDTokens(provider.Claims{"auth_time": time.Now().Add(-time.Hour).Unix()})
	for _, query := range []string{"max_age=60", "acr_values=mfa"} {
		alice := s.signIn("alice")
		require.Equal(t, http.StatusUnauthorized, s.check(alice.token(), query).status)
		page := alice.open("/oauth2/start")
		assert.Equal(t, http.StatusForbidden, page.Status, query)
		assert.Contains(t, page.Body, "did not confirm one", query)
		assert.Equal(t, http.StatusUnauthorized, s.check(alice.token(), query).status)
		assert.Equal(t, http.StatusAccepted, alice.status(), "the ordinary session stays")
	}
}

func TestHeadersFitAndRulesSeeAllGroups(t *testing.T) {
	t.Parallel()
	s := newSite(t, setup{})
	for _, count := range []int{400, 2000} {
		var groups []string
		for i := range count {
			groups = append(groups, fmt.Sprintf("%.16x", sha256.Sum256([]byte{byte(i), byte(i >> 8)})))
		}
		name, last := fmt.Sprint("member-of-", count), groups[count-1]
		s.provider.SetClaims(name, provider.Claims{"groups": groups, "preferred_username": strings.Repeat("é", 128)})
		u := s.signIn(name)
		checked := s.check(u.token(), "allowed_groups="+last)
		require.Equal(t, http.StatusAccepted, checked.status)

		var head strings.Builder
		require.NoError(t, checked.header.Write(&head))
		assert.Less(t, head.Len()+len("HTTP/1.1 202 Accepted\r\nConnection: close\r\n\r\n"), 4096)
		sent := strings.Split(checked.header.Get("X-Auth-Request-Groups"), ",")
		assert.Equal(t, last, sent[0])
		assert.Subset(t, groups, sent)
		assert.Equal(t, strconv.Itoa(count-len(sent)), checked.header.Get("X-Auth-Request-Groups-Omitted"))

		var info struct{ Groups []string }
		require.NoError(t, json.Unmarshal([]byte(u.open("/oauth2/userinfo").Body), &info))
		assert.Equal(t, groups, info.Groups)
		assert.Less(t, len(u.signOut("", s.provider.Issuer).URL), 3400)
	}
}

func TestClaimsStayText(t *testing.T) {
	t.Parallel()
	s := newSite(t, setup{rule: []string{"--email-domain=*"}})
	groups := []string{"guests,admins", "a\r\nX-Admin: 1", " admins", "100%2C", "größe"}
	s.provider.SetClaims("alice", provider.Claims{"groups": groups, "preferred_username": "<img src=x>\nX-Admin: 1", "email_verified": false})
	alice := s.signIn("alice")
	for _, header := range []http.Header{s.check(alice.token(), "").header, alice.reach("/").Header} {
		var decoded []string
		for group := range strings.SplitSeq(header.Get("X-Auth-Request-Groups"), ",") {
			group, _ = url.PathUnescape(strings.TrimSpace(group))
			decoded = append(decoded, group)
		}
		assert.Equal(t, groups, decoded)
		assert.Empty(t, header["X-Admin"])
		assert.Equal(t, []string{""}, header["X-Auth-Request-Email"], "an address that is not verified")
	}
	refusal := s.check(alice.token(), "allowed_groups=admins")
	assert.Equal(t, http.StatusForbidden, refusal.status)
	assert.Contains(t, refusal.body, "&lt;img src=x&gt;")
	assert.Contains(t, refusal.header.Get("Content-Security-Policy"), "default-src 'none'")
}

func TestGroupsThatTheProviderWithholdsAreSaidToBeMissing(t *testing.T) {
	t.Parallel()
	s := newSite(t, setup{})
	s.provider.SetClaims("alice", provider.Claims{"groups": nil})
	s.provider.RewriteIDTokens(provider.Claims{ // as Entra does past 200 groups
		"_claim_names": map[string]string{"groups": "src1"}, "_claim_sources": map[string]any{"src1": map[string]string{"endpoint": s.url}},
	})
	alice := s.signIn("alice")
	assert.Equal(t, "unknown", s.check(alice.token(), "").header.Get("X-Auth-Request-Groups-Omitted"))
	assert.Contains(t, s.check(alice.token(), "allowed_groups=staff").body, "left out your groups")
}

func TestAProviderThatHidesWhenTheUserAuthenticatedStillSignsIn(t *testing.T) {
	t.Parallel()
	s := newSite(t, setup{})
	s.provider.RewriteIDTokens(provider.Claims{"auth_time": nil})
	alice := s.signIn("alice")
	assert.Equal(t, http.StatusUnauthorized, s.check(alice.token(), "max_age=3600").status)
	page := alice.open("/oauth2/start")
	assert.Equal(t, http.StatusForbidden, page.Status)
	assert.Contains(t, page.Body, "more recent")
}

func TestAnOldAuthenticationIsNoStepUpHoweverLongTheFlowTook(t *testing.T) {
	t.Parallel()
	s := newSite(t, setup{})
	alice := s.browser("alice")
	begun, err := alice.OpenUntil(s.url+"/oauth2/start?max_age=9999", s.provider.Issuer)
	require.NoError(t, err)
	alice.reach("/") // in another tab
	harness.Await(t, "the authentication to age", func() bool { return s.check(alice.token(), "max_age=22").status == http.StatusUnauthorized })

	alice.User = "" // whoever is at the browser now lacks the password
	alice.reach(begun.URL)
	assert.Equal(t, http.StatusUnauthorized, s.check(alice.token(), "max_age=1").status)
}

func TestAStepUpSurvivesAPageAfterThePassword(t *testing.T) {
	t.Parallel()
	s := newSite(t, setup{})
	alice := s.browser("alice")
	callback := alice.untilCallback("/oauth2/start?rd=/vault&max_age=0&prompt=login")
	s.store.AwaitTime(time.Now().Add(4 * time.Second))
	assert.Equal(t, "/vault", alice.reach(callback).Target)
}
