package doctor

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/sojourn-sessions/sojourn/internal/session"
)

const (
	coverageSetting = "cluster-require-full-coverage"
	// stuckAfter is how long a slot must stay half moved to count as stuck. A running reshard moves on sooner.
	stuckAfter = 2 * time.Second
)

func (e *examination) slots(ctx context.Context) Check {
	const danger = "A failover while a slot moves can lose or revive its sessions."
	const mend = "If no reshard is running, run `redis-cli --cluster fix`."
	first, err := e.readMigrations(ctx)
	var lasting migrations
	if len(first.open) > 0 || len(first.stranded) > 0 {
		time.Sleep(stuckAfter)
		var second migrations
		second, err = e.readMigrations(ctx)
		lasting = migrations{open: common(first.open, second.open), stranded: common(first.stranded, second.stranded), holders: second.holders}
	}
	// This stays empty if the ACL forbids the command. The store check then finds the partitions without a node.
	info := e.nodes[0].Client.ClusterInfo(ctx).Val()
	switch {
	// Stranded keys come first, because the node that holds them may also see their slot as having no primary.
	case len(lasting.stranded) > 0:
		return strandedKeys(lasting)
	case info != "" && !strings.Contains(info, fmt.Sprintf("cluster_slots_ok:%d\r", session.MaxPartitions)):
		return Check{Status: Problem, Summary: "Some slots have no working primary.", Action: "Restore the shard. `redis-cli --cluster check` names the slots."}
	case len(lasting.open) > 0:
		return Check{
			Status:  Problem,
			Summary: fmt.Sprintf("Half moved: slot %s. Sessions there validate, but changes to them get 503. %s", firstFew(lasting.open), danger),
			Action:  mend,
		}
	case err != nil:
		return Check{Status: Unknown, Summary: fmt.Sprintf("%v.", err), Action: "Run `redis-cli --cluster check <node> --cluster-search-multiple-owners`."}
	case len(first.open) > 0 || len(first.stranded) > 0:
		return Check{Status: Advice, Summary: "A reshard is running. " + danger, Action: "Restart no node until it is over."}
	}
	return Check{Status: OK, Summary: "No slot is moving. " + danger}
}

func strandedKeys(found migrations) Check {
	var places []string
	for _, slot := range found.stranded {
		places = append(places, slot+" on "+found.holders[slot])
	}
	return Check{
		Status: Problem,
		Summary: fmt.Sprintf("Keys are left on a node that does not own them, as after a failover during a reshard: slot %s. "+
			"Sessions there can look ended, and revoking them can miss them. They come back when the slot is mended.", firstFew(places)),
		// redis-cli mends only a slot that is open. A record that it brings back may be missing from
		// its user's index, where revoke-all would overlook it; the scan of --fix ends such a session.
		Action: "If no reshard is running, send that node `CLUSTER SETSLOT <slot> IMPORTING <the owner's id>`. " +
			"Stop the API and the janitors while you run `redis-cli --cluster fix <node> --cluster-replace`, then run `sojourn doctor --fix`. " +
			"Then revoke again, and lock or unlock again, wherever that was done since the failover. " +
			"If you cannot tell, or to make logouts and rotations final too, run `sojourn revoke --everyone --yes`.",
	}
}

func (e *examination) coverage() Check {
	if at := e.nodesWhere(func(n node) bool { return n.fullCoverage == "yes" }); at != "" {
		return Check{
			Status:  Advice,
			Summary: coverageSetting + " is yes on " + at + ", so one shard that is down stops the users of all.",
			Action:  "Set it to no on every node.",
		}
	}
	if at := e.nodesWhere(func(n node) bool { return n.fullCoverage == "" }); at != "" {
		return Check{Status: Unknown, Summary: "CONFIG is refused on " + at + ".", Action: "Make sure that " + coverageSetting + " is no, or one shard that is down stops the users of all."}
	}
	return Check{Status: OK, Summary: "A shard that is down stops only its own users."}
}
