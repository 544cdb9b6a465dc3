package main

import (
	"slices"

	"github.com/urfave/cli/v3"

	"github.com/sojourn-sessions/sojourn/cmd/sojourn/app"
	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/services/api"
)

func apiCommand() *cli.Command {
	return &cli.Command{
		Name:   "api",
		Usage:  "Serve the API",
		Flags:  slices.Concat(apiFlags(), serverTLSFlags(), serviceFlags()),
		Action: serve,
	}
}

func apiFlags() []cli.Flag {
	return []cli.Flag{
		textFlag("listen", ":8080", "`ADDRESS` of the API"),
		textFlag("api-key", "", "an API `KEY` with every scope, in the realm default; use one key for each application"),
		textFlag("api-keys-file", "", "YAML `FILE` that lists name, realm, scopes, and key or issuer, audience and subject; reloaded when it changes"),
		textFlag("service-account-dir", "/var/run/secrets/kubernetes.io/serviceaccount", "`DIRECTORY` of this pod's token and ca.crt, with which it fetches its own cluster's signing keys"),
		boolFlag("access-log", false, "log a line for each request"),
		textFlag("forward-auth-listen", "", "`ADDRESS` on which proxies ask about requests, with no API key"),
		textFlag("forward-auth-realm", session.DefaultRealm, "`NAME` of the realm whose sessions forward auth accepts"),
		textFlag("forward-auth-login-url", "", "path or `URL` to which forward auth redirects a browser that has no user"),
		textFlag("cookie-name", "__Host-session", "`NAME` of the cookie in which forward auth finds the token"),
		waitReplicasFlag(),
		intFlag("max-in-flight", 1024, "`NUMBER` of requests in progress in each class (validations, endings, writes; scans, at most 256), beyond which the answer is 503"),
		intFlag("max-streams", 4096, "`NUMBER` of live streams and pulls, beyond which the answer is 503"),
	}
}

// api reads apiFlags.
func (s *settings) api() *app.API {
	config := &app.API{
		Server: api.Config{MaxInFlight: s.count("max-in-flight", 1, 1_000_000), MaxStreams: s.count("max-streams", 1, 1_000_000)},
		Listen: s.address("listen"),
		Key:    s.cmd.String("api-key"), KeyName: "default", KeysFile: s.cmd.String("api-keys-file"),
		CookieName: s.cmd.String("cookie-name"), LoginURL: s.cmd.String("forward-auth-login-url"),
		ServiceAccountDir: s.cmd.String("service-account-dir"), AccessLog: s.cmd.Bool("access-log"),
		TLS: s.serverTLS(),
	}
	config.ForwardAuthRealm = s.cmd.String("forward-auth-realm")
	s.failOn("--forward-auth-realm", session.ValidateRealm(config.ForwardAuthRealm))
	if addr := s.cmd.String("forward-auth-listen"); addr != "" && addr != "off" {
		config.ForwardAuthListen = s.address("forward-auth-listen")
	}
	return config
}
