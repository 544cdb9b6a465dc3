package doctor

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
)

// These checks, and slots, look at the ways in which Redis may lose writes that it acknowledged.

func (e *examination) eviction() Check {
	const how = "Set maxmemory-policy to noeviction on every node, and keep caches in another Redis."
	policies := firstFew(e.distinct(func(n node) string {
		if n.MemoryPolicy() == "noeviction" {
			return ""
		}
		return n.MemoryPolicy()
	}))
	if at := e.nodesWhere(func(n node) bool { return n.Info.Evicts() }); at != "" {
		status := Problem
		if e.AllowEviction {
			status = Advice
		}
		return Check{Status: status, Summary: fmt.Sprintf("maxmemory-policy is %s on %s. When memory is full, sessions end early and %s.", policies, at, locksAtRisk(policies)), Action: how}
	}
	if policies != "" {
		return Check{Status: Advice, Summary: fmt.Sprintf("maxmemory-policy is %s, so once maxmemory is set, sessions end early and %s.", policies, locksAtRisk(policies)), Action: how}
	}
	if at := e.nodesWhere(func(n node) bool { return n.MemoryPolicy() == "" }); at != "" {
		return Check{Status: Unknown, Summary: "INFO is refused on " + at + ".", Action: "Make sure that maxmemory-policy is noeviction: any other ends sessions early and drops locks, and most managed services default to one."}
	}
	return Check{Status: OK, Summary: "maxmemory-policy is noeviction."}
}

// locksAtRisk says what else the policies evict. The volatile ones take only keys that expire.
func locksAtRisk(policies string) string {
	if strings.Contains(policies, "allkeys") {
		return "any lock or log can vanish"
	}
	return "locks that have a duration can vanish"
}

func (e *examination) memory() Check {
	if at := e.nodesWhere(func(n node) bool { return n.Info["used_memory"] == "" }); at != "" {
		return Check{Status: Unknown, Summary: "INFO is refused on " + at + "."}
	}
	above := func(share float64) string {
		return e.nodesWhere(func(n node) bool { return n.Primary && n.Info.UsedShare() >= share })
	}
	const how = "Raise maxmemory, or lower --log-budget."
	if at := above(1); at != "" {
		return Check{Status: Problem, Summary: "Memory is full on " + at + ". Without eviction, logins and patches get 503.", Action: how}
	}
	if at := above(0.9); at != "" {
		return Check{Status: Advice, Summary: "Memory is over 90% full on " + at + ".", Action: how}
	}
	var most int64
	for _, n := range e.nodes {
		most = max(most, n.Info.Number("used_memory"))
	}
	return Check{Status: OK, Summary: "No node uses more than " + humanize.IBytes(uint64(most)) + "."}
}

func (e *examination) failover() Check {
	wanted := int64(e.Store.WaitReplicas)
	replicas := func(n node) int64 { return n.Info.Number("connected_slaves") }
	if at := e.nodesWhere(func(n node) bool { return n.Info["connected_slaves"] == "" }); at != "" {
		return Check{Status: Unknown, Summary: "INFO is refused on " + at + "."}
	}
	if at := e.nodesWhere(func(n node) bool { return n.Primary && replicas(n) < wanted }); at != "" {
		return Check{
			Status:  Problem,
			Summary: fmt.Sprintf("--wait-replicas is %d, but fewer replicas follow %s. Revocations, locks and rotations get 503.", wanted, at),
			Action:  "Restore or add a replica, or lower --wait-replicas.",
		}
	}
	if at := e.nodesWhere(func(n node) bool { return n.Info["master_link_status"] == "down" }); at != "" {
		return Check{
			Status:  Advice,
			Summary: "The link to the primary is down on " + at + ". A failover to it would lose the logins and patches of the meantime.",
			Action:  "Restore the link.",
		}
	}
	switch {
	case wanted > 0:
		return Check{Status: OK, Summary: fmt.Sprintf("Endings wait for %s.", english.Plural(e.Store.WaitReplicas, "replica", "replicas"))}
	case e.nodesWhere(func(n node) bool { return replicas(n) > 0 }) == "":
		return Check{Status: OK, Summary: "No replica is connected, so endings wait for none."}
	case wanted == 0:
		return Check{
			Status:  Advice,
			Summary: "--wait-replicas is 0. An ending that a failover loses is safe only while a Sojourn process that heard of it runs.",
			Action:  "Leave --wait-replicas at auto.",
		}
	}
	return Check{Status: OK, Summary: "Endings wait for the replicas that are connected."}
}

func (e *examination) restart() Check {
	appendOnly := func(n node) string { return n.Info["aof_enabled"] }
	if at := e.nodesWhere(func(n node) bool { return appendOnly(n) == "0" }); at != "" {
		return Check{
			Status:  Advice,
			Summary: "appendonly is off on " + at + ". A restart loses every session, or all that are newer than the last snapshot.",
			Action:  "Set appendonly yes.",
		}
	}
	if at := e.nodesWhere(func(n node) bool { return appendOnly(n) == "" }); at != "" {
		return Check{Status: Unknown, Summary: "INFO does not show appendonly on " + at + "."}
	}
	return Check{Status: OK, Summary: "appendonly is on."}
}
