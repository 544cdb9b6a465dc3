package controllers

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store"
	"github.com/sojourn-sessions/sojourn/internal/store/storewatch"
	"github.com/sojourn-sessions/sojourn/operator/api/v1alpha1"
)

// wipeShown is how long DataIntact stays false after a wipe.
const wipeShown = time.Hour

// checkContents compares the data under the key prefix with the spec, and with the previous check's result.
// That result is kept in the status, so the operator detects a wipe even if it has restarted meanwhile.
func (r *storeReconciler) checkContents(ctx context.Context, conn *connection, resource *v1alpha1.SessionStore) conditions {
	status := &resource.Status
	if seen := status.Seen; seen != nil && seen.KeyPrefix != resource.Spec.KeyPrefix {
		r.recordEvent(ctx, resource, corev1.EventTypeWarning, "KeyPrefixChanged", fmt.Sprintf(
			"the sessions, locks and policies under the key prefix %q do not count under %q", seen.KeyPrefix, resource.Spec.KeyPrefix))
		status.Seen, status.LastWipeTime = nil, nil
	}

	now, wiped, err := readContents(ctx, conn, status.Seen)
	if err != nil {
		message := "cannot read the store: " + stableMessage(err)
		return conditions{
			condition(v1alpha1.DataIntact, metav1.ConditionUnknown, "Unreadable", message),
			condition(v1alpha1.MatchesServices, metav1.ConditionUnknown, "Unreadable", message),
		}
	}
	status.Seen = now
	if wiped {
		status.LastWipeTime = new(metav1.Now().Rfc3339Copy())
	}
	intact := intactCondition(status)
	if wiped && meta.IsStatusConditionFalse(status.Conditions, v1alpha1.DataIntact) {
		// The reason stays the same after a second wipe, so report would not announce it.
		r.recordEvent(ctx, resource, corev1.EventTypeWarning, intact.Reason, intact.Message)
	}
	return conditions{intact, matchCondition(ctx, conn, resource.Spec, now)}
}

// readContents returns nil if no service has opened the store.
func readContents(ctx context.Context, conn *connection, before *v1alpha1.Contents) (now *v1alpha1.Contents, wiped bool, err error) {
	partitions, err := conn.meta.Partitions(ctx)
	if errors.Is(err, session.ErrNotFound) {
		return nil, before != nil, nil
	}
	if err != nil {
		return nil, false, err
	}
	now = &v1alpha1.Contents{KeyPrefix: conn.settings.keyPrefix, Partitions: partitions}
	if now.Marks, err = storewatch.SampleMarks(ctx, conn.redis, now.KeyPrefix, partitions); err != nil {
		return nil, false, err
	}
	// A store's partition count is fixed, so another count means another store.
	return now, before != nil && (before.Partitions != partitions || storewatch.WipedBetween(before.Marks, now.Marks)), nil
}

func intactCondition(status *v1alpha1.SessionStoreStatus) metav1.Condition {
	const kind = v1alpha1.DataIntact
	switch {
	case status.LastWipeTime != nil && time.Since(status.LastWipeTime.Time) < wipeShown:
		return condition(kind, metav1.ConditionFalse, "Wiped", fmt.Sprintf(
			"Redis was found wiped at %s: users are logged out and locks are gone, so repeat the locks, and see that Redis saves its data",
			status.LastWipeTime.UTC().Format(time.RFC3339)))
	case status.Seen == nil || !slices.ContainsFunc(status.Seen.Marks, func(mark string) bool { return mark != "" }):
		return condition(kind, metav1.ConditionUnknown, "NotMarked", "no service has marked the partitions, so a wipe may not show")
	}
	return condition(kind, metav1.ConditionTrue, "NoWipe", "no wipe was found in the last hour")
}

func matchCondition(ctx context.Context, conn *connection, spec v1alpha1.SessionStoreSpec, found *v1alpha1.Contents) metav1.Condition {
	const kind = v1alpha1.MatchesServices
	switch {
	case found == nil:
		return condition(kind, metav1.ConditionFalse, "UnusedPrefix", fmt.Sprintf(
			"no service has used the key prefix %q in this Redis: if the services run, give this resource their URL and prefix", spec.KeyPrefix))
	case spec.Partitions != 0 && spec.Partitions != found.Partitions:
		return condition(kind, metav1.ConditionFalse, "PartitionsDiffer", fmt.Sprintf(
			"the store has %d partitions, not %d: a service that is given another count does not start", found.Partitions, spec.Partitions))
	}
	// A store outlives its services. Only a janitor's heartbeat shows that some still use it.
	var janitors int
	sessions, err := store.New(conn.redis, store.Config{KeyPrefix: found.KeyPrefix, Partitions: found.Partitions})
	if err == nil {
		janitors, err = sessions.Upkeep.Janitors(ctx)
	}
	switch {
	case err != nil:
		return condition(kind, metav1.ConditionUnknown, "Unreadable", "cannot count the janitors: "+stableMessage(err))
	case janitors == 0:
		return condition(kind, metav1.ConditionUnknown, "NoJanitor", fmt.Sprintf(
			"no janitor runs with the key prefix %q, so the services may have moved to another", spec.KeyPrefix))
	}
	return condition(kind, metav1.ConditionTrue, "InUse", fmt.Sprintf("the services use this store of %d partitions", found.Partitions))
}
