package wire

import (
	"encoding/json"
	"flag"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/sojourn-sessions/sojourn/internal/session"
)

// TestMain seeds the property tests. The command line is parsed afterwards, so -rapid.seed wins.
func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.nofailfile", "true")
	m.Run()
}

var anyTime = rapid.Map(rapid.Int64Range(0, time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC).UnixMilli()), func(ms int64) session.Time { return session.Time(ms) })

func checkMarshal(t require.TestingT, s Session) {
	want, err := json.Marshal(s)
	require.NoError(t, err)
	got, err := Marshal(s)
	require.NoError(t, err)
	assert.JSONEq(t, string(want), string(got))
}

func TestMarshalAgreesWithEncodingJSON(t *testing.T) {
	text := rapid.OneOf(rapid.Just(""), rapid.String())
	rapid.Check(t, func(t *rapid.T) {
		object, err := json.Marshal(rapid.MapOf(text, text).Draw(t, "attributes"))
		require.NoError(t, err)
		var attributes session.Attributes
		require.NoError(t, json.Unmarshal(object, &attributes))
		checkMarshal(t, Session{
			ID: session.NewID(0, 1), UserID: text.Draw(t, "user"), Policy: text.Draw(t, "policy"), Version: rapid.Int64().Draw(t, "version"), IdleTimeoutSeconds: rapid.Int().Draw(t, "idle"),
			CreatedAt: anyTime.Draw(t, "created"), LastSeenAt: anyTime.Draw(t, "seen"),
			ExpiresAt: anyTime.Draw(t, "expires"), AbsoluteExpiresAt: anyTime.Draw(t, "absolute"),
			Client: Client{IP: text.Draw(t, "ip"), UserAgent: text.Draw(t, "agent")}, Attributes: attributes,
			Realm: text.Draw(t, "realm"), Application: text.Draw(t, "application"), Spare: rapid.Bool().Draw(t, "spare"),
			AuthenticatedAt: anyTime.Draw(t, "authenticated"), AuthMethods: rapid.SliceOf(text).Draw(t, "methods"),
			Upstream: rapid.Ptr(rapid.Make[Upstream](), true).Draw(t, "upstream"),
		})
	})
}

func FuzzMarshal(f *testing.F) {
	f.Add("alice", "203.0.113.7", "Mozilla/5.0")
	f.Add(`"\`, "", "\x00\x7f<\u2028")
	f.Add("\xff\xfe", "\xed\xa0\x80", "")
	f.Fuzz(func(t *testing.T, user, ip, agent string) {
		checkMarshal(t, Session{UserID: user, Client: Client{IP: ip, UserAgent: agent}})
	})
}
