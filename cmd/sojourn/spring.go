package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/urfave/cli/v3"

	"github.com/sojourn-sessions/sojourn/cmd/sojourn/commands/spring"
)

func springCommand() *cli.Command {
	return &cli.Command{
		Name:  "spring",
		Usage: "Help to move off Spring Data Redis",
		Commands: []*cli.Command{{
			Name:        "audit",
			Usage:       "Find what a Spring Data Redis repository or Spring Session has leaked",
			Description: "It writes nothing without --fix. The exit code is 1 if findings are left, or if nothing could be audited.",
			Flags: slices.Concat([]cli.Flag{
				textFlag("keyspace", "", "`NAME` in @RedisHash; without one, the class's full name; or Spring Session's namespace, such as spring:session"),
				boolFlag("fix", false, "remove what is proved dead"),
				boolFlag("many-halves", false, "let --fix delete halves even if most entities or sessions look like halves"),
				boolFlag("id-set", false, "take the set named by --keyspace as a repository's id set, though no other key shows it"),
				jsonFlag(),
				rateFlag(),
				textFlag("settle", "2s", "`DURATION` that a fault must last to count, and for which a repair is watched"),
				&cli.StringSliceFlag{
					Name: "index", Usage: "an @Indexed `PROPERTY` whose :idx keys are all gone",
					Sources: variable("index"), Config: cli.StringConfig{TrimSpace: true},
				},
			}, redisFlags()),
			Action: runAudit,
		}, springImportCommand()},
	}
}

func runAudit(ctx context.Context, cmd *cli.Command) error {
	s, p := &settings{cmd: cmd}, new(progress)
	options := spring.Options{
		Keyspace: cmd.String("keyspace"), Indexes: cmd.StringSlice("index"), Fix: cmd.Bool("fix"),
		IDSet: cmd.Bool("id-set"), ManyHalves: cmd.Bool("many-halves"),
		Rate: s.rate(), Settle: s.duration("settle", time.Millisecond),
		Progress: func(pass string, keys int, report spring.Report) {
			p.printf("%s: %s keys, %s findings so far", pass, comma(keys), comma(report.Found()))
		},
	}
	if options.Keyspace == "" {
		s.refuse("keyspace", "the value of @RedisHash, or Spring Session's namespace")
	}
	if slices.ContainsFunc(options.Indexes, func(name string) bool { return name == "" || strings.Contains(name, ":") }) {
		s.refuse("index", "the name of an @Indexed property, such as userId")
	}
	conn, err := s.connect(ctx)
	if err != nil {
		return err
	}
	defer conn.Close() //nolint:errcheck // the process is ending

	report, err := spring.Audit(ctx, conn, options)
	switch {
	case err != nil:
		return fmt.Errorf("not finished, with %s findings and %s of them removed; run it again: %w",
			comma(report.Found()), comma(report.Found()-report.Left()), cmp.Or(context.Cause(ctx), err))
	case cmd.Bool("json"):
		err = printJSON(report)
	default:
		err = printAudit(report)
	}
	return withProblems(err, report.Problems, report.Left() > 0)
}

// withProblems prints the problems, and returns the error that gives the command its exit code.
func withProblems(err error, problems []string, failed bool) error {
	for _, problem := range problems {
		fmt.Fprintln(os.Stderr, problem)
	}
	if err == nil && (failed || len(problems) > 0) {
		return errReported
	}
	return err
}

func comma(n int) string { return humanize.Comma(int64(n)) }

func printAudit(report spring.Report) error {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	text := fmt.Sprintf("Keyspace: %s\n", report.Keyspace)
	if report.Finding(spring.DeadID) != nil {
		text += fmt.Sprintf("Entities: %s\nIndexes:  %s\n", comma(report.Entities), cmp.Or(strings.Join(report.Indexes, ", "), "none"))
	}
	if report.SpringSession {
		text += fmt.Sprintf("Sessions: %s, of Spring Session\n", comma(report.Sessions))
	}
	text += "\nFinding\tFound\tRemoved\tReclaimable\n"
	removable := 0
	for _, f := range report.Findings {
		bytes := "-"
		if f.Fixable {
			removable += f.Found - f.Removed
		}
		if f.Fixable && report.BytesEstimated {
			bytes = humanize.IBytes(uint64(max(f.Bytes, 0)))
		}
		text += fmt.Sprintf("%s\t%s\t%s\t%s\n", f.Description, comma(f.Found), comma(f.Removed), bytes)
	}
	text += "\n"
	if !report.BytesEstimated {
		text += "Memory is not estimated, since Redis refuses MEMORY USAGE.\n"
	}
	if report.Unrecognised > 0 {
		text += fmt.Sprintf("Keys left alone, since nothing shows them to be Spring's: %s.\n", comma(report.Unrecognised))
	}
	if report.Restored > 0 {
		text += fmt.Sprintf("Removals undone, since the entity came back: %s.\n", comma(report.Restored))
	}
	switch {
	case len(report.Problems) > 0 && report.Left() == 0:
		text += "The audit is incomplete."
	case len(report.Problems) > 0 || removable == 0:
		text += fmt.Sprintf("Findings left: %s.", comma(report.Left()))
	default:
		text += fmt.Sprintf("Findings left: %s. --fix removes %s of them.", comma(report.Left()), comma(removable))
	}
	_, err := fmt.Fprintln(table, text)
	return cmp.Or(err, table.Flush())
}
