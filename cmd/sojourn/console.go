package main

import (
	"cmp"
	"errors"
	"net"
	"slices"

	"github.com/urfave/cli/v3"

	"github.com/sojourn-sessions/sojourn/cmd/sojourn/app"
	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/services/console"
	"github.com/sojourn-sessions/sojourn/services/gateway"
)

func consoleCommand() *cli.Command {
	return &cli.Command{
		Name:  "console",
		Usage: "Serve the pages on which support staff look at users, and end, lock or erase them",
		Flags: slices.Concat([]cli.Flag{
			textFlag("http-address", "127.0.0.1:4190", "`ADDRESS` of the console"),
			listFlag("look-group", "`GROUP` whose members may look"),
			listFlag("act-group", "`GROUP` whose members may also end sessions, lock, unlock, erase, and see attributes' values"),
			listFlag("realm", "`NAME` of a realm to show; without it, all but the staff's"),
			textFlag("staff-realm", "sojourn-console", "`NAME` of the realm of the staff's own sessions"),
			textFlag("cookie-name", "", "`NAME` of the cookie, in place of __Host-sojourn-console"),
		}, signInFlags(), serverTLSFlags(), processFlags()),
		DisableSliceFlagSeparator: true, // settings.list splits them
		Action:                    serve,
	}
}

// console reads the flags of consoleCommand.
func (s *settings) console() (*app.Console, *app.Gateway) {
	flag := s.cmd.String
	config := &app.Console{Server: console.Config{Realms: s.list("realm"), StaffRealm: flag("staff-realm")}, ActGroups: s.list("act-group")}
	groups := slices.Concat(s.list("look-group"), config.ActGroups)
	if flag("oidc-issuer-url") == "" || len(groups) == 0 {
		s.err = cmp.Or(s.err, errors.New("the console needs a sign-in: give --oidc-issuer-url, and say who may enter with --look-group and --act-group; only sojourn dev has a console without one"))
	}
	for _, realm := range config.Server.Realms {
		s.failOn("--realm", session.ValidateRealm(realm))
	}
	s.failOn("--staff-realm", session.ValidateRealm(config.Server.StaffRealm))
	if config.Server.StaffRealm == session.DefaultRealm {
		s.refuse("staff-realm", "a realm of its own, or else staff would share their locks and limits with users of the same id")
	}

	defaultCookie := "sojourn-console"
	if s.cmd.Bool("cookie-secure") {
		defaultCookie = "__Host-" + defaultCookie
	}
	signIn := s.signIn(cmp.Or(flag("cookie-name"), defaultCookie), "", nil)
	signIn.Server.Realm, signIn.Server.Rule = config.Server.StaffRealm, gateway.Rule{Groups: groups}
	signIn.Server.TrustedProxies = s.trustedProxies(nil)
	return config, signIn
}

// devConsole reads the console's flag of devCommand. It returns nil for off.
func (s *settings) devConsole() *app.Console {
	if s.cmd.String("console-listen") == "off" {
		return nil
	}
	address := s.address("console-listen")
	if host, _, err := net.SplitHostPort(address); err != nil || host != "" && !console.IsLoopback(host) {
		s.refuse("console-listen", "on loopback, such as :8081, or off, because this console has no sign-in; sojourn console has one")
	}
	return &app.Console{DevListen: address, MayMove: !s.cmd.IsSet("console-listen")}
}
