package gateway

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func testSite(t testing.TB) Site {
	site, err := NewSite("https://App.example.com:8443/oauth2/callback", []string{".friend.test", "exact.test", "localhost:*"})
	require.NoError(t, err)
	return site
}

var returnAddresses = map[string]string{
	"/":                                "/",
	"/a?b=c&d=%2F#e":                   "/a?b=c&d=%2F#e",
	"/größe?q=ä ö":                     "/gr%C3%B6%C3%9Fe?q=%C3%A4%20%C3%B6",
	"/proxy/https://other.test":        "/proxy/https://other.test",
	"https://app.example.com:8443/a":   "https://app.example.com:8443/a",
	"http://APP.example.com/a?b":       "https://app.example.com:8443/a?b",
	"https://friend.test":              "https://friend.test",
	"https://a.b.friend.test/x":        "https://a.b.friend.test/x",
	"https://exact.test/":              "https://exact.test/",
	"http://localhost:3000/":           "http://localhost:3000/",
	"/a?" + strings.Repeat("b", 2000):  "/a",
	"/" + strings.Repeat("b", 2000):    "/",
	"":                                 "",
	"a":                                "",
	"//evil.test":                      "",
	"///evil.test":                     "",
	`/\evil.test`:                      "",
	"/%5Cevil.test":                    "",
	"/%2Fevil.test":                    "",
	"/\t/evil.test":                    "",
	"/.//evil.test":                    "",
	"/a/..//evil.test":                 "",
	" //evil.test":                     "",
	"https:evil.test":                  "",
	"https:///evil.test":               "",
	"https://evil.test#.friend.test":   "",
	`https://evil.test\.friend.test`:   "",
	"https://evil.test。.friend.test":   "",
	"https://notfriend.test":           "",
	"https://friend.test:444":          "",
	"https://sub.exact.test":           "",
	"https://app.example.com:1/":       "",
	"https://friend.test@evil.test":    "",
	"javascript://friend.test/%0aa(1)": "",
	"/oauth2/sign_out":                 "",
	"/a/%2e%2e/oauth2/sign%5Fout?a":    "",
	"https://friend.test/oauth2/start": "",
}

func TestReturnAddresses(t *testing.T) {
	t.Parallel()
	for asked, want := range returnAddresses {
		assert.Equal(t, want, testSite(t).safe(asked), asked)
	}
}

func TestAPathBelongsToTheRequestsHostOnlyIfThatIsWhitelisted(t *testing.T) {
	t.Parallel()
	for host, want := range map[string]string{"wiki.friend.test": "https://wiki.friend.test/a", "evil.test": "/a", "evil.test/.friend.test": "/a"} {
		r := httptest.NewRequest(http.MethodGet, "/", nil)
		r.Header.Set("X-Forwarded-Host", host)
		assert.Equal(t, want, testSite(t).returnAddress(r, "/a"), host)
	}
}

// FuzzReturnAddress states the rule by itself, in terms of the bytes at which a browser ends a host.
func FuzzReturnAddress(f *testing.F) {
	for asked := range returnAddresses {
		f.Add(asked, "wiki.friend.test")
	}
	site := testSite(f)
	allowed := regexp.MustCompile(`^(/($|[^/\\])|https?://(app\.example\.com:8443|([a-z0-9_.-]*\.)?friend\.test|exact\.test|localhost(:\d+)?)($|[/?#]))`)
	f.Fuzz(func(t *testing.T, asked, host string) {
		address := site.returnAddress(&http.Request{Host: host}, asked)
		require.Regexp(t, allowed, address)
		require.Regexp(t, `^[!-~]+$`, address)
		require.LessOrEqual(t, len(address), maxReturnBytes)
		parsed, err := url.Parse(site.absolute(address))
		require.NoError(t, err)
		require.NotEqual(t, signOutPath, parsed.ResolveReference(parsed).Path)
	})
}

func TestRdIsReadEscapedOrNot(t *testing.T) {
	t.Parallel()
	for query, want := range map[string][2]string{
		"rd=%2Fa%3Fb%3Dc&max_age=5":                {"/a?b=c", "5"},
		"max_age=5&rd=https://a.test/b?c=d&e=%26f": {"https://a.test/b?c=d&e=%26f", "5"},
		"rd=/a?b=c&max_age=5":                      {"/a?b=c&max_age=5", ""},
		"rd=/a%20b+c&max_age=5":                    {"/a%20b+c", "5"},
		"third=/a&max_age=5":                       {"", "5"},
		"rd=%zz":                                   {"", ""},
	} {
		address, rest := splitReturn(query)
		others, _ := url.ParseQuery(rest)
		assert.Equal(t, want, [2]string{address, others.Get("max_age")}, query)
	}
}

func FuzzSplitReturn(f *testing.F) {
	f.Add("/a?b=c&d")
	f.Add("https://a.test/%zz")
	f.Fuzz(func(t *testing.T, text string) {
		splitReturn(text)
		address, _ := splitReturn("a=b&rd=" + url.QueryEscape(text) + "&c=d")
		require.Equal(t, text, address)
	})
}

func FuzzSiteSettings(f *testing.F) {
	f.Add("https://app.example.com/oauth2/callback", ".example.com:*", "example.com", "http://127.0.0.1:3000/api/")
	f.Add("http://[::1]:80/oauth2/callback", "[::1]", "", "static://202")
	f.Fuzz(func(t *testing.T, redirectURL, whitelisted, domain, upstream string) {
		if address, err := ParseUpstream(upstream); err == nil {
			require.NotEmpty(t, address.Host)
		}
		site, err := NewSite(redirectURL, []string{whitelisted})
		if err != nil {
			return
		}
		require.NoError(t, http.NewCrossOriginProtection().AddTrustedOrigin(site.Origin()))
		if cookies, err := NewCookies("", domain, true, site); err == nil {
			require.True(t, cookies.reaches(site.callback.Hostname(), site))
		}
	})
}
