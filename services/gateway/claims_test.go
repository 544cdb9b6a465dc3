package gateway

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/internal/browser"
	"github.com/sojourn-sessions/sojourn/internal/session"
)

var profiles = []struct {
	issuer, groupsClaim, idToken, userinfo string
	want                                   profile
}{
	{"", "groups", `{"email":"a@b","email_verified":"true","groups":"one"}`, `{}`, profile{Email: "a@b", Groups: "one"}},
	{"", "groups", `{"email":"a@b"}`, `{"email_verified":true}`, profile{UnverifiedEmail: "a@b"}},
	{"", "groups", `{"email":"a@b"}`, `{"email":"c@d","email_verified":true}`, profile{Email: "c@d"}},
	{"", "groups", `{"email":"a@b","xms_edov":true}`, `{}`, profile{Email: "a@b"}},
	{"", "groups", `{"email":"a@b","xms_edov":true,"email_verified":false}`, `{}`, profile{UnverifiedEmail: "a@b"}},
	{googleIssuer, "groups", `{"email":"a@work.test","email_verified":true}`, `{}`, profile{UnverifiedEmail: "a@work.test"}},
	{googleIssuer, "groups", `{"email":"a@work.test","email_verified":true,"hd":"work.test"}`, `{}`, profile{Email: "a@work.test"}},
	{googleIssuer, "groups", `{"email":"a@gmail.com","email_verified":true}`, `{}`, profile{Email: "a@gmail.com"}},
	{"", "groups", `{"groups":[]}`, `{"groups":["a"]}`, profile{}},
	{"", "groups", `{"groups":["a",7,null,"",{"b":1},"a",1e30]}`, `{}`, profile{Groups: "a,7"}},
	{"", "groups", `{"_claim_names":{"groups":"src1"}}`, `{}`, profile{GroupsWithheld: true}},
	{"", "realm_access.roles", `{"realm_access":{"roles":["a"]}}`, `{}`, profile{Groups: "a"}},
	{"", "resource_access.my.app.roles", `{"resource_access":{"my.app":{"roles":["a"]}}}`, `{}`, profile{Groups: "a"}},
	{"", "https://example.com/groups", `{"https://example.com/groups":["a"]}`, `{}`, profile{Groups: "a"}},
}

func TestProfiles(t *testing.T) {
	t.Parallel()
	for _, c := range profiles {
		var idToken, userinfo claims
		require.NoError(t, json.Unmarshal([]byte(c.idToken), &idToken))
		require.NoError(t, json.Unmarshal([]byte(c.userinfo), &userinfo))
		assert.Equal(t, c.want, profileOf(c.issuer, c.groupsClaim, idToken, userinfo), c.idToken)
	}
}

// FuzzClaims follows claims all the way into the headers.
func FuzzClaims(f *testing.F) {
	for _, c := range profiles {
		f.Add(c.idToken, c.groupsClaim, 1)
	}
	f.Add(`{"groups":[" a,b\r\n%"],"preferred_username":"é","amr":["a b","otp"],"auth_time":1e300}`, "groups", 700)
	f.Fuzz(func(t *testing.T, token, groupsClaim string, copies int) {
		var c claims
		if json.Unmarshal([]byte(token), &c) != nil {
			return
		}
		require.NoError(t, session.Authentication{AuthMethods: c.authMethods()}.Validate())
		require.GreaterOrEqual(t, c.time("auth_time"), session.Time(0))
		v := visitor{View: browser.View{Session: &session.Session{UserID: strings.Repeat("é", 128), Policy: strings.Repeat("p", 63)}}}
		v.Profile = profileOf("", groupsClaim, c)
		groups := c.list(groupsClaim)
		require.Equal(t, append([]string{}, groups...), v.Profile.Groups.names())
		v.Profile.Groups = groupListOf(slices.Repeat(groups, min(max(copies, 1), 1000)))

		header := http.Header{}
		new(Gateway).setIdentity(header, v, nil, checkHeaderBytes)
		size := 0
		for name, values := range header {
			require.Regexp(t, `^([!-~]([ -~]*[!-~])?)?$`, values[0])
			size += len(name + ": " + values[0] + "\r\n")
		}
		require.LessOrEqual(t, size, checkHeaderBytes)
		for sent := range strings.FieldsFuncSeq(header.Get("X-Auth-Request-Groups"), func(r rune) bool { return r == ',' }) {
			group, err := url.PathUnescape(sent)
			require.NoError(t, err)
			require.Contains(t, groups, group)
		}
	})
}

func TestGroupsFitWholeWithTheNamedOnesFirst(t *testing.T) {
	t.Parallel()
	groups, rules := groupListOf([]string{"aa", "b", "c,d"}), []Rule{{Groups: []string{"a", "c,d"}}, {Groups: []string{"c,d"}}}
	for room, want := range map[int]string{10: "aa,b,c%2Cd 0", 9: "c%2Cd,aa 1", 8: "c%2Cd,aa 1", 7: "c%2Cd 2", 4: " 3", -9: " 3"} {
		header, omitted := groups.fit(room, rules)
		assert.Equal(t, want, fmt.Sprint(header, " ", omitted), room)
	}
	for name, want := range map[string]bool{"aa": true, "c,d": true, "a": false, "aa,b": false, "c%2Cd": false, "": false} {
		assert.Equal(t, want, groups.has(name), name)
	}
}
