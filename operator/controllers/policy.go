package controllers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store/catalog"
	"github.com/sojourn-sessions/sojourn/operator/api/v1alpha1"
)

// errConnecting means that the store is Ready but this operator, just started, has yet to connect.
var errConnecting = errors.New("not connected to the store")

type policyReconciler struct {
	Options
	reporter
	connections *connections
	uncached    client.Reader
}

// Reconcile makes the stored policy equal to the resource.
func (r *policyReconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	var policy v1alpha1.SessionPolicy
	if err := r.client.Get(ctx, req.NamespacedName, &policy); err != nil {
		forgetPolicyMetrics(req.NamespacedName)
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	if !policy.DeletionTimestamp.IsZero() {
		return r.finalize(ctx, &policy)
	}

	heldBy := policy.Status.HeldBy
	found, err := r.check(ctx, &policy, &heldBy)
	if errors.Is(err, errConnecting) {
		return reconcile.Result{RequeueAfter: time.Second}, nil
	}
	if err != nil {
		return reconcile.Result{}, err
	}
	before := policy.DeepCopy()
	policy.Status.HeldBy = heldBy
	measurePolicy(&policy, found)
	if err := r.report(ctx, before, &policy, &policy.Status.Progress, found); err != nil {
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: r.Interval}, nil
}

// check reports trouble with the store as conditions, and trouble with Kubernetes as an error.
func (r *policyReconciler) check(ctx context.Context, policy *v1alpha1.SessionPolicy, heldBy *string) (conditions, error) {
	if policy.Spec.Suspend {
		return suspended("spec.suspend is set"), nil
	}
	var resource v1alpha1.SessionStore
	name := "SessionStore " + policy.Spec.StoreRef.Name
	if err := r.client.Get(ctx, storeKey(policy), &resource); err != nil {
		return waiting("StoreNotFound", name+" does not exist in this namespace"), client.IgnoreNotFound(err)
	}
	conn := r.connections.get(storeKey(policy))
	switch {
	case resource.Spec.Suspend:
		return suspended(name + " is suspended"), nil
	case resource.Status.ObservedGeneration != resource.Generation,
		!meta.IsStatusConditionTrue(resource.Status.Conditions, v1alpha1.Ready):
		return waiting("StoreNotReady", name+" is not Ready"), nil
	case conn == nil:
		return nil, errConnecting
	}

	wanted, err := toPolicy(policy)
	if err != nil {
		return stalled("Invalid", err.Error()), nil
	}
	stored, err := storedPolicy(ctx, conn.meta, wanted.Name)
	if err != nil {
		return waiting("Unreachable", "cannot read the policy: "+stableMessage(err)), nil
	}
	*heldBy = r.otherOwner(ctx, policy, stored)
	if *heldBy != "" {
		if found, err := r.resolveConflict(ctx, policy, conn.meta, *heldBy, wanted); found != nil || err != nil {
			return found, err
		}
		*heldBy, stored = "", wanted
	}
	return r.write(ctx, policy, conn.meta, stored, wanted)
}

func (r *policyReconciler) write(ctx context.Context, policy *v1alpha1.SessionPolicy, policies *catalog.Meta, stored, wanted session.Policy) (conditions, error) {
	writtenBefore := controllerutil.ContainsFinalizer(policy, finalizer) && policy.Status.ObservedGeneration == policy.Generation
	if err := r.changeFinalizer(ctx, policy, controllerutil.AddFinalizer); err != nil {
		return nil, err
	}
	countRepairs(storeKey(policy), "policy", 0)
	if stored != wanted {
		switch err := policies.PutPolicy(ctx, wanted); {
		case errors.Is(err, session.ErrManagedByOperator):
			return nil, err // Another resource wrote the policy first. The next check reports the conflict.
		case err != nil:
			return waiting("Unreachable", "cannot write the policy: "+stableMessage(err)), nil
		case writtenBefore:
			countRepairs(storeKey(policy), "policy", 1)
			r.recordEvent(ctx, policy, corev1.EventTypeNormal, "Restored", "the store had lost the policy, so it was written again")
		}
	}
	return inStore(wanted), nil
}

// inStore returns the conditions of a stored policy. A warning is repeated in Ready's message,
// because that is the one that `kubectl get` shows.
func inStore(policy session.Policy) conditions {
	message, warning := fmt.Sprintf("policy %q is in the store", policy.Name), policy.Warning()
	if warning == "" {
		return ready("Stored", message)
	}
	return append(ready("Stored", message+", but "+warning),
		condition(v1alpha1.TimeoutsConsistent, metav1.ConditionFalse, "IdleExceedsAbsolute", warning))
}

// storedPolicy returns the zero Policy if the store has none of that name.
func storedPolicy(ctx context.Context, policies *catalog.Meta, name string) (session.Policy, error) {
	all, err := policies.Policies(ctx)
	for _, policy := range all {
		if policy.Name == name {
			return policy, err
		}
	}
	return session.Policy{}, err
}

func toPolicy(resource *v1alpha1.SessionPolicy) (session.Policy, error) {
	spec := resource.Spec
	idle, idleErr := time.ParseDuration(string(spec.IdleTimeout))
	absolute, absoluteErr := time.ParseDuration(string(spec.AbsoluteTimeout))
	longest, longestErr := time.ParseDuration(cmp.Or(string(spec.LongestTimeout), "0"))
	policy := session.Policy{
		LongestTimeoutSeconds:  int(longest.Seconds()),
		Name:                   resource.PolicyName(),
		IdleTimeoutSeconds:     int(idle.Seconds()),
		AbsoluteTimeoutSeconds: int(absolute.Seconds()),
		MaxSessionsPerUser:     int(spec.MaxSessionsPerUser),
		OnLimit:                spec.OnLimit,
		RevokeOnTokenReuse:     spec.RevokeOnTokenReuse,
		LogActivity:            spec.LogActivity,
		ManagedBy:              owner(resource),
	}
	return policy, errors.Join(idleErr, absoluteErr, longestErr, policy.Validate())
}

func owner(policy *v1alpha1.SessionPolicy) string {
	return client.ObjectKeyFromObject(policy).String()
}

func storeKey(policy *v1alpha1.SessionPolicy) client.ObjectKey {
	return client.ObjectKey{Namespace: policy.Namespace, Name: policy.Spec.StoreRef.Name}
}
