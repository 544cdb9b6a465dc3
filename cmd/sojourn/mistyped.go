package main

import (
	"regexp"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/sojourn-sessions/sojourn/internal/configfile"
	"github.com/sojourn-sessions/sojourn/internal/describe"
)

// typingMistakes are what a shell, a paste or a habit from another program leaves in a user's id.
var typingMistakes = []struct {
	matches func(id string) bool
	cause   string
}{
	{configfile.IsPlaceholder, "is a placeholder or an unexpanded variable"},
	{regexp.MustCompile(`\$[\w{(]`).MatchString, "holds an unexpanded variable"},
	{regexp.MustCompile(`^['‘’]|['‘’]$|["“”„«»\x60]`).MatchString, "has quotes, which count as part of it"},
	{regexp.MustCompile(`[,;，、\pZ]`).MatchString, "looks like a list, whereas each user needs a --user"},
	{regexp.MustCompile(`^(--|[–—=])`).MatchString, "looks like part of a flag"},
	{regexp.MustCompile(`^[<\[({].*[>\])}]$`).MatchString, "has brackets, which count as part of it"},
	{regexp.MustCompile(`\*`).MatchString, "holds a *, which is no wildcard"},
	{regexp.MustCompile(`%[0-9A-Fa-f]{2}|\\[rn@|]$|\\[@|]`).MatchString, "is percent-encoded or escaped"},
	{regexp.MustCompile(`^sjn_`).MatchString, "is a session's token"},
	{func(id string) bool { return strings.ContainsFunc(id, describe.IsInvisible) }, "holds an invisible character"},
	{func(id string) bool { return !norm.NFC.IsNormalString(id) }, "has an accent as a separate character"},
}

// whyMistyped says what looks wrong with a user's id, and is empty if nothing does. A real id may look so too.
func whyMistyped(id string) string {
	for _, mistake := range typingMistakes {
		if mistake.matches(id) {
			return mistake.cause
		}
	}
	return ""
}
