package stack

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/sojourn-sessions/sojourn/e2e/provider"
	"github.com/sojourn-sessions/sojourn/internal/testing/testproc"
)

// Gateways is Sojourn's gateway and two of oauth2-proxy, on one Redis and one OpenID provider. Each has the role "api" in its system.
type Gateways struct {
	Sojourn, Peer, TunedPeer *System
	Provider                 *provider.Provider
}

// StartGateways starts them all. Sojourn's gateway is also a proxy for the upstream's URL.
func (g *Servers) StartGateways(ctx context.Context, upstream string) (*Gateways, error) {
	sojourn, err := g.newSystem()
	if err != nil {
		return nil, err
	}
	peer := &System{Redis: sojourn.Redis, pids: map[string]int{"redis": sojourn.Redis.pid}}
	tuned := &System{Redis: sojourn.Redis, pids: map[string]int{"redis": sojourn.Redis.pid}}
	if err := assignAddrs(&sojourn.Addr, &peer.Addr, &tuned.Addr); err != nil {
		return nil, err
	}
	issuer, err := provider.New(provider.Options{RedirectURIs: []string{callbackURL(sojourn), callbackURL(peer), callbackURL(tuned)}})
	if err != nil {
		return nil, err
	}
	g.fixture.Cleanup(issuer.Close)
	common, err := signInFlags(issuer)
	if err != nil {
		return nil, err
	}
	command := slices.Concat([]string{"gateway", "--upstream", upstream}, addressFlags(sojourn), common)
	if err := g.startWithJanitor(ctx, sojourn, command); err != nil {
		return nil, err
	}
	err = errors.Join(g.startOAuth2Proxy(ctx, peer, common, false), g.startOAuth2Proxy(ctx, tuned, common, true))
	return &Gateways{Sojourn: sojourn, Peer: peer, TunedPeer: tuned, Provider: issuer}, err
}

// startOAuth2Proxy turns its logs off. A tuned one also skips all the work that a check does not need.
func (g *Servers) startOAuth2Proxy(ctx context.Context, s *System, common []string, tuned bool) (err error) {
	command := slices.Concat([]string{
		"oauth2-proxy", "--provider=oidc", "--code-challenge-method=S256", "--set-xauthrequest",
		"--session-store-type=redis",
		"--request-logging=false", "--auth-logging=false", "--standard-logging=false",
	}, addressFlags(s), common)
	if !tuned {
		s.pids["api"], err = g.start(ctx, s.Addr, append(command, "--redis-connection-url="+s.Redis.url))
		return err
	}
	command = append(command, "--redis-connection-url="+s.Redis.url+"?pool_size=64", "--pass-basic-auth=false", "--pass-user-headers=false")
	// Its heap is small, so by default it collects garbage very often. Much above 400, it takes more than the gateway's 128 MiB.
	s.pids["api"], err = g.start(ctx, s.Addr, command, "GOGC=400")
	return err
}

func callbackURL(s *System) string { return "http://" + s.Addr + "/oauth2/callback" }

func addressFlags(s *System) []string {
	return []string{"--http-address", s.Addr, "--redirect-url", callbackURL(s)}
}

// signInFlags writes the secrets to files, and returns the flags that both gateways take.
func signInFlags(issuer *provider.Provider) ([]string, error) {
	dir, err := testproc.Dir()
	if err != nil {
		return nil, err
	}
	clientFile, cookieFile := filepath.Join(dir, "client-secret"), filepath.Join(dir, "cookie-secret")
	cookieSecret := (rand.Text() + rand.Text())[:32] // oauth2-proxy needs the length of an AES key
	flags := []string{
		"--oidc-issuer-url", issuer.Issuer, "--client-id", issuer.ClientID, "--client-secret-file", clientFile,
		"--scope", "openid email profile groups", "--email-domain", "example.com",
		"--cookie-secret-file", cookieFile, "--cookie-refresh", "5m",
	}
	return flags, errors.Join(os.WriteFile(clientFile, []byte(issuer.ClientSecret), 0o600), os.WriteFile(cookieFile, []byte(cookieSecret), 0o600))
}
