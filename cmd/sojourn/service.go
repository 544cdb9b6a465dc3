package main

import (
	"context"
	"slices"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/sojourn-sessions/sojourn/cmd/sojourn/app"
	"github.com/sojourn-sessions/sojourn/internal/keypair"
)

// serviceFlags are those of every service that also keeps the log within its limits.
func serviceFlags() []cli.Flag {
	return append(processFlags(),
		textFlag("log-retention", "24h", "`DURATION` after which events are dropped, read or not"),
		textFlag("log-budget", "256MiB", "`SIZE` near which the whole log is kept; it also stays below a quarter of each Redis node's maxmemory"),
	)
}

func processFlags() []cli.Flag {
	return slices.Concat(redisFlags(), storeFlags("256"), []cli.Flag{
		boolFlag("allow-eviction", false, "serve a Redis that evicts keys, though it can then lose sessions and locks"),
		textFlag("ops-listen", ":9090", "`ADDRESS` of /metrics, /healthz and /readyz"),
		maxConnectionsFlag(),
		textFlag("shutdown-delay", "0s", "`DURATION` to go on serving after SIGTERM, while /readyz fails"),
		textFlag("log-level", "info", "`LEVEL` of the log: debug, info, warn or error"),
		boolFlag("pprof", false, "serve /debug/pprof/ on the ops listener"),
	})
}

func maxConnectionsFlag() cli.Flag {
	flag := intFlag("max-connections", 0, "`NUMBER` of callers' connections on each listener, at which idle ones and those without a key give way")
	flag.DefaultText = "--max-streams + 4096, in the gateway + 512, or what the limit of open files allows"
	return flag
}

func devCommand() *cli.Command {
	return &cli.Command{
		Name:  "dev",
		Usage: "Run the API, the janitor and the console on loopback, with the API key dev and a private Redis",
		Flags: slices.Concat([]cli.Flag{
			textFlag("data-dir", ".sojourn", "`DIRECTORY` of the private Redis, which is started unless --redis-url is set"),
			textFlag("console-listen", ":8081", "loopback `ADDRESS` of the console, which has no sign-in here, or off"),
			boolFlag("demo", false, "make up traffic in the realms demo-shop and demo-staff"),
		}, apiFlags(), serverTLSFlags(), janitorFlags(), serviceFlags()),
		Action: serve,
	}
}

// serve turns the flags of api, janitor, gateway, console or dev into an app.Config, and runs that.
func serve(ctx context.Context, cmd *cli.Command) error {
	s := &settings{cmd: cmd}
	config := app.Config{
		Command: cmd.Name, LogLevel: cmd.String("log-level"), ShutdownDelay: s.duration("shutdown-delay", 0),
		OpsListen: s.address("ops-listen"), Pprof: cmd.Bool("pprof"), Store: s.store(),
	}
	config.Store.RefuseEviction = !cmd.Bool("allow-eviction")
	if hasFlag(cmd, "log-retention") { // the console must not cut the history that it is there to show
		config.Store.LogRetention, config.Store.LogBudget = s.duration("log-retention", time.Second), s.size("log-budget")
	}
	config.Redis = s.redis()
	if cmd.IsSet("max-connections") {
		config.MaxConnections = s.count("max-connections", 1, 1_000_000)
	}
	switch cmd.Name {
	case "api":
		config.API = s.api()
	case "janitor":
		config.Janitor = s.janitor()
	case "gateway":
		config.Gateway = s.gateway()
	case "console":
		config.Console, config.Gateway = s.console()
	case "dev":
		config.API, config.Janitor, config.Console = s.api(), s.janitor(), s.devConsole()
		config.Dev = &app.Dev{DataDir: cmd.String("data-dir"), OpsMayMove: !cmd.IsSet("ops-listen"), Demo: cmd.Bool("demo")}
	}
	if s.err != nil {
		return s.err
	}
	return app.Run(ctx, config)
}

func serverTLSFlags() []cli.Flag {
	return []cli.Flag{
		textFlag("tls-cert-file", "", "PEM `FILE` of the certificate of every listener but ops; reloaded when it changes"),
		textFlag("tls-key-file", "", "PEM `FILE` of that certificate's key"),
		textFlag("tls-client-ca-file", "", "PEM `FILE` of the authorities, one of which must have signed each client's certificate"),
	}
}

// serverTLS reads serverTLSFlags.
func (s *settings) serverTLS() keypair.ServerFiles {
	files := keypair.ServerFiles{Cert: s.cmd.String("tls-cert-file"), Key: s.cmd.String("tls-key-file"), ClientCA: s.cmd.String("tls-client-ca-file")}
	if files.Cert == "" && files != (keypair.ServerFiles{}) {
		s.refuse("tls-cert-file", "set along with the other --tls flags")
	} else if files.Cert != "" && files.Key == "" {
		s.refuse("tls-key-file", "set along with --tls-cert-file; both may name the same file")
	}
	return files
}
