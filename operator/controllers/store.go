package controllers

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/sojourn-sessions/sojourn/internal/redis/redisconn"
	"github.com/sojourn-sessions/sojourn/operator/api/v1alpha1"
)

type storeReconciler struct {
	Options
	reporter
	connections *connections
}

// Reconcile checks and repairs every node of a store.
func (r *storeReconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	var store v1alpha1.SessionStore
	if err := r.client.Get(ctx, req.NamespacedName, &store); apierrors.IsNotFound(err) {
		return r.forget(ctx, req.NamespacedName)
	} else if err != nil {
		return reconcile.Result{}, err
	}

	before := store.DeepCopy()
	store.Status = v1alpha1.SessionStoreStatus{Progress: before.Status.Progress, Seen: before.Status.Seen, LastWipeTime: before.Status.LastWipeTime}
	found, checks := r.check(ctx, &store)
	measureStore(&store, found, checks)
	if err := r.report(ctx, before, &store, &store.Status.Progress, found); err != nil {
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: r.Interval}, nil
}

// forget closes a deleted store's connection once no policy needs it. An uninstall deletes the
// store, its Secret and its policies in no fixed order, and the policies must still leave Redis.
func (r *storeReconciler) forget(ctx context.Context, key client.ObjectKey) (reconcile.Result, error) {
	forgetStoreMetrics(key)
	policies, err := policiesOf(ctx, r.client, key)
	if err != nil {
		return reconcile.Result{}, err
	}
	if len(policies) > 0 && r.connections.get(key) != nil {
		return reconcile.Result{RequeueAfter: r.Interval}, nil
	}
	r.connections.close(key)
	return reconcile.Result{}, nil
}

func (r *storeReconciler) check(ctx context.Context, store *v1alpha1.SessionStore) (conditions, []nodeCheck) {
	if store.Spec.Suspend {
		if r.connections.get(client.ObjectKeyFromObject(store)) == nil {
			_, _, _ = r.connections.discover(ctx, store) // Deleting a policy needs the connection, even while the store is suspended.
		}
		return suspended("spec.suspend is set"), nil
	}
	conn, nodes, err := r.connections.discover(ctx, store)
	switch {
	case errors.Is(err, errSecret):
		return waiting("SecretUnavailable", err.Error()), nil
	case errors.Is(err, redisconn.ErrMisconfigured):
		return stalled("Misconfigured", err.Error()), nil
	case errors.Is(err, redisconn.ErrNotPrimary):
		return waiting("NotPrimary", err.Error()+"; wait for the failover to end, or give the primary's address"), nil
	case err != nil:
		return waiting("Unreachable", "cannot reach Redis: "+stableMessage(err)), nil
	}

	checks := make([]nodeCheck, len(nodes))
	var wg sync.WaitGroup
	for i, node := range nodes {
		wg.Go(func() { checks[i] = checkNode(ctx, node, store.Spec) })
	}
	wg.Wait()
	r.announceRepairs(ctx, store, checks)

	for _, check := range checks {
		store.Status.Nodes = append(store.Status.Nodes, check.NodeStatus)
	}
	store.Status.Topology = string(conn.redis.Topology())
	store.Status.ReachableNodes = fmt.Sprintf("%d/%d", len(filter(store.Status.Nodes, answered)), len(nodes))
	found := summarise(store.Status.Nodes, store.Spec.Notifications)
	if !meta.IsStatusConditionTrue(found, v1alpha1.Ready) {
		return found, checks
	}
	return withWarnings(found, append(conditions{memoryCondition(checks)}, r.checkContents(ctx, conn, store)...)), checks
}

func (r *storeReconciler) announceRepairs(ctx context.Context, store *v1alpha1.SessionStore, checks []nodeCheck) {
	var flagged, loaded []string
	for _, check := range checks {
		if check.addedFlags {
			flagged = append(flagged, check.Address)
		}
		if check.loadedScripts {
			loaded = append(loaded, check.Address)
		}
	}
	key := client.ObjectKeyFromObject(store)
	countRepairs(key, "notifications", len(flagged))
	countRepairs(key, "scripts", len(loaded))
	if len(flagged) > 0 {
		r.recordEvent(ctx, store, corev1.EventTypeNormal, "FlagsAdded", "added notification flags on "+strings.Join(flagged, ", "))
	}
	if len(loaded) > 0 {
		r.recordEvent(ctx, store, corev1.EventTypeNormal, "ScriptsLoaded", "loaded scripts on "+strings.Join(loaded, ", "))
	}
}
