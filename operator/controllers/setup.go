// Package controllers reconciles SessionStores and SessionPolicies. Redis cannot be watched, so
// both controllers check each resource again at a fixed interval, with no back-off.
package controllers

import (
	"context"
	"fmt"
	"time"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/sojourn-sessions/sojourn/operator/api/v1alpha1"
)

// workers is how many resources of a kind are checked at once, so that one silent Redis does not
// hold up the others.
const workers = 16

// Options are the operator's timings.
type Options struct {
	// Interval is the time between two checks of a resource.
	Interval time.Duration
	// DeletionTimeout is how long a deleted SessionPolicy waits for Redis.
	DeletionTimeout time.Duration
}

// Setup adds both controllers to a manager whose scheme has Secrets and the two kinds.
func Setup(mgr manager.Manager, opts Options) error {
	reporter := reporter{client: mgr.GetClient(), events: mgr.GetEventRecorder("sojourn-operator")}
	pool := &connections{secrets: mgr.GetAPIReader()}
	specChanged := builder.WithPredicates(predicate.GenerationChangedPredicate{})

	err := builder.ControllerManagedBy(mgr).
		For(&v1alpha1.SessionStore{}, specChanged).
		WithOptions(controllerOptions(opts)).
		Complete(&storeReconciler{Options: opts, reporter: reporter, connections: pool})
	if err != nil {
		return fmt.Errorf("set up the SessionStore controller: %w", err)
	}

	enqueuePolicies := func(ctx context.Context, store client.Object) []reconcile.Request {
		requests, err := policiesOf(ctx, mgr.GetClient(), client.ObjectKeyFromObject(store))
		if err != nil {
			log.FromContext(ctx).Error(err, "cannot list the policies of a store")
		}
		return requests
	}
	err = builder.ControllerManagedBy(mgr).
		For(&v1alpha1.SessionPolicy{}, specChanged).
		Watches(&v1alpha1.SessionStore{}, handler.EnqueueRequestsFromMapFunc(enqueuePolicies)).
		WithOptions(controllerOptions(opts)).
		Complete(&policyReconciler{Options: opts, reporter: reporter, connections: pool, uncached: mgr.GetAPIReader()})
	if err != nil {
		return fmt.Errorf("set up the SessionPolicy controller: %w", err)
	}
	return nil
}

func controllerOptions(opts Options) controller.Options {
	return controller.Options{
		MaxConcurrentReconciles: workers,
		ReconciliationTimeout:   time.Minute,
		RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](100*time.Millisecond, opts.Interval),
	}
}

func policiesOf(ctx context.Context, c client.Reader, store client.ObjectKey) ([]reconcile.Request, error) {
	var policies v1alpha1.SessionPolicyList
	if err := c.List(ctx, &policies, client.InNamespace(store.Namespace)); err != nil {
		return nil, err
	}
	var requests []reconcile.Request
	for _, policy := range policies.Items {
		if policy.Spec.StoreRef.Name == store.Name {
			requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(&policy)})
		}
	}
	return requests, nil
}
