package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/dustin/go-humanize/english"
	"github.com/urfave/cli/v3"

	"github.com/sojourn-sessions/sojourn/cmd/sojourn/commands/doctor"
	"github.com/sojourn-sessions/sojourn/internal/store"
	"github.com/sojourn-sessions/sojourn/internal/store/catalog"
)

func doctorCommand() *cli.Command {
	return &cli.Command{
		Name:        "doctor",
		Usage:       "Check Redis and the store, and say what to do",
		Description: "The exit code is 1 if there is a problem. Advice, and checks that Redis does not allow, leave it 0.",
		Flags: slices.Concat([]cli.Flag{
			boolFlag("fix", false, "turn notifications on, load the scripts, and mend indexes and the schedule"),
			boolFlag("allow-eviction", false, "the services have this flag, so a node that evicts is no problem"),
			jsonFlag(),
		}, existingStoreFlags()),
		Action: runDoctor,
	}
}

// existingStoreFlags are those of a command that works on an existing store.
func existingStoreFlags() []cli.Flag {
	return slices.Concat(redisFlags(), storeFlags("the store's"), []cli.Flag{waitReplicasFlag(), rateFlag()})
}

// existingStore reads existingStoreFlags for store.OpenExisting.
func (s *settings) existingStore() store.Config {
	config := s.store()
	if !s.cmd.IsSet("partitions") {
		config.Partitions = 0
	}
	return config
}

func runDoctor(ctx context.Context, cmd *cli.Command) error {
	s := &settings{cmd: cmd}
	options := doctor.Options{Store: s.existingStore(), Scan: s.scan(), Fix: cmd.Bool("fix"), AllowEviction: cmd.Bool("allow-eviction")}
	options.Store.Recovers = options.Fix // a recovery writes
	conn, err := s.newConn()
	_, badPrefix := catalog.NewMeta(conn, options.Store.KeyPrefix)
	if err = cmp.Or(err, badPrefix); err != nil {
		return err
	}
	defer conn.Close() //nolint:errcheck // the process is ending

	report := doctor.Examine(ctx, conn, options, func(check doctor.Check) {
		if !cmd.Bool("json") {
			printCheck(check)
		}
	})
	switch {
	case ctx.Err() != nil:
		return errors.New("interrupted before every check had run")
	case cmd.Bool("json"):
		err = printJSON(report)
	case report.Problems == 0:
		fmt.Println("\nNo problem found.")
	default:
		fmt.Printf("\n%s found.\n", english.Plural(report.Problems, "problem", ""))
	}
	if err == nil && report.Problems > 0 {
		return errReported
	}
	return err
}

func printCheck(check doctor.Check) {
	const row = "%-8s %-14s %s\n"
	fmt.Printf(row, check.Status, check.Name, check.Summary)
	if check.Action != "" {
		fmt.Printf(row, "", "", "-> "+check.Action)
	}
}
