//go:build gateways

package gateways

import (
	"flag"
	"math/rand/v2"
	"regexp"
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
		targets = append(targets, harness.OddPath(random, "/login", adminPath))
	}

	statuses := map[int]int{}
	for _, target := range targets {
		status, got := s.sendRaw(t, "GET "+target, cookie, "")
		statuses[status]++
		require.Contains(t, []int{200, 400, 403}, status, target)
		if status != 200 {
			continue
		}
		for _, reading := range harness.Readings(got.URI) {
			require.False(t, strings.HasPrefix(reading, adminPath) || len(got.Session) == 0 && reading != "/login",
				"seed %d: %s arrived as %s with the session %v, and can be read as %s", *seed, target, got.URI, got.Session, reading)
		}
	}
	t.Log("answers by status:", statuses)
	assert.Len(t, statuses, 3, "some paths pass, some are ambiguous, and some need the policy")
}
