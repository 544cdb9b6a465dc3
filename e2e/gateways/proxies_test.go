//go:build gateways

// Package gateways runs the recipes of docs/gateways.md in the real proxies.
package gateways

import (
	"fmt"
	"os"
	"path/filepath"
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
	const frame = `daemon off; master_process off; pid nginx.pid; events {}
http {
access_log off;
client_body_temp_path body; proxy_temp_path proxy; fastcgi_temp_path fastcgi; uwsgi_temp_path uwsgi; scgi_temp_path scgi;
%s
}`
	config := harness.File(t, fmt.Sprintf(frame, strings.Replace(recipe, "listen 8000", "listen "+addr, 1)))
	return harness.Start(t, "nginx", nil, "-p", filepath.Dir(config), "-c", config, "-e", "stderr")
}

func startTraefik(t *testing.T, addr, recipe string) *harness.Process {
	t.Helper()
	config := filepath.Join(t.TempDir(), "traefik.yaml")
	require.NoError(t, os.WriteFile(config, []byte(recipe), 0o600))
	documented := manual.Read(t, "../../docs/gateways.md").Blocks(t, "sh")[0]
	command := strings.Fields(strings.NewReplacer(":8000", addr, "traefik.yaml", config, "\\\n", "").Replace(documented))
	return harness.Start(t, command[0], nil, append(command[1:], "--global.checkNewVersion=false", "--global.sendAnonymousUsage=false")...)
}

func startCaddy(t *testing.T, addr, recipe string) *harness.Process {
	t.Helper()
	host, port, _ := strings.Cut(addr, ":")
	recipe = strings.Replace(recipe, "{\n", "{\nadmin off\ndefault_bind "+host+"\n", 1)
	config := harness.File(t, strings.Replace(recipe, ":8000", ":"+port, 1))
	dir := filepath.Dir(config)
	return harness.Start(t, "caddy", []string{"XDG_CONFIG_HOME=" + dir, "XDG_DATA_HOME=" + dir}, "run", "--adapter=caddyfile", "--config="+config)
}
