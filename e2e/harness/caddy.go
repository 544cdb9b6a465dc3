package harness

import (
	"path/filepath"
	"strings"
	"testing"
)

// StartCaddy starts Caddy on loopback with a Caddyfile, and waits for nothing. It asks nobody for a certificate.
func StartCaddy(t testing.TB, caddyfile string) *Process {
	t.Helper()
	if !strings.HasPrefix(caddyfile, "{\n") { // it has no block of global options
		caddyfile = "{\n}\n" + caddyfile
	}
	// HTTP/3 is off, because ReserveAddr holds the UDP port.
	const options = "admin off\nauto_https off\ndefault_bind 127.0.0.1\nservers {\nprotocols h1 h2\n}\n"
	config := File(t, strings.Replace(caddyfile, "{\n", "{\n"+options, 1))
	dir := filepath.Dir(config)
	return Start(t, "caddy", []string{"XDG_CONFIG_HOME=" + dir, "XDG_DATA_HOME=" + dir}, "run", "--adapter=caddyfile", "--config="+config)
}
