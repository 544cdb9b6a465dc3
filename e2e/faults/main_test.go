//go:build faults

// Package faults runs the checker's load against real sojourn processes while
// Redis, the network and the processes themselves fail. See README.md.
package faults

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/sojourn-sessions/sojourn/e2e/checker"
)

var (
	seed       = flag.Uint64("seed", rand.Uint64N(1e9), "fixes the clients' operations and the faults' choices")
	operations = flag.Int("operations", 2000, "the least number of operations under each fault")
	rate       = flag.Int("rate", 500, "the most operations a second under each fault; 0 for no limit")
)

// figures collects what the tests measure, for the tables that end a run.
var figures = struct {
	sync.Mutex
	reports map[string]checker.Report
	notes   []string
}{reports: map[string]checker.Report{}}

func note(t *testing.T, format string, args ...any) {
	figures.Lock()
	defer figures.Unlock()
	figures.notes = append(figures.notes, t.Name()+": "+fmt.Sprintf(format, args...))
}

func TestMain(m *testing.M) {
	flag.Parse()
	fmt.Printf("seed %d\n", *seed)
	started := time.Now()
	m.Run()

	fmt.Println("\n| Test | Operations | 503 or no answer | Slowest | Sessions | Events | Erasures |\n|---|--:|--:|--:|--:|--:|--:|")
	row := func(name string, r checker.Report) {
		fmt.Printf("| %s | %d | %d | %.2f s | %d | %d | %d |\n", name, r.Operations, r.Unknown, r.Slowest.Seconds(), r.Sessions, r.Events, r.Erasures)
	}
	var total checker.Report
	for _, name := range slices.Sorted(maps.Keys(figures.reports)) {
		r := figures.reports[name]
		row("`"+name+"`", r)
		total.Operations += r.Operations
		total.Unknown += r.Unknown
		total.Sessions += r.Sessions
		total.Events += r.Events
		total.Erasures += r.Erasures
		total.Slowest = max(total.Slowest, r.Slowest)
	}
	row("Total", total)
	fmt.Println()
	for _, line := range slices.Sorted(slices.Values(figures.notes)) {
		fmt.Println(line)
	}
	fmt.Printf("\nseed %d, %s\n", *seed, time.Since(started).Round(time.Second))
}
