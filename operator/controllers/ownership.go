package controllers

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/sojourn-sessions/sojourn/internal/session"
	"github.com/sojourn-sessions/sojourn/internal/store/catalog"
	"github.com/sojourn-sessions/sojourn/operator/api/v1alpha1"
)

// takeOverAnnotation lets a user confirm that a policy's holder is gone, when the operator cannot check that itself.
const takeOverAnnotation = "sojourn.dev/take-over-from"

// otherOwner names the other resource that owns the policy, if any. After a wipe the store names no owner,
// so the owner remembered in the status keeps the policy; otherwise the two would race for it.
func (r *policyReconciler) otherOwner(ctx context.Context, policy *v1alpha1.SessionPolicy, stored session.Policy) string {
	if stored.ManagedBy == owner(policy) {
		return ""
	}
	if stored.ManagedBy != "" || policy.Status.HeldBy == "" {
		return stored.ManagedBy
	}
	var holder v1alpha1.SessionPolicy
	namespace, name, _ := strings.Cut(policy.Status.HeldBy, "/")
	if r.client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, &holder) != nil {
		return ""
	}
	if holder.Status.HeldBy != "" || holder.PolicyName() != policy.PolicyName() {
		return ""
	}
	return policy.Status.HeldBy
}

// resolveConflict takes a policy over if its holder is gone, as after a namespace was deleted while no
// operator ran. Otherwise it returns the conditions of the conflict.
func (r *policyReconciler) resolveConflict(ctx context.Context, policy *v1alpha1.SessionPolicy, policies *catalog.Meta, holder string, wanted session.Policy) (conditions, error) {
	conflict := fmt.Sprintf("policy %q already belongs to SessionPolicy %s", wanted.Name, holder)
	remedy := fmt.Sprintf(": if that is gone, annotate this one with %s=%s", takeOverAnnotation, holder)
	confirmedGone := strings.TrimSpace(policy.Annotations[takeOverAnnotation]) == holder

	exists, err := r.holderExists(ctx, holder, wanted.Name)
	forbidden := apierrors.IsForbidden(err)
	switch {
	case err != nil && !forbidden:
		return nil, err
	case exists:
		return stalled("Conflict", conflict+": delete one of the two"), nil
	case confirmedGone:
	case forbidden:
		return stalled("Conflict", conflict+", in a namespace that this operator may not read"+remedy), nil
	case controllerutil.ContainsFinalizer(policy, finalizer):
		// This resource had the policy and lost it, perhaps to one in another cluster. If it took
		// the policy back, the two would swap it at every check.
		return stalled("Conflict", conflict+", which is not in this cluster"+remedy), nil
	}

	switch err := policies.TakeOverPolicy(ctx, wanted, holder); {
	case errors.Is(err, session.ErrManagedByOperator):
		return nil, err // Another resource took it over first. The next check reports the conflict.
	case err != nil:
		return waiting("Unreachable", "cannot take the policy over: "+stableMessage(err)), nil
	}
	r.recordEvent(ctx, policy, corev1.EventTypeNormal, "TakenOver", "took the policy over from SessionPolicy "+holder+", which is gone")
	return nil, nil
}

// holderExists reports whether the resource named holder exists and defines the named policy. It asks the API server,
// because the cache holds only the served namespaces. It uses List, because the operator's role lacks the verb "get".
func (r *policyReconciler) holderExists(ctx context.Context, holder, policyName string) (bool, error) {
	namespace, name, _ := strings.Cut(holder, "/")
	var found v1alpha1.SessionPolicyList
	err := r.uncached.List(ctx, &found, client.InNamespace(namespace), client.MatchingFields{"metadata.name": name})
	return slices.ContainsFunc(found.Items, func(p v1alpha1.SessionPolicy) bool { return p.PolicyName() == policyName }), err
}
