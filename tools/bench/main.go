// Command bench measures Sojourn beside the stores that it replaces. Run it with `make bench`.
// docs/performance.md gives the method and holds the recorded figures.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/sojourn-sessions/sojourn/tools/bench/report"
	"github.com/sojourn-sessions/sojourn/tools/bench/stack"
)

// bench holds the flags, the servers of the current scenario, and the samples of all scenarios.
type bench struct {
	stores     []string
	sessions   int
	rounds     int
	window     time.Duration
	quick      bool
	profileDir string

	servers stack.Servers
	samples report.Samples
}

func main() {
	// With one thread and rare collections, the load leaves most of the machine to the servers.
	runtime.GOMAXPROCS(1)
	debug.SetGCPercent(400)
	log.SetFlags(log.Ltime)

	b := bench{samples: report.Samples{}}
	scenarios := []string{"express", "spring", "django", "service", "memory", "revoke", "gateway", "console"}
	command := &cli.Command{
		Name:  "bench",
		Usage: "measure Sojourn beside the stores that it replaces; run from the root of the checkout",
		Flags: []cli.Flag{
			&cli.StringSliceFlag{Name: "scenario", Usage: "what to measure", Value: scenarios, Validator: among(scenarios)},
			&cli.StringSliceFlag{Name: "store", Usage: "what the applications run on", Value: stores, Validator: among(stores), Destination: &b.stores},
			&cli.IntFlag{Name: "sessions", Usage: "size of the store in service and memory, and a tenth of that in console", Value: 100_000, Validator: atLeast(5000), Destination: &b.sessions},
			&cli.IntFlag{Name: "rounds", Usage: "samples of each figure", Value: 6, Validator: atLeast(1), Destination: &b.rounds},
			&cli.DurationFlag{Name: "window", Usage: "length of one sample of pages or checks", Value: 3 * time.Second, Validator: atLeast(time.Second), Destination: &b.window},
			&cli.BoolFlag{Name: "quick", Usage: "warm up briefly, sign fewer users in, and read sessions that are too new to be extended", Destination: &b.quick},
			&cli.StringFlag{Name: "profile", Usage: "save CPU profiles of the API or the gateway, and of the janitor, during pages and checks in `DIR`", Destination: &b.profileDir},
			&cli.BoolFlag{Name: "record", Usage: "write the tables into docs/performance.md and README.md"},
		},
		Action: func(ctx context.Context, cmd *cli.Command) error {
			flags := cmd.LocalFlagNames()
			if cmd.Bool("record") && len(flags) > 1 {
				return errors.New("--record takes no other flag, because the docs describe the default run")
			}
			return b.run(ctx, cmd.StringSlice("scenario"), cmd.Bool("record"))
		},
	}
	if err := command.Run(context.Background(), os.Args); err != nil {
		log.Fatal(err)
	}
}

// run measures the scenarios and prints the tables. If one fails the others still run, but nothing is recorded.
func (b *bench) run(ctx context.Context, scenarios []string, record bool) error {
	machine, err := stack.DescribeMachine(ctx)
	if err != nil {
		return err
	}
	var failures []error
	for _, scenario := range scenarios {
		log.Printf("measuring %s", scenario)
		if err := b.runScenario(ctx, scenario); err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", scenario, err))
		}
	}
	blocks := tables(b.samples)
	blocks = append(blocks, report.Block{Name: "machine", Text: fmt.Sprintf("Measured on %s; %s.\n", machine, time.Now().UTC().Format(time.DateOnly))})
	for _, block := range blocks {
		fmt.Printf("\n%s", block.Text)
	}
	if len(failures) > 0 || !record {
		return errors.Join(failures...)
	}
	return errors.Join(report.Rewrite("docs/performance.md", blocks...), report.Rewrite("README.md", blocks[0]))
}

func (b *bench) runScenario(ctx context.Context, scenario string) error {
	defer b.servers.Stop()
	switch scenario {
	case "service":
		return b.service(ctx)
	case "memory":
		return b.memory(ctx)
	case "revoke":
		return b.largestRevocations(ctx)
	case "gateway":
		return b.gateway(ctx)
	case "console":
		return b.console(ctx)
	default:
		return b.pages(ctx, scenario)
	}
}

func among(known []string) func([]string) error {
	return func(given []string) error {
		for _, name := range given {
			if !slices.Contains(known, name) {
				return fmt.Errorf("%q is not one of %s", name, strings.Join(known, ", "))
			}
		}
		return nil
	}
}

func atLeast[T int | time.Duration](least T) func(T) error {
	return func(value T) error {
		if value < least {
			return fmt.Errorf("the least is %v", least)
		}
		return nil
	}
}
