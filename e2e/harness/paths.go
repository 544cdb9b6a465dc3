package harness

import (
	"fmt"
	"math/rand/v2"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
)

var (
	escape         = regexp.MustCompile(`%[[:xdigit:]]{2}`)
	pathParameters = regexp.MustCompile(`;[^/]*`)
)

// readingSteps are what one application or another does to a path before it routes.
var readingSteps = []func(string) string{
	func(p string) string { // decodes, and leaves broken escapes as they are
		return escape.ReplaceAllStringFunc(p, func(e string) string { decoded, _ := url.PathUnescape(e); return decoded })
	},
	func(p string) string { return pathParameters.ReplaceAllString(p, "") }, // as a servlet container does
	func(p string) string { return strings.ReplaceAll(p, `\`, "/") },
	func(p string) string { p, _, _ = strings.Cut(p, "#"); return p },
	strings.ToLower,
	path.Clean,
}

// Readings returns every path that an application could take a target for: the path as it is,
// and after up to five steps in any order.
func Readings(target string) []string {
	raw, _, _ := strings.Cut(target, "?")
	all := []string{raw}
	for range 5 {
		for _, p := range all {
			for _, step := range readingSteps {
				if next := step(p); !slices.Contains(all, next) {
					all = append(all, next)
				}
			}
		}
	}
	return all
}

// OddPath joins names, dot segments and separators, and respells a few of their characters.
// Among the names are those of a route that is open to all, and of one for administrators.
func OddPath(random *rand.Rand, openPath, adminPath string) string {
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	plain := ""
	for range random.IntN(4) {
		plain += "/" + pick(openPath[1:], "orders", adminPath[1:], "..", "..", "..", ".", "")
	}
	plain += pick(openPath, adminPath, adminPath+"/users", "/orders")

	var odd strings.Builder
	for i, c := range plain {
		spelling := string(c)
		switch {
		case c == '/' && i > 0 && random.IntN(3) == 0:
			spelling = pick("%2f", "%2F", `\`, "%5c", "%252f", "%255C", "//", ";/", ";a=b/", "%3b/", "/;/", "%00/", "%09/", "%20/", "#/", "%3f/", "?/")
		case c == '.' && random.IntN(3) == 0:
			spelling = pick("%2e", "%2E", "%252e", "%25%32%65", "%252%65")
		case i > 0 && random.IntN(25) == 0:
			spelling = pick(strings.ToUpper(spelling), fmt.Sprintf("%%%02x", c), fmt.Sprintf("%%25%02X", c))
		}
		odd.WriteString(spelling)
	}
	return odd.String() + pick("", "", "", "", "", "/", "/.", "/..", ";a", "#a", "?a=/../b")
}
