package doctor

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store"
	"github.com/sojourn-sessions/sojourn/internal/store/catalog"
	"github.com/sojourn-sessions/sojourn/internal/store/format"
	"github.com/sojourn-sessions/sojourn/internal/store/script"
	"github.com/sojourn-sessions/sojourn/internal/store/upkeep"
)

// lateAfter is how long past its deadline a session may wait for a janitor that runs.
const lateAfter = time.Minute

const mendAndRerun = "Mend any problem above, check that the Redis user has the services' permissions, and run again."

// commands runs the same check of Redis's commands that a service runs when it starts.
func (e *examination) commands(ctx context.Context) Check {
	err := script.Prove(ctx, e.conn, e.Store)
	if refusal, ok := errors.AsType[*script.Refusal](err); ok {
		return Check{Status: Problem, Summary: refusal.Cause + ".", Action: "No service starts until you " + refusal.Remedy + "."}
	} else if err != nil {
		return Check{Status: Problem, Summary: fmt.Sprintf("No primary ran a script: %v.", err), Action: mendAndRerun}
	}
	return Check{Status: OK, Summary: "Redis runs the scripts and every command that they use."}
}

// open opens the store. It returns nil if the later checks cannot run.
func (e *examination) open(ctx context.Context) (*store.Store, Check) {
	s, err := store.OpenExisting(ctx, e.conn, e.Store)
	switch {
	case errors.Is(err, session.ErrNotFound):
		return nil, Check{Status: Advice, Summary: fmt.Sprintf("%v.", err), Action: "The first service to start creates it. If one has run, check --key-prefix and the URL's database."}
	case errors.Is(err, catalog.ErrIncompatible):
		return nil, Check{Status: Problem, Summary: fmt.Sprintf("Sojourn %v.", err), Action: "Until then, no service of this release and with these flags starts."}
	case err != nil:
		return nil, Check{Status: Problem, Summary: fmt.Sprintf("It cannot be opened: %v.", err), Action: mendAndRerun}
	}

	states := s.Log.ReadStates(ctx)
	var unread int
	var events, bytes int64
	for _, state := range states {
		if state.Err != nil {
			unread++
		}
		events += state.Events()
		bytes += state.Bytes()
	}
	if unread > 0 {
		return s, Check{Status: Problem, Summary: fmt.Sprintf("%d of %d partitions cannot be read: %v.", unread, len(states), format.FirstError(states)), Action: mendAndRerun}
	}
	return s, Check{Status: OK, Summary: fmt.Sprintf("%q has format %s and %s. Its log holds %s in %s.", e.Store.KeyPrefix, s.Catalog.Format(),
		english.Plural(len(states), "partition", "partitions"), english.Plural(int(events), "event", "events"), humanize.IBytes(uint64(max(bytes, 0))))}
}

func janitor(ctx context.Context, s *store.Store) Check {
	running, err := s.Upkeep.Janitors(ctx)
	if err != nil {
		return Check{Status: Problem, Summary: fmt.Sprintf("The janitors cannot be counted: %v.", err), Action: mendAndRerun}
	}
	if running == 0 {
		return Check{
			Status:  Problem,
			Summary: "No janitor is running. Expired sessions are still refused, but get no end event, and no webhook is sent.",
			Action:  "Start `sojourn janitor` with this --key-prefix. If one runs, read its log.",
		}
	}
	var latest time.Duration
	var unread int64
	for _, state := range s.Log.ReadStates(ctx) {
		late, _ := state.Overdue()
		latest = max(latest, late)
		unread += state.Unread()
	}
	summary := fmt.Sprintf("%s running, with %s to read.", english.Plural(running, "janitor is", "janitors are"), english.Plural(int(unread), "event", "events"))
	if latest > lateAfter {
		return Check{
			Status:  Problem,
			Summary: fmt.Sprintf("%s A deadline passed %s ago and has not been dealt with.", summary, latest.Round(time.Second)),
			Action:  "Read the janitor's log. If it has just started, or many sessions expired together, wait and run again.",
		}
	}
	return Check{Status: OK, Summary: summary}
}

// drifts describes each kind of fault that is drift. A session that only waits to be reaped is not drift.
var drifts = map[string]string{
	upkeep.FaultUnindexed: "sessions missing from their user's index",
	upkeep.FaultUnarmed:   "sessions missing from the schedule",
	upkeep.FaultNoExpiry:  "keys without their expiry or timer",
	upkeep.FaultDeadEntry: "index entries without a record",
	upkeep.FaultNoState:   "partitions without their state",
}

func (e *examination) drift(ctx context.Context, s *store.Store) Check {
	counts := map[string]int{}
	scan, unreadable := e.Scan, 0
	markers := map[bool]int{} // by whether they are aliases
	scan.Marker = func(kind string) { markers[kind == format.AliasKey]++ }
	scan.Unreadable = func() { unreadable++ }
	err := s.Upkeep.Repair(ctx, scan, e.Fix, func(kind string) { counts[kind]++ })
	var faults []string
	for _, kind := range slices.Sorted(maps.Keys(drifts)) {
		if counts[kind] > 0 {
			faults = append(faults, fmt.Sprintf("%s: %d", drifts[kind], counts[kind]))
		}
	}
	found := strings.Join(faults, "; ")
	const cause = "The usual causes are eviction, keys deleted by hand, and no janitor for longer than the linger time."
	switch {
	case err != nil:
		summary := fmt.Sprintf("The scan missed part of the store: %v.", err)
		if found != "" {
			summary += " In the rest it found " + found + "."
		}
		return Check{Status: Problem, Summary: summary, Action: mendAndRerun}
	case unreadable > 0:
		return Check{
			Status:  Problem,
			Summary: "Cannot read " + english.Plural(unreadable, "record", "records") + ", of an unknown format or damaged. Requests that need one get 503.",
			Action:  "If a newer release wrote to this store, upgrade. Otherwise find what else writes under this prefix. Nothing mends or ends such a record; it goes when its key expires.",
		}
	case found == "":
		return Check{Status: OK, Summary: fmt.Sprintf("Records, indexes and the schedule agree. %s and %s expire by themselves.",
			english.Plural(markers[false], "marker of a login or import", "markers of logins and imports"), english.Plural(markers[true], "alias", "aliases"))}
	case e.Fix:
		return Check{Status: Fixed, Summary: "Mended " + found + ".", Action: cause}
	}
	return Check{
		Status:  Problem,
		Summary: "Found " + found + ".",
		Action:  "Run with --fix, or wait for the janitor's next scan. Either revokes a session that its index lacks. " + cause,
	}
}
