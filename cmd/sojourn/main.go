// Command sojourn is the session service: its API, its janitor, its gateway, its console and the tools to run them.
//
// The setting below lets keypair.TrustSystemFile replace the system's authorities.
//
//go:debug x509usefallbackroots=1
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"strings"
	"syscall"

	"github.com/urfave/cli/v3"

	"github.com/sojourn-sessions/sojourn/internal/keypair"
	"github.com/sojourn-sessions/sojourn/internal/version"
	"github.com/sojourn-sessions/sojourn/services/api"
)

// errReported ends a command with exit code 1 after it has printed its own findings.
var errReported = errors.New("reported")

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once

	if err := rootCommand().Run(ctx, os.Args); err != nil {
		if !errors.Is(err, errReported) {
			fmt.Fprintln(os.Stderr, "sojourn:", strings.ReplaceAll(err.Error(), "\n", "; "))
		}
		os.Exit(1)
	}
}

func rootCommand() *cli.Command {
	return strict(&cli.Command{
		Name:                            "sojourn",
		Usage:                           "login sessions on Redis or Valkey",
		Description:                     "Every flag is also a variable: --redis-url is SOJOURN_REDIS_URL.",
		Version:                         version.String(),
		EnableShellCompletion:           true,
		ConfigureShellCompletionCommand: func(cmd *cli.Command) { cmd.Hidden = false },
		ExitErrHandler:                  func(context.Context, *cli.Command, error) {}, // main prints it
		Commands: []*cli.Command{
			apiCommand(),
			janitorCommand(),
			gatewayCommand(),
			consoleCommand(),
			devCommand(),
			doctorCommand(),
			sessionsCommand(),
			historyCommand(),
			revokeCommand(),
			lockCommand(),
			unlockCommand(),
			locksCommand(),
			eraseCommand(),
			webhookCommand(),
			smokeCommand(),
			springCommand(),
			{
				Name:  "openapi",
				Usage: "Print the OpenAPI document",
				Action: func(context.Context, *cli.Command) error {
					_, err := os.Stdout.Write(api.Spec())
					return err
				},
			},
		},
	})
}

var (
	word        = regexp.MustCompile(`^[a-z-]{1,20}$`)
	removedFlag = regexp.MustCompile(`not defined: -+(log-burst|takeover)$`)
)

// strict makes each mistake on the command line one sentence, which repeats no value: a stray
// argument may be a URL with its password.
func strict(cmd *cli.Command) *cli.Command {
	cmd.OnUsageError = func(_ context.Context, cmd *cli.Command, err error, _ bool) error {
		if match := removedFlag.FindStringSubmatch(err.Error()); match != nil {
			return fmt.Errorf("--%s is gone; remove it, as CHANGELOG.md describes", match[1])
		}
		if advice := explainOAuth2ProxyFlags(cmd, os.Args); advice != nil && cmd.Name == "gateway" {
			return advice
		}
		return fmt.Errorf("%w; see %s --help", err, cmd.FullName())
	}
	action, checkRepeats := cmd.Action, watchRepeats(cmd)
	cmd.Action = func(ctx context.Context, cmd *cli.Command) error {
		switch first := cmd.Args().First(); {
		case action == nil && word.MatchString(first):
			return fmt.Errorf("there is no command %q; see %s --help", first, cmd.FullName())
		case first == "true" || first == "false":
			return fmt.Errorf("a switch takes its value after =, as in --flag=%s", first)
		case cmd.Args().Present() && hasFlag(cmd, "user"):
			return errors.New("an argument is neither a command nor a flag; name a user with --user ID, and put quotes around a text of several words")
		case cmd.Args().Present():
			return fmt.Errorf("an argument is neither a command nor a flag; see %s --help", cmd.FullName())
		case action != nil:
			if err := cmp.Or(checkRepeats(), cleanTextFlags(cmd), keypair.TrustSystemFile()); err != nil {
				return err
			}
			return action(ctx, cmd)
		case cmd == cmd.Root():
			return cli.ShowRootCommandHelp(cmd)
		}
		return cli.ShowSubcommandHelp(cmd)
	}
	for _, sub := range cmd.Commands {
		strict(sub)
	}
	return cmd
}
