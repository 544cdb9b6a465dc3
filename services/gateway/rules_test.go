package gateway

import (
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestDomains(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		domain, email string
		want          bool
	}{
		{"Example.com", "a@example.COM", true}, {"@example.com", "a@example.com", true}, {"*", "", true},
		{".example.com", "a@b.example.com", true}, {"*.example.com", "a@b.example.com", true},
		{".example.com", "a@example.com", false}, {".example.com", "a@badexample.com", false},
		{"example.com", "example.com", false}, {"example.com", "@example.com", false}, {"example.com", "", false},
		{"kelvin.test", "a@\u212aelvin.test", false},
	} {
		require.NoError(t, ValidateDomain(c.domain))
		assert.Equal(t, c.want, Rule{Domains: []string{c.domain}}.admits(profile{Email: c.email}), c)
	}
}

var lists = map[string][]string{
	"a":                      {"a"},
	" a , b ,":               {"a", "b"},
	"Domain Users":           {"Domain Users"},
	`'a,b'`:                  {"a", "b"},
	`"a, b"`:                 {"a, b"},
	`"Sales, EMEA",b`:        {"Sales, EMEA", "b"},
	"CN=a b,OU=c, DC=d":      {"CN=a b,OU=c, DC=d"},
	`"cn=a,ou=b","cn=c,o=d"`: {"cn=a,ou=b", "cn=c,o=d"},
	"\ufeffa,b\r\n":          {"a", "b"},
	",":                      nil,
}

func TestLists(t *testing.T) {
	t.Parallel()
	for text, want := range lists {
		got, err := SplitList(text)
		require.NoError(t, err, text)
		assert.Equal(t, want, got, text)
	}
	_, err := SplitList(`"a,b`)
	assert.Error(t, err)
}

func FuzzSplitList(f *testing.F) {
	for text := range lists {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		values, _ := SplitList(text)
		for _, value := range values {
			require.NotEmpty(t, value)
			require.Equal(t, strings.TrimSpace(value), value)
		}
	})
}

// FuzzDemands appends what a browser may send to a proxy's own query.
func FuzzDemands(f *testing.F) {
	for _, query := range []string{"allowed_groups=staff", "max_age=9999", "acr_values=pwd", "allowed_email_domains=*", "%zz;&=", "allowed_groups="} {
		f.Add(query)
	}
	f.Fuzz(func(t *testing.T, appended string) {
		asked, err := parseDemands("allowed_groups=admins&max_age=60&acr_values=mfa&" + appended)
		if err != nil {
			return
		}
		outsider := profile{Email: "a@example.com", Groups: "staff"}
		require.True(t, slices.ContainsFunc(asked.rules, func(rule Rule) bool { return !rule.admits(outsider) }))
		require.LessOrEqual(t, *asked.stepUp.MaxAge, 60)
		require.Equal(t, []string{"mfa"}, slices.Compact(asked.stepUp.ACR))
		_, err = url.ParseQuery(asked.stepUp.query().Encode())
		require.NoError(t, err)
	})
}
