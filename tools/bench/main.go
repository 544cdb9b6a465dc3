// Command bench measures Sojourn beside its peers. Run it with `make bench`;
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

const (
	resultsFile = "tools/bench/results.json"
	pageFile    = "docs/performance.md"
	chartFile   = "docs/performance.svg"
)

type scenario struct {
	name string
	// shares marks a scenario that keeps the filled stores of those before it.
	shares  bool
	measure func(*bench, context.Context) error
}

// scenarios holds the default run, in order.
var scenarios = []scenario{
	{"memory", true, (*bench).memory},
	{"idle", true, (*bench).idleSubscriptions},
	{"validate", true, (*bench).validate},
	{"touch", true, (*bench).touch},
	{"latency", true, (*bench).latency},
	{"life", true, (*bench).life},
	{"writes", true, (*bench).writes},
	{"spring-app", true, application(stack.Spring, 30)},
	{"express-app", true, application(stack.Express, 4)},
	{"django-app", true, application(stack.Django, 1)},
	{"topologies", false, (*bench).topologies},
	{"failover", false, (*bench).failover},
	{"expiry", false, (*bench).expiry},
	{"feed", false, (*bench).feed},
	{"limits", false, (*bench).limits},
	{"overload", false, (*bench).overload},
}

// slowScenarios run only when they are named.
var slowScenarios = []scenario{
	{"faults", false, (*bench).faults},
	{"scale", false, (*bench).scale},
}

func namesOf(scenarios []scenario) (names []string) {
	for _, s := range scenarios {
		names = append(names, s.name)
	}
	return names
}

func main() {
	// One thread, and rare collections, leave the most of the machine to the servers.
	runtime.GOMAXPROCS(1)
	debug.SetGCPercent(400)
	log.SetFlags(log.Ltime)

	var b bench
	names, slow := namesOf(scenarios), namesOf(slowScenarios)
	systems := []string{stack.Spring, stack.Express, stack.Plain, stack.GetEx, stack.Fixed, stack.Sojourn}
	command := &cli.Command{
		Name:  "bench",
		Usage: "measure Sojourn beside its peers; run from the root of the checkout",
		Flags: []cli.Flag{
			&cli.StringSliceFlag{
				Name: "scenario", Usage: "what to measure; also " + strings.Join(slow, ", "),
				Value: names, Validator: among(slices.Concat(names, slow)),
			},
			&cli.StringSliceFlag{Name: "system", Usage: "whom to measure", Value: systems, Validator: among(systems), Destination: &b.systems},
			&cli.IntFlag{Name: "sessions", Usage: "size of a store", Value: 100_000, Validator: atLeast(1000), Destination: &b.sessions},
			&cli.IntFlag{Name: "rounds", Usage: "samples of each figure", Value: 6, Validator: atLeast(1), Destination: &b.rounds},
			&cli.DurationFlag{Name: "window", Usage: "length of a timed sample", Value: time.Second, Validator: validWindow, Destination: &b.window},
			&cli.StringFlag{Name: "profile", Usage: "save CPU profiles of the API and the janitor in `DIR`", Destination: &b.profiles},
			&cli.BoolFlag{Name: "record", Usage: "replace these scenarios in " + resultsFile + " and " + pageFile},
			&cli.BoolFlag{Name: "redraw", Usage: "measure nothing; rewrite " + pageFile + " from " + resultsFile},
		},
		Commands: []*cli.Command{bystanderCommand()},
		Action: func(ctx context.Context, cmd *cli.Command) error {
			if cmd.Bool("redraw") {
				return record(nil)
			}
			return b.run(ctx, cmd.StringSlice("scenario"), cmd.Bool("record"))
		},
	}
	if err := command.Run(context.Background(), os.Args); err != nil {
		log.Fatal(err)
	}
}

// run measures the chosen scenarios. One that fails is reported at the end, and the others still run.
func (b *bench) run(ctx context.Context, chosen []string, save bool) error {
	defer b.stopShared()
	machine, err := describeMachine(ctx)
	if err != nil {
		return err
	}
	// These stores must be a minute old, so they age while "memory", which times nothing, runs.
	if slices.Contains(chosen, "idle") {
		if b.agingErr = b.startIdleStores(ctx); b.agingErr != nil {
			b.aging.stop()
		}
	}
	results := report.Results{}
	var failures []error
	for _, s := range slices.Concat(scenarios, slowScenarios) {
		if !slices.Contains(chosen, s.name) {
			continue
		}
		b.current = &report.Run{
			Date: time.Now().UTC().Format(time.DateOnly), Machine: machine, Sessions: b.sessions, Rounds: b.rounds, Window: b.window.String(),
		}
		if s.name == "idle" && slices.Contains(chosen, "validate") {
			// Filling and warming up time nothing either. If they fail, "validate" tries again and reports it.
			if _, err := b.warmStores(ctx); err != nil {
				b.stopShared()
			}
		}
		if err := b.runScenario(ctx, s); err != nil {
			log.Printf("scenario %s FAILED: %v\nThis much was measured, and is not recorded:\n%s", s.name, err, report.Results{s.name: b.current}.Table(s.name))
			failures = append(failures, fmt.Errorf("%s: %w", s.name, err))
			continue
		}
		results[s.name] = b.current
		fmt.Printf("\n%s\n", results.Table(s.name))
		if save {
			failures = append(failures, record(report.Results{s.name: b.current}))
		}
	}
	fmt.Print(results.Targets())
	return errors.Join(failures...)
}

func (b *bench) runScenario(ctx context.Context, s scenario) error {
	log.Printf("scenario %s", s.name)
	start := time.Now()
	if !s.shares {
		b.stopShared()
	}
	b.scenario = s.name
	err := s.measure(b, ctx)
	b.own.stop()
	if err != nil {
		b.stopShared() // The failure may have left them in any state.
	}
	log.Printf("scenario %s took %s", s.name, time.Since(start).Round(time.Second))
	return err
}

func record(fresh report.Results) error {
	results, err := report.Merge(resultsFile, fresh)
	if err != nil {
		return err
	}
	return errors.Join(results.RewritePage(pageFile), results.DrawChart(chartFile))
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

func atLeast(least int) func(int) error {
	return func(n int) error {
		if n < least {
			return fmt.Errorf("the least is %d", least)
		}
		return nil
	}
}

// validWindow keeps a round within the idle timeout of the sessions that are due to slide.
func validWindow(window time.Duration) error {
	if window < 100*time.Millisecond || window > 4*time.Second {
		return errors.New("it must be from 100ms to 4s")
	}
	return nil
}
