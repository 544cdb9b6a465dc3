package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"text/tabwriter"

	"github.com/urfave/cli/v3"

	"github.com/sojourn-sessions/sojourn/cmd/sojourn/commands/apiclient"
	"github.com/sojourn-sessions/sojourn/cmd/sojourn/commands/spring"
	"github.com/sojourn-sessions/sojourn/internal/auth"
)

const importScope = "the scope import"

func springImportCommand() *cli.Command {
	return &cli.Command{
		Name:  "import",
		Usage: "Import a @RedisHash repository's live entities, so that their ids go on working as tokens",
		Description: "The Redis flags name the repository's Redis, and --url names Sojourn's API, whose key needs the scope import. The application must be stopped, or " +
			"follow docs/migrating-from-spring.md. It is safe to run again. The exit code is 1 if a live entity is left behind, or none is found.",
		Flags: slices.Concat([]cli.Flag{
			textFlag("keyspace", "", "`NAME` in @RedisHash; without one, the class's full name"),
			textFlag("user-field", "", "`FIELD` with the user's id, such as userId or user.id"),
			textFlag("created-field", "", "`FIELD` with the time of login, from which the absolute timeout counts; without it, the import's time"),
			textFlag("ip-field", "", "`FIELD` with the client's address"),
			textFlag("user-agent-field", "", "`FIELD` with the client's user agent"),
			textFlag("attribute-prefix", "", "`TEXT` to put before each attribute's name"),
			textFlag("policy", "", "`NAME` of the sessions' policy, if not the default one"),
			boolFlag("full-idle-timeout", false, "give each session the policy's idle timeout, in place of its entity's remaining TTL"),
			boolFlag("remove", false, "delete each entity once Sojourn has its session"),
			boolFlag("dry-run", false, "change nothing, and count what would be imported; --url is then optional"),
			boolFlag("id-set", false, "take the set named by --keyspace as a repository's id set, though no other key shows it"),
			intFlag("rate", 1000, "`NUMBER` of entities to import in a second"),
			jsonFlag(),
		}, apiClientFlags(), redisFlags()),
		Action: runImport,
	}
}

func runImport(ctx context.Context, cmd *cli.Command) error {
	s, p := &settings{cmd: cmd}, new(progress)
	options := spring.ImportOptions{
		Keyspace: cmd.String("keyspace"), IDSet: cmd.Bool("id-set"), Remove: cmd.Bool("remove"), DryRun: cmd.Bool("dry-run"),
		Rate: s.count("rate", 1, 1_000_000),
		Mapping: spring.Mapping{
			UserField: cmd.String("user-field"), CreatedField: cmd.String("created-field"),
			IPField: cmd.String("ip-field"), UserAgentField: cmd.String("user-agent-field"),
			AttributePrefix: cmd.String("attribute-prefix"), Policy: cmd.String("policy"), FullIdleTimeout: cmd.Bool("full-idle-timeout"),
		},
		Progress: func(pass string, keys int, report spring.ImportReport) {
			p.printf("%s: %s keys, %s sessions so far", pass, comma(keys), comma(report.Count(spring.Imported, spring.Repeated)))
		},
	}
	if options.Keyspace == "" {
		s.refuse("keyspace", "the value of @RedisHash")
	}
	if options.UserField == "" {
		s.refuse("user-field", "the field that holds the user's id, such as userId")
	}
	var api *apiclient.Client
	if s.err == nil && (!options.DryRun || cmd.String("url") != "") {
		api, s.err = apiClient(cmd, importScope, auth.Import)
	}
	conn, err := s.connect(ctx)
	if err != nil {
		return err
	}
	defer conn.Close() //nolint:errcheck // the process is ending

	report, err := spring.Import(ctx, conn, api, options)
	switch imported := report.Count(spring.Imported); {
	case err != nil && (imported == 0 || options.DryRun):
		return cmp.Or(context.Cause(ctx), err)
	case err != nil:
		return fmt.Errorf("not finished, with %s sessions imported; run it again: %w", comma(imported), cmp.Or(context.Cause(ctx), err))
	case cmd.Bool("json"):
		err = printJSON(report)
	default:
		err = printImport(report)
	}
	return withProblems(err, report.Problems, false)
}

func printImport(report spring.ImportReport) error {
	text, examples := fmt.Sprintf("Keyspace: %s\n\n", report.Keyspace), ""
	for _, tally := range report.Tallies {
		if tally.Count > 0 || tally.Outcome == spring.Imported {
			text += fmt.Sprintf("%s\t%s\n", tally.Description, comma(tally.Count))
		}
		for _, example := range tally.Examples {
			examples += example + "\n"
		}
	}
	text += fmt.Sprintf("\n%sSessions without a user: %s. Most sessions of one user: %s.\n", examples, comma(report.Anonymous), comma(report.MostPerUser))
	if report.DryRun {
		text += "This dry run changed nothing. It cannot tell which sessions Sojourn has already, or would refuse for a lock, a limit or their age.\n"
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	_, err := fmt.Fprint(table, text)
	return cmp.Or(err, table.Flush())
}
