package controllers

import (
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sojourn-sessions/sojourn/internal/redis/redisnode"
	"github.com/sojourn-sessions/sojourn/internal/version"
	"github.com/sojourn-sessions/sojourn/operator/api/v1alpha1"
)

type nodeStatus = v1alpha1.NodeStatus

// summarise turns the nodes' statuses into the store's conditions. Ready asks only that every
// primary answers: no guarantee rests on notifications or preloaded scripts, and only the services
// know whether they may use a node that evicts.
func summarise(nodes []nodeStatus, mode v1alpha1.NotificationMode) conditions {
	outcome := ready("Reachable", "every node answers")
	if unreachable := filter(nodes, func(n nodeStatus) bool { return !answered(n) }); len(unreachable) > 0 {
		outcome = ready("ReplicaUnreachable", "every primary answers; no answer from "+addresses(unreachable))
		if primaries := filter(unreachable, isPrimary); len(primaries) > 0 {
			outcome = waiting("Unreachable", fmt.Sprintf("no answer from the primary at %s: %s", addresses(primaries), primaries[0].Error))
		}
	}
	nodes = filter(nodes, answered)
	if len(nodes) == 0 {
		return outcome
	}
	outcome = append(outcome, notificationsCondition(nodes, mode), scriptsCondition(nodes))
	return withWarnings(outcome, conditions{evictionCondition(nodes)})
}

// withWarnings adds conditions to those of a store. The first that is false is repeated in
// Ready's message, because that is the one that `kubectl get` shows.
func withWarnings(found, more conditions) conditions {
	if i := slices.IndexFunc(more, func(c metav1.Condition) bool { return c.Status == metav1.ConditionFalse }); i >= 0 {
		found[0].Message = shorten(found[0].Message + ", but " + more[i].Message)
	}
	return append(found, more...)
}

func notificationsCondition(nodes []nodeStatus, mode v1alpha1.NotificationMode) metav1.Condition {
	const kind = v1alpha1.NotificationsEnabled
	state := func(s redisnode.State) []nodeStatus {
		return filter(nodes, func(n nodeStatus) bool { return n.Notifications == string(s) })
	}
	switch {
	case mode == v1alpha1.NotificationsOff:
		return condition(kind, metav1.ConditionUnknown, "NotChecked", "spec.notifications is Off")
	case len(state(redisnode.Missing)) > 0:
		return condition(kind, metav1.ConditionFalse, "FlagsMissing",
			"add the flags Exe to notify-keyspace-events; until then only the sweep reaps expired sessions on "+addresses(state(redisnode.Missing)))
	case len(state(redisnode.OK)) == 0:
		return condition(kind, metav1.ConditionUnknown, "CheckRefused", "Redis allows neither CONFIG nor a canary key")
	case len(filter(nodes, func(n nodeStatus) bool { return n.ConfigRefused })) > 0:
		return condition(kind, metav1.ConditionTrue, "CanaryHeard", "CONFIG is refused, but the expiry of a canary key was announced")
	}
	return condition(kind, metav1.ConditionTrue, "FlagsSet", "notify-keyspace-events has the flags Exe")
}

func scriptsCondition(nodes []nodeStatus) metav1.Condition {
	const kind = v1alpha1.ScriptsLoaded
	if lacking := filter(nodes, func(n nodeStatus) bool { return n.Scripts != string(redisnode.OK) }); len(lacking) > 0 {
		return condition(kind, metav1.ConditionFalse, "PreloadRefused",
			"the services send each script at its first use, as SCRIPT is refused on "+addresses(lacking))
	}
	return condition(kind, metav1.ConditionTrue, "Preloaded",
		"the cache has every script of the operator's version, "+version.String()+"; services of another version send their own at first use")
}

func evictionCondition(nodes []nodeStatus) metav1.Condition {
	const kind = v1alpha1.EvictionDisabled
	if evicting := filter(nodes, evicts); len(evicting) > 0 {
		return condition(kind, metav1.ConditionFalse, "Evicting", fmt.Sprintf(
			"the services refuse a primary that evicts unless they have --allow-eviction: change maxmemory-policy from %s to noeviction on %s",
			evicting[0].MemoryPolicy, addresses(evicting)))
	}
	if infoRefused := filter(nodes, func(n nodeStatus) bool { return n.MemoryPolicy == "" }); len(infoRefused) > 0 {
		return condition(kind, metav1.ConditionUnknown, "CheckRefused",
			"the services need INFO too, which shows maxmemory-policy and is refused on "+addresses(infoRefused))
	}
	return condition(kind, metav1.ConditionTrue, "NoEviction", "no node drops keys when its memory is full")
}

func answered(n nodeStatus) bool  { return n.Error == "" }
func isPrimary(n nodeStatus) bool { return n.Role == "primary" }
func evicts(n nodeStatus) bool    { return n.Evicts }

func filter(nodes []nodeStatus, test func(nodeStatus) bool) []nodeStatus {
	return slices.DeleteFunc(slices.Clone(nodes), func(n nodeStatus) bool { return !test(n) })
}

func addresses(nodes []nodeStatus) string {
	list := make([]string, len(nodes))
	for i, node := range nodes {
		list[i] = node.Address
	}
	return strings.Join(list, ", ")
}
