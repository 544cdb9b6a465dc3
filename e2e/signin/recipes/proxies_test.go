//go:build signin

// Package recipes runs the recipes of docs/single-sign-on.md in the real proxies, and uses them in Chromium.
// Envoy takes part only if the variable ENVOY names its program.
package recipes

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sojourn-sessions/sojourn/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

const examples = "../../../docs/examples/sign-on/"

// proxy is what stands before the gateways. It listens on addr, where its recipe says port 443.
type proxy struct {
	name, recipe string
	start        func(t *testing.T, addr, recipe string) *harness.Process
}

var (
	nginx = proxy{"nginx", examples + "nginx.conf", startNginx}
	// noProxy is one gateway with --upstream, under its own TLS.
	noProxy = proxy{name: "upstream"}
)

func proxies() []proxy {
	all := []proxy{nginx, {"Traefik", examples + "traefik.yaml", startTraefik}, {"Caddy", examples + "Caddyfile", startCaddy}, noProxy}
	if os.Getenv("ENVOY") != "" {
		all = append(all, proxy{"Envoy", examples + "envoy.yaml", startEnvoy})
	}
	return all
}

func startNginx(t *testing.T, addr, recipe string) *harness.Process {
	t.Helper()
	return harness.StartNginx(t, strings.Replace(recipe, "listen 443", "listen "+addr, 1))
}

func startTraefik(t *testing.T, addr, recipe string) *harness.Process {
	t.Helper()
	command := regexp.MustCompile(`(?m)(^#   .*\n)+`).FindString(recipe)
	require.NotEmpty(t, command, "the recipe's comment has the command")
	return harness.StartTraefik(t, strings.NewReplacer("#", "", ":443", addr).Replace(command), recipe)
}

func startCaddy(t *testing.T, addr, recipe string) *harness.Process {
	t.Helper()
	return harness.StartCaddy(t, strings.Replace(recipe, "app.example.com:443", onPortOf(addr, siteHost), 1))
}

func startEnvoy(t *testing.T, addr, recipe string) *harness.Process {
	t.Helper()
	config := filepath.Join(t.TempDir(), "envoy.yaml")
	harness.Rewrite(t, config, strings.Replace(recipe, envoyAddress("0.0.0.0:443"), envoyAddress(addr), 1))
	return harness.Start(t, os.Getenv("ENVOY"), nil, "-c", config, "--disable-hot-restart", "--concurrency", "1", "--log-level", "warn")
}

// envoyAddress spells host:port as Envoy's configuration does.
func envoyAddress(addr string) string { return strings.Replace(addr, ":", ", port_value: ", 1) }
