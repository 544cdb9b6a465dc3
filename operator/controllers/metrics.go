package controllers

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/sojourn-sessions/sojourn/operator/api/v1alpha1"
)

// Prometheus sets the label "namespace" to the operator's own namespace, so the store's needs another name.
const namespaceLabel = "store_namespace"

var (
	storeReady      = gauge("sojourn_operator_store_ready", "1 if the SessionStore is Ready.")
	storeEvicting   = gauge("sojourn_operator_store_evicting", "1 if a node drops keys when its memory is full.")
	storeNodes      = gauge("sojourn_operator_store_nodes", "Redis nodes, by whether they answered the last check.", "state")
	storeWatched    = gauge("sojourn_operator_store_watched", "1 for each SessionStore that this operator serves, suspended or not.")
	storeMemory     = gauge("sojourn_operator_store_memory_used_ratio", "The share of maxmemory that the fullest primary uses; 0 if unknown or unlimited.")
	storeFull       = gauge("sojourn_operator_store_memory_full", "1 if a primary refuses writes for lack of memory.")
	storeWiped      = gauge("sojourn_operator_store_last_wipe_timestamp_seconds", "When the store was last found wiped; 0 if never.")
	storeMismatched = gauge("sojourn_operator_store_mismatched", "1 if no service has used the key prefix, or the partition count differs.")
	policyReady     = gauge("sojourn_operator_policy_ready", "1 if the SessionPolicy is Ready.", "policy")
	repairs         = promauto.With(metrics.Registry).NewCounterVec(prometheus.CounterOpts{
		Name: "sojourn_operator_repairs_total",
		Help: "Nodes that were given notification flags or scripts, and policies that were written again.",
	}, []string{namespaceLabel, "store", "kind"})
)

// gauge registers a gauge with the labels that name a store, and any further ones.
func gauge(name, help string, labels ...string) *prometheus.GaugeVec {
	return promauto.With(metrics.Registry).NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, append([]string{namespaceLabel, "store"}, labels...))
}

func measureStore(store *v1alpha1.SessionStore, found conditions, checks []nodeCheck) {
	storeWatched.WithLabelValues(store.Namespace, store.Name).Set(1)
	if store.Spec.Suspend {
		forgetFindings(client.ObjectKeyFromObject(store))
		return
	}
	nodes := store.Status.Nodes
	reachable := len(filter(nodes, answered))
	storeReady.WithLabelValues(store.Namespace, store.Name).Set(readiness(found))
	storeEvicting.WithLabelValues(store.Namespace, store.Name).Set(float64(min(len(filter(nodes, evicts)), 1)))
	storeNodes.WithLabelValues(store.Namespace, store.Name, "reachable").Set(float64(reachable))
	storeNodes.WithLabelValues(store.Namespace, store.Name, "unreachable").Set(float64(len(nodes) - reachable))

	var used, wipedAt float64
	var full bool
	for _, check := range checks {
		used = max(used, check.memoryUsed)
		full = full || check.full
	}
	if at := store.Status.LastWipeTime; at != nil {
		wipedAt = float64(at.Unix())
	}
	storeMemory.WithLabelValues(store.Namespace, store.Name).Set(used)
	storeFull.WithLabelValues(store.Namespace, store.Name).Set(oneIf(full))
	storeWiped.WithLabelValues(store.Namespace, store.Name).Set(wipedAt)
	storeMismatched.WithLabelValues(store.Namespace, store.Name).Set(oneIf(meta.IsStatusConditionFalse(found, v1alpha1.MatchesServices)))
}

func measurePolicy(policy *v1alpha1.SessionPolicy, found conditions) {
	if meta.IsStatusConditionTrue(found, v1alpha1.Suspended) {
		forgetPolicyMetrics(client.ObjectKeyFromObject(policy))
		return
	}
	policyReady.WithLabelValues(policy.Namespace, policy.Spec.StoreRef.Name, policy.Name).Set(readiness(found))
}

func readiness(found conditions) float64 {
	return oneIf(meta.IsStatusConditionTrue(found, v1alpha1.Ready))
}

func oneIf(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}

// countRepairs is called with zero too, so that Prometheus sees the first repair as an increase.
func countRepairs(store client.ObjectKey, kind string, n int) {
	repairs.WithLabelValues(store.Namespace, store.Name, kind).Add(float64(n))
}

func forgetStoreMetrics(store client.ObjectKey) {
	storeWatched.DeleteLabelValues(store.Namespace, store.Name)
	forgetFindings(store)
}

// forgetFindings removes the series that would go stale while the store is not checked.
func forgetFindings(store client.ObjectKey) {
	labels := prometheus.Labels{namespaceLabel: store.Namespace, "store": store.Name}
	repairs.DeletePartialMatch(labels)
	for _, vec := range []*prometheus.GaugeVec{storeReady, storeEvicting, storeNodes, storeMemory, storeFull, storeWiped, storeMismatched} {
		vec.DeletePartialMatch(labels)
	}
}

func forgetPolicyMetrics(policy client.ObjectKey) {
	policyReady.DeletePartialMatch(prometheus.Labels{namespaceLabel: policy.Namespace, "policy": policy.Name})
}
