// Command demo runs `sojourn gateway` with a private Redis, the test provider, and an application that shows
// the headers it receives. Its arguments are the path of sojourn, then any further flags for the gateway.
package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/redis/go-redis/v9/logging"

	"github.com/sojourn-sessions/sojourn/e2e/provider"
	"github.com/sojourn-sessions/sojourn/internal/redis/devredis"
)

const (
	listenAddress = "127.0.0.1:4180"
	gatewayURL    = "http://localhost:4180"
	callbackURL   = gatewayURL + "/oauth2/callback"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if len(args) == 0 {
		return errors.New("usage: demo PATH_OF_SOJOURN [GATEWAY_FLAG...]")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()

	dir, err := os.MkdirTemp("", "sojourn-gateway-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir) //nolint:errcheck // it is a temporary directory

	logging.Disable() // go-redis would report each try to connect while Redis starts
	redis, err := devredis.Start(ctx, filepath.Join(dir, "redis"))
	if err != nil {
		return err
	}
	defer redis.Stop()

	oidc, err := provider.New(provider.Options{
		RedirectURIs:   []string{callbackURL},
		PostLogoutURIs: []string{callbackURL},
		BackChannelURI: "http://" + listenAddress + "/oauth2/backchannel-logout",
	})
	if err != nil {
		return err
	}
	defer oidc.Close()

	application := httptest.NewServer(http.HandlerFunc(showHeaders))
	defer application.Close()

	clientSecretFile, cookieSecretFile := filepath.Join(dir, "client-secret"), filepath.Join(dir, "cookie-secret")
	if err := errors.Join(
		os.WriteFile(clientSecretFile, []byte(oidc.ClientSecret), 0o600),
		os.WriteFile(cookieSecretFile, []byte(rand.Text()+rand.Text()), 0o600),
	); err != nil {
		return err
	}

	return runGateway(ctx, args[0], append([]string{
		"gateway",
		"--http-address", listenAddress,
		"--ops-listen", "127.0.0.1:0",
		"--redis-url", redis.URL,
		"--oidc-issuer-url", oidc.Issuer,
		"--client-id", oidc.ClientID,
		"--client-secret-file", clientSecretFile,
		"--cookie-secret-file", cookieSecretFile,
		"--redirect-url", callbackURL,
		"--cookie-secure=false",
		"--email-domain", "example.com",
		"--upstream", application.URL,
	}, args[1:]...))
}

// runGateway returns when the gateway has ended. Being interrupted is not an error.
func runGateway(ctx context.Context, program string, args []string) error {
	gateway := exec.CommandContext(ctx, program, args...) //nolint:gosec // the user names the program
	gateway.Stdout, gateway.Stderr = os.Stdout, os.Stderr
	// In a process group of its own the gateway misses Ctrl-C, and so gets exactly one signal: the one below.
	gateway.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	gateway.Cancel = func() error { return gateway.Process.Signal(syscall.SIGTERM) }
	gateway.WaitDelay = 10 * time.Second

	go greetOnceListening(ctx)
	if err := gateway.Run(); err != nil && ctx.Err() == nil {
		return fmt.Errorf("the gateway ended: %w", err)
	}
	return nil
}

func greetOnceListening(ctx context.Context) {
	for ; ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
		if conn, err := new(net.Dialer).DialContext(ctx, "tcp", listenAddress); err == nil {
			_ = conn.Close()
			fmt.Printf("\nOpen %s and sign in with any name. Ctrl-C stops everything.\n\n", gatewayURL)
			return
		}
	}
}
