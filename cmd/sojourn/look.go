package main

import (
	"context"
	"os"

	"github.com/urfave/cli/v3"

	"github.com/sojourn-sessions/sojourn/cmd/sojourn/commands/support"
	"github.com/sojourn-sessions/sojourn/internal/store"
)

func sessionsCommand() *cli.Command {
	return userReportCommand("sessions", "List a user's live sessions", support.Sessions)
}

func historyCommand() *cli.Command {
	return userReportCommand("history", "Tell what happened to a user's sessions, and who did it", support.History)
}

type userReport func(ctx context.Context, sessions *store.Store, realm, userID string, withValues bool) (support.Report, error)

func userReportCommand(name, usage string, read userReport) *cli.Command {
	return supportCommand(name, usage, func(ctx context.Context, cmd *cli.Command) error {
		s := &settings{cmd: cmd}
		users := s.users()
		if len(users) == 0 {
			return errNoUser
		} else if len(users) > 1 {
			s.refuse("user", "given once")
		}
		if cmd.Bool("values") && !cmd.Bool("json") {
			s.refuse("values", "given along with --json")
		}
		return s.inRealm(ctx, users, func(sessions *store.Store, realm string) error {
			report, err := read(ctx, sessions, realm, users[0], cmd.Bool("values"))
			return printReport(cmd, report, err)
		})
	}, userFlag("`ID` of the user"), boolFlag("values", false, "include the values of attributes in the JSON"))
}

func locksCommand() *cli.Command {
	return supportCommand("locks", "List the locks in force", func(ctx context.Context, cmd *cli.Command) error {
		return (&settings{cmd: cmd}).inRealm(ctx, nil, func(sessions *store.Store, realm string) error {
			report, err := support.Locks(ctx, sessions, realm)
			return printReport(cmd, report, err)
		})
	})
}

func printReport(cmd *cli.Command, report support.Report, err error) error {
	if err != nil {
		return err
	} else if cmd.Bool("json") {
		return printJSON(report.JSON)
	}
	return report.PrintTable(os.Stdout)
}
