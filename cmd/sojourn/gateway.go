package main

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/sojourn-sessions/sojourn/cmd/sojourn/app"
	"github.com/sojourn-sessions/sojourn/internal/configfile"
	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/services/gateway"
)

// privateNetworks is where a reverse proxy usually is.
var privateNetworks = []string{"127.0.0.0/8", "10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "::1", "fc00::/7"}

func gatewayCommand() *cli.Command {
	return &cli.Command{
		Name:                      "gateway",
		Usage:                     "Sign browsers in through an OpenID provider, beside a reverse proxy or as one",
		Flags:                     slices.Concat(gatewayFlags(), signInFlags(), serverTLSFlags(), serviceFlags()),
		DisableSliceFlagSeparator: true, // settings.list splits them
		Action:                    serve,
	}
}

func gatewayFlags() []cli.Flag {
	return []cli.Flag{
		textFlag("http-address", "127.0.0.1:4180", "`ADDRESS` of the gateway"),
		listFlag("email-domain", "admit verified addresses at this `DOMAIN`; .example.com is those below it, and * is anyone"),
		listFlag("allowed-email", "admit this verified `ADDRESS`"),
		listFlag("allowed-group", "admit only members of this `GROUP`, or of another that is given"),
		textFlag("cookie-name", "", "`NAME` of the cookie, in place of __Host-sojourn-sso, or __Secure-sojourn-sso with a domain"),
		textFlag("cookie-domain", "", "`DOMAIN` whose hosts all get the cookie"),
		listFlag("whitelist-domain", "another `HOST` to which rd may lead; .example.com includes those below it, and :* any port"),
		listFlag("upstream", "`URL` of an application to proxy to; its path chooses the requests"),
		intFlag("max-streams", 1024, "`NUMBER` of WebSockets and event streams to upstreams, beyond which a new one gets 503"),
		textFlag("realm", session.DefaultRealm, "`NAME` of the realm of the sessions"),
	}
}

// signInFlags are those that the gateway and the console share.
func signInFlags() []cli.Flag {
	return []cli.Flag{
		textFlag("oidc-issuer-url", "", "`URL` of the provider, exactly as its tokens spell it"),
		textFlag("client-id", "", "`ID` of the client at the provider"),
		textFlag("client-secret-file", "", "`FILE` with the client's secret; read for each use"),
		textFlag("redirect-url", "", "`URL` of /oauth2/callback, as browsers reach it"),
		textFlag("scope", "", "`SCOPES` to ask for, in place of openid email profile, and groups if the provider has it"),
		textFlag("oidc-groups-claim", "groups", "`NAME` of the claim that lists a user's groups; dots lead into an object"),
		textFlag("cookie-secret-file", "", "`FILE` with a secret on each line, the first of which seals; reloaded when it changes"),
		boolFlag("cookie-secure", true, "send the cookie over HTTPS only"),
		textFlag("cookie-refresh", "5m", "`DURATION` after which the provider is asked again about a user"),
		textFlag("provider-grace", "1h", "`DURATION` for which a session is still served while its refresh fails"),
		listFlag("trusted-proxy-ip", "`NETWORK` of proxies whose word on a client's address counts; without it the private ones, unless a gateway has an --upstream"),
		textFlag("policy", session.DefaultPolicyName, "`NAME` of the policy of the sessions"),
		waitReplicasFlag(),
	}
}

// gateway reads gatewayFlags and signInFlags.
func (s *settings) gateway() *app.Gateway {
	s.err = cmp.Or(refuseOAuth2ProxyVariables(s.cmd), s.err)
	config := s.signIn(s.cmd.String("cookie-name"), s.cmd.String("cookie-domain"), s.list("whitelist-domain"))
	server := &config.Server
	server.Realm, server.Rule, server.MaxStreams = s.cmd.String("realm"), s.rule(), s.count("max-streams", 1, 1_000_000)
	s.failOn("--realm", session.ValidateRealm(server.Realm))
	server.Upstreams = s.upstreams()
	server.TrustedProxies = s.trustedProxies(server.Upstreams)
	return config
}

// signIn reads signInFlags, but for the trusted proxies, and --http-address.
func (s *settings) signIn(cookieName, cookieDomain string, otherHosts []string) *app.Gateway {
	flag := s.cmd.String
	server := gateway.Config{
		Issuer: s.issuer(), ClientID: s.required("client-id"), ClientSecretFile: s.required("client-secret-file"),
		CookieSecretFile: s.required("cookie-secret-file"), GroupsClaim: s.required("oidc-groups-claim"),
		Scopes: strings.Fields(strings.ReplaceAll(flag("scope"), ",", " ")), Policy: flag("policy"),
		RefreshInterval: s.duration("cookie-refresh", 100*time.Millisecond), ProviderGrace: s.duration("provider-grace", 0),
	}
	s.failOn("--policy", session.ValidateName(server.Policy))

	var err error
	if server.Site, err = gateway.NewSite(flag("redirect-url"), otherHosts); err == nil {
		server.Cookies, err = gateway.NewCookies(cookieName, cookieDomain, s.cmd.Bool("cookie-secure"), server.Site)
	}
	s.err = cmp.Or(s.err, err)
	s.failOn("--http-address", s.cmd.Set("http-address", strings.TrimPrefix(flag("http-address"), "http://")))
	return &app.Gateway{Server: server, Listen: s.address("http-address"), TLS: s.serverTLS()}
}

func (s *settings) required(name string) string {
	value := s.cmd.String(name)
	if value == "" {
		s.refuse(name, "set")
	} else if configfile.IsPlaceholder(value) {
		s.refuse(name, "a real value, not a placeholder or an unexpanded variable")
	}
	return value
}

func (s *settings) issuer() string {
	issuer := s.required("oidc-issuer-url")
	if address, err := url.Parse(issuer); err != nil || address.Host == "" || address.User != nil || strings.Contains(issuer, "/.well-known/") {
		s.refuse("oidc-issuer-url", "an address such as https://id.example.com/realms/staff, without /.well-known/openid-configuration")
	}
	return issuer
}

func (s *settings) rule() gateway.Rule {
	rule := gateway.Rule{Domains: s.list("email-domain"), Emails: s.list("allowed-email"), Groups: s.list("allowed-group")}
	for _, domain := range rule.Domains {
		s.failOn("--email-domain", gateway.ValidateDomain(domain))
	}
	for _, email := range rule.Emails {
		s.failOn("--allowed-email", gateway.ValidateEmail(email))
	}
	if len(rule.Domains)+len(rule.Emails)+len(rule.Groups) == 0 {
		s.err = cmp.Or(s.err, errors.New("say who may enter, with --email-domain, --allowed-email or --allowed-group; --email-domain='*' admits everyone whom the provider knows"))
	}
	return rule
}

func (s *settings) upstreams() (upstreams []*url.URL) {
	paths := map[string]bool{}
	for _, text := range s.list("upstream") {
		upstream, err := gateway.ParseUpstream(text)
		if err != nil {
			s.failOn("--upstream", err)
			continue
		}
		path := strings.TrimSuffix(upstream.Path, "/")
		if paths[path] {
			s.refuse("upstream", "given only once for each path")
		}
		paths[path] = true
		upstreams = append(upstreams, upstream)
	}
	return upstreams
}

func (s *settings) trustedProxies(upstreams []*url.URL) (networks []netip.Prefix) {
	given := s.list("trusted-proxy-ip")
	if isProxy := slices.ContainsFunc(upstreams, func(u *url.URL) bool { return u.Scheme != "static" }); given == nil && !isProxy {
		given = privateNetworks
	}
	for _, text := range given {
		if address, err := netip.ParseAddr(text); err == nil {
			text = fmt.Sprintf("%s/%d", address, address.BitLen())
		}
		network, err := netip.ParsePrefix(text)
		if err != nil {
			s.refuse("trusted-proxy-ip", "an address or a network, such as 10.0.0.0/8")
		}
		networks = append(networks, network)
	}
	return networks
}

// listFlag may be repeated, and takes several values with commas between them.
func listFlag(name, usage string) *cli.StringSliceFlag {
	return &cli.StringSliceFlag{Name: name, Usage: usage, Sources: cli.EnvVars(variableName(name)), HideDefault: true}
}

// list refuses an empty value. A template's unset variable would otherwise remove a rule.
func (s *settings) list(name string) (values []string) {
	given := s.cmd.StringSlice(name)
	if _, isSet := os.LookupEnv(variableName(name)); isSet && len(given) == 0 { // the library skips an empty variable
		given = []string{""}
	}
	for _, text := range given {
		split, err := gateway.SplitList(text)
		s.failOn("--"+name, err)
		if len(split) == 0 || slices.ContainsFunc(split, configfile.IsPlaceholder) {
			s.refuse(name, "left out, or have a value that is neither empty nor an unexpanded variable")
		}
		values = append(values, split...)
	}
	return values
}
