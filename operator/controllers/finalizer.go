package controllers

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/sojourn-sessions/sojourn/operator/api/v1alpha1"
)

// finalizer is on every SessionPolicy that may have been written to its store.
const finalizer = "sojourn.dev/remove-policy"

// finalize removes a deleted resource's policy from the store. A Redis that is gone must not keep
// a namespace alive, so it gives up after DeletionTimeout, or after one try if the SessionStore
// is gone too: an uninstall may have taken Redis with it.
func (r *policyReconciler) finalize(ctx context.Context, policy *v1alpha1.SessionPolicy) (reconcile.Result, error) {
	if !controllerutil.ContainsFinalizer(policy, finalizer) {
		return reconcile.Result{}, nil
	}
	if err := r.remove(ctx, policy); err != nil {
		storeGone := apierrors.IsNotFound(r.client.Get(ctx, storeKey(policy), &v1alpha1.SessionStore{}))
		if left := r.DeletionTimeout - time.Since(policy.DeletionTimestamp.Time); left > 0 && !storeGone {
			found := waiting("Deleting", fmt.Sprintf("waiting up to %s to remove the policy: %s", r.DeletionTimeout, stableMessage(err)))
			if err := r.report(ctx, policy.DeepCopy(), policy, &policy.Status.Progress, found); err != nil {
				return reconcile.Result{}, err
			}
			return reconcile.Result{RequeueAfter: min(r.Interval, left)}, nil
		}
		r.recordEvent(ctx, policy, corev1.EventTypeWarning, "LeftInStore",
			fmt.Sprintf("gave up removing policy %q: %s", policy.PolicyName(), stableMessage(err)))
	}
	return reconcile.Result{}, client.IgnoreNotFound(r.changeFinalizer(ctx, policy, controllerutil.RemoveFinalizer))
}

func (r *policyReconciler) remove(ctx context.Context, policy *v1alpha1.SessionPolicy) error {
	conn := r.connections.get(storeKey(policy))
	if conn == nil {
		return errConnecting
	}
	stored, err := storedPolicy(ctx, conn.meta, policy.PolicyName())
	if err != nil || stored.ManagedBy != owner(policy) {
		return err
	}
	return conn.meta.DeletePolicy(ctx, stored.Name, stored.ManagedBy)
}

func (r *policyReconciler) changeFinalizer(ctx context.Context, policy *v1alpha1.SessionPolicy, change func(client.Object, string) bool) error {
	patch := client.MergeFromWithOptions(policy.DeepCopy(), client.MergeFromWithOptimisticLock{})
	if !change(policy, finalizer) {
		return nil
	}
	return r.client.Patch(ctx, policy, patch)
}
