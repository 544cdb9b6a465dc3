package describe

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/sojourn-sessions/sojourn/internal/session"
)

const now = session.Time(1_800_000_000_000)

func TestEachEndingHasItsOwnSentence(t *testing.T) {
	t.Parallel()
	want := map[string]string{
		"logout":      "Signed out.",
		"admin":       "Session ended by shop.",
		"locked":      "Session ended with a lock set by shop.",
		"limit":       "Session ended to make room, because the user had too many.",
		"replaced":    "Session replaced in the same browser: it got a new id, or someone signed in there.",
		"token_reuse": "Session ended because an old token was used again. Someone may have had a copy.",
		"unindexed":   "Session ended as a precaution, because Redis had lost a part of it.",
		"upstream":    "Session ended by the identity provider.",
		"rewind":      "Session ended as a precaution, because Redis had lost data.",
		"idle":        "Timed out after 30 minutes without use.",
		"absolute":    "Timed out, because this session could last 12 hours at most.",
		"lost":        "Session ended unseen: Redis lost it, or no janitor ran when it timed out.",
	}
	final := &session.Session{IdleTimeoutSeconds: 1800, CreatedAt: now, AbsoluteExpiresAt: now.Add(12 * time.Hour)}
	for _, reason := range session.EndReasons {
		e := &session.Event{Type: session.Revoked, UserID: "alice", Actor: "shop", Reason: reason, Session: final}
		assert.Equal(t, want[reason], Event(e).String(), reason)
		assert.Equal(t, reason != "replaced", IsLogout(e), reason)
		e.Session = nil
		assert.NotContains(t, Event(e).String(), "("+reason+")", "without the final state")
	}
}

func TestASentenceSaysWhoDidWhat(t *testing.T) {
	t.Parallel()
	ann := session.Remark{Operator: "ann"}
	for want, e := range map[string]session.Event{
		"Session ended by ann in the console.":                                   {Type: session.Revoked, Reason: "admin", Actor: session.ConsoleActor, Remark: ann},
		"Session ended by ann through shop.":                                     {Type: session.Revoked, Reason: "logout", Actor: "shop", Remark: ann},
		"Session ended by the user, from another device.":                        {Type: session.Revoked, Reason: "admin", Actor: session.GatewayActor},
		"Session ended by the identity provider. Requested by ann through shop.": {Type: session.Revoked, Reason: "upstream", Actor: "shop", Remark: ann},
		"The unused session of a double click ended. Nobody was signed out.":     {Type: session.Expired, Reason: "idle", Session: &session.Session{Spare: true}},
		"Session ended (novel).":                                                 {Type: session.Revoked, Reason: "novel"},

		"Locked by shop.": {Type: session.Locked, Actor: "shop"},
		"Locked for 1 hour 30 minutes by ann through shop.":                                {Type: session.Locked, Actor: "shop", Remark: ann, Time: now, ExpiresAt: now.Add(90 * time.Minute)},
		"Unlocked by a request that Redis lost in a failover, and that was applied again.": {Type: session.Unlocked, Actor: session.RecoveryActor},
		"Personal data erased by a<U+202E>b c through shop.":                               {Type: session.Erased, Actor: "shop", Remark: session.Remark{Operator: "a\u202eb\nc"}},
		"An event of the type user.novel.":                                                 {Type: "user.novel"},
	} {
		assert.Equal(t, want, Event(&e).String())
	}
}

func TestOnlyASignInCountsAsALogin(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		want    string
		isLogin bool
		userID  string
		change  func(*session.Session)
	}{
		{"Signed in.", true, "alice", func(*session.Session) {}},
		{"Signed in with password, novel and single sign-on at id.example.com.", true, "alice", func(s *session.Session) {
			s.AuthMethods, s.Upstream.Issuer = []string{"pwd", "novel"}, "https://id.example.com"
		}},
		{"ann is acting as this user.", false, "alice", func(s *session.Session) { s.Impersonator = "ann" }},
		{"A visit began, with nobody signed in.", false, "", func(*session.Session) {}},
		{"A double click made a second session.", false, "alice", func(s *session.Session) { s.Spare = true }},
		{"Signed in automatically, because an earlier sign-in was remembered.", true, "alice", func(s *session.Session) { s.AuthenticatedAt = 1 }},
	} {
		e := &session.Event{Type: session.Created, Time: now, UserID: c.userID, Session: &session.Session{CreatedAt: now}}
		e.Session.AuthenticatedAt = now
		c.change(e.Session)
		assert.Equal(t, c.want, Event(e).String())
		assert.Equal(t, c.isLogin, IsLogin(e), c.want)
	}
}

func TestWhyGivesEachTextOnce(t *testing.T) {
	t.Parallel()
	note := session.Remark{Note: "ticket 7"}
	assert.Equal(t, []string{"fraud", "ticket 7"}, Why(&session.Event{Type: session.Locked, Reason: "fraud", Remark: note}))
	assert.Equal(t, []string{"ticket 7"}, Why(&session.Event{Type: session.Locked, Reason: "ticket 7", Remark: note}))
	assert.Empty(t, Why(&session.Event{Type: session.Revoked, Reason: "admin"}))
}

func TestTextsAreMadeReadable(t *testing.T) {
	t.Parallel()
	for want, got := range map[string]string{
		"Firefox on Linux":       Device("Mozilla/5.0 (X11; Linux x86_64; rv:143.0) Gecko/20100101 Firefox/143.0"),
		"Unknown browser":        Device(""),
		strings.Repeat("é", 40):  Device(strings.Repeat("é", 200)),
		"less than a second":     Duration(-time.Hour),
		"2 days 1 hour":          Duration(49*time.Hour + 5*time.Minute),
		"a b <U+0020>c<U+00A0>d": ID("a b  c\u00a0d"),
		"al<U+200B>ice":          ID("al\u200bice"),
		"a b<U+001B>[2J":         Line(" a\r\n\tb\x1b[2J"),
	} {
		assert.Equal(t, want, got)
	}
}
