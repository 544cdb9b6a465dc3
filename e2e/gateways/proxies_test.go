//go:build gateways

// Package gateways runs the recipes of docs/gateways.md in the real proxies.
package gateways

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
	"github.com/sojourn-sessions/sojourn/e2e/manual"
)

func TestMain(m *testing.M) { harness.Main(m) }

type proxy struct {
	name        string
	recipe      string // its file in docs/examples/gateways
	preflights  string // the file of its addition for CORS preflights
	start       func(t *testing.T, addr, recipe string) *harness.Process
	unreachable int // its status when Sojourn is down
}

var proxies = []proxy{
	{"nginx", "nginx.conf", "nginx-preflight.conf", startNginx, 503},
	{"Traefik", "traefik.yaml", "traefik-preflight.yaml", startTraefik, 500},
	{"Caddy", "Caddyfile", "Caddyfile-preflight", startCaddy, 502},
}

func eachProxy(t *testing.T, test func(*testing.T, proxy)) {
	t.Helper()
	for _, proxy := range proxies {
		t.Run(proxy.name, func(t *testing.T) {
			t.Parallel()
			test(t, proxy)
		})
	}
}

// withPreflights returns the recipe with its addition for CORS preflights in the marked place.
func (p proxy) withPreflights(t *testing.T) string {
	t.Helper()
	recipe, addition := manual.Example(t, "gateways/"+p.recipe), manual.Example(t, "gateways/"+p.preflights)
	mark := regexp.MustCompile(`(?m)^(\s*)# CORS preflights go here\.$`).FindStringSubmatch(recipe)
	require.NotNil(t, mark)
	return strings.Replace(recipe, mark[0], strings.ReplaceAll("\n"+addition, "\n", "\n"+mark[1]), 1)
}

func startNginx(t *testing.T, addr, recipe string) *harness.Process {
	t.Helper()
	return harness.StartNginx(t, strings.Replace(recipe, "listen 8000", "listen "+addr, 1))
}

func startTraefik(t *testing.T, addr, recipe string) *harness.Process {
	t.Helper()
	documented := manual.Read(t, "../../docs/gateways.md").Blocks(t, "sh")[0]
	return harness.StartTraefik(t, strings.Replace(documented, ":8000", addr, 1), recipe)
}

func startCaddy(t *testing.T, addr, recipe string) *harness.Process {
	t.Helper()
	_, port, _ := strings.Cut(addr, ":")
	return harness.StartCaddy(t, strings.Replace(recipe, ":8000", ":"+port, 1))
}
