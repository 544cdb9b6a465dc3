// Package doctor checks a Redis and the store in it, and says what to do about what it finds.
package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/sojourn-sessions/sojourn/internal/redis/redisconn"
	"github.com/sojourn-sessions/sojourn/internal/store"
	"github.com/sojourn-sessions/sojourn/internal/store/upkeep"
)

// Status is the outcome of a check.
type Status string

// Only a Problem is a failure.
const (
	OK      Status = "ok"
	Fixed   Status = "fixed"
	Advice  Status = "advice"  // it works, but could be quicker or safer
	Unknown Status = "unknown" // Redis does not allow the check
	Problem Status = "problem" // requests fail, or a guarantee does not hold
)

// Check is one finding.
type Check struct {
	Name    string `json:"name"`
	Status  Status `json:"status"`
	Summary string `json:"summary"`
	Action  string `json:"action,omitempty"`
}

// Report is what one examination found.
type Report struct {
	Problems int     `json:"problems"`
	Checks   []Check `json:"checks"`
}

// Options say what to examine.
type Options struct {
	// Store is opened as store.OpenExisting does.
	Store store.Config
	// Scan sets the rate of the search for drift, and receives its progress.
	Scan upkeep.Scan
	// Fix adds notification flags, loads scripts and mends drift.
	Fix bool
	// AllowEviction says that the services accept a node that evicts.
	AllowEviction bool
}

type examination struct {
	Options
	conn  *redisconn.Conn
	nodes []node // those that answered
}

// Examine runs the checks in order, leaving out those that an earlier failure rules out. It passes
// each result to onCheck as soon as it is known.
func Examine(ctx context.Context, conn *redisconn.Conn, o Options, onCheck func(Check)) Report {
	var report Report
	addCheck := func(name string, check Check) {
		if ctx.Err() != nil {
			return // an interruption says nothing about Redis
		}
		check.Name = name
		if check.Status == Problem {
			report.Problems++
		}
		report.Checks = append(report.Checks, check)
		onCheck(check)
	}

	e := &examination{Options: o, conn: conn}
	addCheck("topology", e.topology(ctx))
	if len(e.nodes) == 0 {
		return report
	}
	addCheck("version", e.version())
	addCheck("eviction", e.eviction())
	addCheck("memory", e.memory())
	addCheck("failover", e.failover())
	addCheck("restart", e.restart())
	addCheck("notifications", e.notifications())
	addCheck("scripts", e.scripts())
	if conn.Topology() == redisconn.Cluster {
		addCheck("slots", e.slots(ctx))
		addCheck("coverage", e.coverage())
	}
	commands := e.commands(ctx)
	addCheck("commands", commands)
	if commands.Status == Problem {
		return report // what follows would only fail for the same reason
	}
	s, opened := e.open(ctx)
	addCheck("store", opened)
	if s != nil {
		addCheck("recovery", e.recovery(ctx, s))
		addCheck("janitor", janitor(ctx, s))
		addCheck("drift", e.drift(ctx, s))
	}
	return report
}

// nodesWhere names the nodes that match, and is empty if none does.
func (e *examination) nodesWhere(matches func(node) bool) string {
	var addrs []string
	for _, n := range e.nodes {
		if matches(n) {
			addrs = append(addrs, n.Addr)
		}
	}
	if len(addrs) > 1 && len(addrs) == len(e.nodes) {
		return "every node"
	}
	return firstFew(addrs)
}

// firstFew lists the first few items, and counts the rest.
func firstFew(items []string) string {
	const few = 5
	if len(items) > few {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:few], ", "), len(items)-few)
	}
	return strings.Join(items, ", ")
}

// distinct describes each node, and returns the different descriptions that are not empty.
func (e *examination) distinct(describe func(node) string) []string {
	var texts []string
	for _, n := range e.nodes {
		if text := describe(n); text != "" {
			texts = append(texts, text)
		}
	}
	slices.Sort(texts)
	return slices.Compact(texts)
}
