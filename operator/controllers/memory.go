package controllers

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sojourn-sessions/sojourn/operator/api/v1alpha1"
)

// nearlyFull is the share of maxmemory from which MemoryAvailable is false.
const nearlyFull = 0.9

// memoryCondition judges the primaries that answered. Its message holds no live figure, which
// would rewrite the status at every check.
func memoryCondition(checks []nodeCheck) metav1.Condition {
	const kind = v1alpha1.MemoryAvailable
	var full, almostFull, infoRefused []nodeStatus
	for _, check := range checks {
		switch {
		case !answered(check.NodeStatus) || !isPrimary(check.NodeStatus):
		case check.full:
			full = append(full, check.NodeStatus)
		case check.memoryUsed >= nearlyFull:
			almostFull = append(almostFull, check.NodeStatus)
		case check.MemoryPolicy == "":
			infoRefused = append(infoRefused, check.NodeStatus)
		}
	}
	switch {
	case len(full) > 0:
		return condition(kind, metav1.ConditionFalse, "Full", "logins fail because memory is full on "+addresses(full)+": raise maxmemory")
	case len(almostFull) > 0:
		return condition(kind, metav1.ConditionFalse, "NearlyFull",
			fmt.Sprintf("memory is over %.0f%% full on %s: raise maxmemory", 100*nearlyFull, addresses(almostFull)))
	case len(infoRefused) > 0:
		return condition(kind, metav1.ConditionUnknown, "CheckRefused",
			"there is no warning before memory is full, as INFO is refused on "+addresses(infoRefused))
	}
	return condition(kind, metav1.ConditionTrue, "HasRoom", fmt.Sprintf("no primary uses %.0f%% of its maxmemory", 100*nearlyFull))
}
