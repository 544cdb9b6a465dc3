// Package describe puts devices, durations and events into words, for pages and for terminals.
package describe

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"time"
	"unicode"

	"github.com/dustin/go-humanize/english"
	"github.com/mileusna/useragent"

	"github.com/sojourn-sessions/sojourn/internal/session"
)

// Device names a browser and its system.
func Device(userAgent string) string {
	agent := useragent.Parse(userAgent)
	name := fmt.Sprintf("%.40s", cmp.Or(agent.Name, "Unknown browser")) // the library takes an unknown agent whole for a name
	if agent.OS != "" {
		name += " on " + agent.OS
	}
	return name
}

// methodNames has the common ones of RFC 8176.
var methodNames = map[string]string{
	"pwd": "password", "otp": "one-time code", "mfa": "several factors", "sms": "text message", "hwk": "security key",
	"swk": "software key", "fpt": "fingerprint", "face": "face", "pin": "PIN", "sc": "smart card",
}

// SignIn says how a session's user authenticated. It is empty if that was not recorded.
func SignIn(s *session.Session) string {
	var parts []string
	for _, method := range s.AuthMethods {
		parts = append(parts, cmp.Or(methodNames[method], method))
	}
	if issuer := s.Upstream.Issuer; issuer != "" {
		parts = append(parts, "single sign-on at "+strings.TrimPrefix(issuer, "https://"))
	}
	return english.WordSeries(parts, "and")
}

// Duration names the two largest units, as in "1 hour 30 minutes".
func Duration(d time.Duration) string {
	var parts []string
	for _, unit := range []struct {
		size time.Duration
		name string
	}{{24 * time.Hour, "day"}, {time.Hour, "hour"}, {time.Minute, "minute"}, {time.Second, "second"}} {
		if d >= unit.size && len(parts) < 2 {
			parts = append(parts, english.Plural(int(d/unit.size), unit.name, ""))
			d %= unit.size
		}
	}
	return cmp.Or(strings.Join(parts, " "), "less than a second")
}

// IsInvisible reports whether a character takes no room, so that two different ids could look alike.
func IsInvisible(r rune) bool {
	return unicode.In(r, unicode.Cf, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point)
}

// ID spells out the characters of an id that cannot be seen, and the spaces that could be taken for a single plain one.
func ID(id string) string {
	shown := spellOut(id, func(r rune) bool { return unicode.IsControl(r) || IsInvisible(r) || r != ' ' && unicode.IsSpace(r) })
	return repeatedSpaces.ReplaceAllStringFunc(shown, func(spaces string) string { return " " + strings.Repeat("<U+0020>", len(spaces)-1) })
}

var repeatedSpaces = regexp.MustCompile(`  +`)

// Line makes any text one line that cannot steer a terminal or reorder its neighbours.
func Line(text string) string {
	return spellOut(strings.Join(strings.Fields(text), " "), func(r rune) bool { return unicode.In(r, unicode.Cc, unicode.Bidi_Control) })
}

func spellOut(text string, hidden func(rune) bool) string {
	var shown strings.Builder
	for _, r := range text {
		if hidden(r) {
			fmt.Fprintf(&shown, "<%U>", r)
		} else {
			shown.WriteRune(r)
		}
	}
	return shown.String()
}
