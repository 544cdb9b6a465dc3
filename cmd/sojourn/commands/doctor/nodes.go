package doctor

import (
	"context"
	"fmt"
	"strings"
	"sync"

	"github.com/dustin/go-humanize/english"

	"github.com/sojourn-sessions/sojourn/internal/redis/redisconn"
	"github.com/sojourn-sessions/sojourn/internal/redis/redisnode"
)

// node holds what one Redis server reported about itself.
type node struct {
	redisconn.Node
	redisnode.Server
	notifications redisnode.Notifications
	scripts       redisnode.Scripts
	fullCoverage  string // the value of coverageSetting, or empty if CONFIG is refused
}

func (e *examination) readNode(ctx context.Context, n *node) (err error) {
	if n.Server, err = redisnode.Describe(ctx, n.Client); err != nil {
		return err
	}
	n.fullCoverage = n.Client.ConfigGet(ctx, coverageSetting).Val()[coverageSetting]
	n.notifications, err = redisnode.CheckNotifications(ctx, n.Client,
		redisnode.NotificationOptions{Repair: e.Fix, Primary: n.Primary, KeyPrefix: e.Store.KeyPrefix})
	if err != nil {
		return err
	}
	n.scripts, err = redisnode.CheckScripts(ctx, n.Client, e.Fix)
	return err
}

// topology finds the nodes and asks each for all that the later checks need.
func (e *examination) topology(ctx context.Context) Check {
	if err := e.conn.Connect(ctx); err != nil {
		return Check{Status: Problem, Summary: fmt.Sprintf("No connection: %v.", err), Action: "Check --redis-url and the other Redis flags, and that Redis runs."}
	}
	found, err := e.conn.Nodes(ctx)
	if err != nil {
		return Check{Status: Problem, Summary: fmt.Sprintf("The nodes cannot be listed: %v.", err), Action: "Check that every node runs, and that the user may list them."}
	}
	nodes, errs := make([]node, len(found)), make([]error, len(found))
	var asking sync.WaitGroup
	for i := range found {
		nodes[i].Node = found[i]
		asking.Go(func() { errs[i] = e.readNode(ctx, &nodes[i]) })
	}
	asking.Wait()

	check, primaries := Check{Status: OK}, 0
	var silent []string
	for i, n := range nodes {
		role := "replica"
		if n.Primary {
			role = "primary"
			primaries++
		}
		if errs[i] == nil {
			e.nodes = append(e.nodes, n)
			continue
		}
		silent = append(silent, fmt.Sprintf("the %s %s (%v)", role, n.Addr, errs[i]))
		if n.Primary {
			check = Check{Status: Problem, Action: "Restore the primary or fail over. Until then its users get 503."}
		} else if check.Status == OK {
			check = Check{Status: Advice, Action: "Restore the replica, or check that it can be reached from here."}
		}
	}
	topology := string(e.conn.Topology())
	check.Summary = fmt.Sprintf("%s, with %s and %s.", strings.ToUpper(topology[:1])+topology[1:],
		english.Plural(primaries, "primary", "primaries"), english.Plural(len(nodes)-primaries, "replica", "replicas"))
	if len(silent) > 0 {
		check.Summary += " No answer from " + firstFew(silent) + "."
	}
	if at := e.nodesWhere(func(n node) bool { return n.Primary && n.Replica }); at != "" {
		return Check{Status: Problem, Summary: at + " is a replica, and takes no writes.", Action: "Give --redis-url the primary's address, or wait for the failover to end."}
	}
	return check
}

// version has no lower bound to check: Connect refuses a server that is too old.
func (e *examination) version() Check {
	versions := e.distinct(func(n node) string { return n.Name + " " + n.Version })
	if len(versions) > 1 {
		return Check{Status: Advice, Summary: "The nodes differ: " + firstFew(versions) + ".", Action: "Finish the upgrade: an older replica may fail to load a newer primary's data."}
	}
	return Check{Status: OK, Summary: versions[0] + "."}
}

func (e *examination) notifications() Check {
	if at := e.nodesWhere(func(n node) bool { return n.notifications.State == redisnode.Missing }); at != "" {
		how := "Run with --fix, or add Exe to notify-keyspace-events in Redis's configuration."
		if e.nodesWhere(func(n node) bool { return n.notifications.ConfigRefused }) != "" {
			how = "CONFIG is refused, so add Exe to notify-keyspace-events in Redis's configuration or the service's parameters."
		}
		return Check{Status: Advice, Summary: "Expiry notifications are off on " + at + ". The janitor's sweep ends every session without them, a little later.", Action: how}
	}
	if at := e.nodesWhere(func(n node) bool { return n.notifications.AddedFlags != "" }); at != "" {
		return Check{Status: Fixed, Summary: "Turned expiry notifications on, on " + at + ".", Action: "A restart forgets this. Add Exe to notify-keyspace-events in Redis's configuration."}
	}
	if at := e.nodesWhere(func(n node) bool { return n.notifications.State == redisnode.Unknown }); at != "" {
		return Check{Status: Unknown, Summary: "CONFIG is refused on " + at + ", and a test key could not tell. No guarantee rests on notifications."}
	}
	return Check{Status: OK, Summary: "Expiry notifications are on."}
}

func (e *examination) scripts() Check {
	if at := e.nodesWhere(func(n node) bool { return n.scripts.State == redisnode.Missing }); at != "" {
		how := "Nothing is needed. --fix or the operator loads them all."
		if e.Fix {
			how = "Nothing is needed. To load them all, the user must be allowed SCRIPT LOAD."
		}
		return Check{Status: Advice, Summary: "Some scripts are not loaded on " + at + ". The services send each when they first need it.", Action: how}
	}
	if at := e.nodesWhere(func(n node) bool { return n.scripts.Loaded > 0 }); at != "" {
		return Check{Status: Fixed, Summary: "Loaded the missing scripts on " + at + "."}
	}
	if at := e.nodesWhere(func(n node) bool { return n.scripts.State == redisnode.Unknown }); at != "" {
		return Check{Status: Unknown, Summary: "SCRIPT is refused on " + at + ". The services send each script when they first need it."}
	}
	return Check{Status: OK, Summary: "Every script is loaded."}
}
