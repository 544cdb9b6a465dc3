//go:build gateways

package gateways

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
	"github.com/sojourn-sessions/sojourn/e2e/manual"
)

var (
	seed      = flag.Uint64("seed", 1, "of the odd paths")
	pathCount = flag.Int("paths", 500, "how many odd paths each gateway gets")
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

// readings returns every path that an application could take a target for: the path as it is,
// and after up to five steps in any order.
func readings(target string) []string {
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

// oddPath joins names, dot segments and separators, and respells a few of their characters.
func oddPath(random *rand.Rand, adminPath string) string {
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	plain := ""
	for range random.IntN(4) {
		plain += "/" + pick("login", "orders", adminPath[1:], "..", "..", "..", ".", "")
	}
	plain += pick("/login", adminPath, adminPath+"/users", "/orders")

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

func TestNoSpellingOfAPathAvoidsItsRoutesAuth(t *testing.T) {
	t.Parallel()
	eachProxy(t, func(t *testing.T, proxy proxy) {
		sendOddPaths(t, open(t, proxy, setup{}), "/admin")
	})
}

func TestTheDocumentedChangeProtectsADeeperRoute(t *testing.T) {
	t.Parallel()
	eachProxy(t, func(t *testing.T, proxy proxy) {
		recipe := strings.NewReplacer("^/admin", "^/api/admin", "^/?[^/?]*", "^[^?]*").Replace(manual.Example(t, "gateways/"+proxy.recipe))
		sendOddPaths(t, open(t, proxy, setup{recipe: recipe}), "/api/admin")
	})
}

func TestTheKubernetesResourcesHaveTheTestedPatterns(t *testing.T) {
	t.Parallel()
	patterns := regexp.MustCompile(`"~\*(.+)" 1;`).FindAllStringSubmatch(manual.Example(t, "gateways/nginx.conf"), -1)
	require.Len(t, patterns, 3)
	for _, pattern := range patterns {
		assert.Contains(t, manual.Example(t, "kubernetes/ingress-nginx-config.yaml"), pattern[0])
		assert.Contains(t, manual.Example(t, "kubernetes/traefik.yaml"), "PathRegexp(`(?i)"+pattern[1]+"`)")
	}
}

// sendOddPaths sends each path as an ordinary user. Whatever reaches the application must not be
// readable as the admin route, and must be exactly the open route if the gateway asked for no user.
func sendOddPaths(t *testing.T, s site, adminPath string) {
	t.Helper()
	cookie := "Cookie: __Host-session=" + s.api.Login(harness.Object{"userId": "alice"}).Token + "\r\n"
	targets := []string{adminPath + "/users/..%2f..%2flogin", "/orders/..;" + adminPath, "/%6cogin", "http://" + s.addr + adminPath}
	random := rand.New(rand.NewPCG(*seed, 0))
	for range *pathCount {
		targets = append(targets, oddPath(random, adminPath))
	}

	statuses := map[int]int{}
	for _, target := range targets {
		status, got := s.sendRaw(t, "GET "+target, cookie, "")
		statuses[status]++
		require.Contains(t, []int{200, 400, 403}, status, target)
		if status != 200 {
			continue
		}
		for _, reading := range readings(got.URI) {
			require.False(t, strings.HasPrefix(reading, adminPath) || len(got.Session) == 0 && reading != "/login",
				"seed %d: %s arrived as %s with the session %v, and can be read as %s", *seed, target, got.URI, got.Session, reading)
		}
	}
	t.Log("answers by status:", statuses)
	assert.Len(t, statuses, 3, "some paths pass, some are ambiguous, and some need the policy")
}
