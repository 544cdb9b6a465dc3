package controllers

import (
	"context"
	"errors"
	"net"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/sojourn-sessions/sojourn/operator/api/v1alpha1"
)

// maxMessage is the longest note, in bytes, that the API server takes for an Event.
const maxMessage = 1024

// conditions is the outcome of one check. The first is the one that `kubectl get` shows.
type conditions []metav1.Condition

func condition(kind string, status metav1.ConditionStatus, reason, message string) metav1.Condition {
	return metav1.Condition{Type: kind, Status: status, Reason: reason, Message: shorten(message)}
}

func ready(reason, message string) conditions {
	return conditions{condition(v1alpha1.Ready, metav1.ConditionTrue, reason, message)}
}

// waiting is for trouble that may pass by itself.
func waiting(reason, message string) conditions {
	return conditions{
		condition(v1alpha1.Ready, metav1.ConditionFalse, reason, message),
		condition(v1alpha1.Reconciling, metav1.ConditionTrue, reason, message),
	}
}

// stalled is for trouble that someone has to mend.
func stalled(reason, message string) conditions {
	return conditions{
		condition(v1alpha1.Ready, metav1.ConditionFalse, reason, message),
		condition(v1alpha1.Stalled, metav1.ConditionTrue, reason, message),
	}
}

func suspended(message string) conditions {
	return conditions{condition(v1alpha1.Suspended, metav1.ConditionTrue, "Suspended", message)}
}

// reporter writes a resource's status and Events, and only what has changed.
type reporter struct {
	client client.Client
	events events.EventRecorder
}

// report sets the conditions in progress, which points into the resource's status, to found. If the
// resource then differs from before, it saves the status and announces what changed.
func (r reporter) report(ctx context.Context, before, resource client.Object, progress *v1alpha1.Progress, found conditions) error {
	var changed conditions
	for i := range found {
		c := &found[i]
		c.ObservedGeneration, c.LastTransitionTime = resource.GetGeneration(), metav1.Now()
		old := meta.FindStatusCondition(progress.Conditions, c.Type)
		if old != nil && old.Status == c.Status {
			c.LastTransitionTime = old.LastTransitionTime
		}
		// A changed reason gets an Event, with two exceptions: Reconciling and Stalled, which repeat
		// the reason of Ready, and a secondary condition that is healthy when it first appears.
		repeatsReady := c.Type == v1alpha1.Reconciling || c.Type == v1alpha1.Stalled
		startsHealthy := old == nil && i > 0 && c.Status != metav1.ConditionFalse
		if !repeatsReady && !startsHealthy && (old == nil || old.Reason != c.Reason) {
			changed = append(changed, *c)
		}
	}
	*progress = v1alpha1.Progress{ObservedGeneration: resource.GetGeneration(), Conditions: found}
	if equality.Semantic.DeepEqual(before, resource) {
		return nil
	}
	if err := r.client.Status().Patch(ctx, resource, client.MergeFrom(before)); err != nil {
		return client.IgnoreNotFound(err)
	}
	for _, c := range changed {
		severity := corev1.EventTypeNormal
		if c.Status == metav1.ConditionFalse {
			severity = corev1.EventTypeWarning
		}
		r.recordEvent(ctx, resource, severity, c.Reason, c.Message)
	}
	return nil
}

// recordEvent records a Kubernetes Event and logs it.
func (r reporter) recordEvent(ctx context.Context, resource client.Object, severity, reason, message string) {
	log.FromContext(ctx).Info(message, "reason", reason)
	r.events.Eventf(resource, nil, severity, reason, "Reconcile", "%s", shorten(message))
}

func shorten(message string) string {
	return strings.ToValidUTF8(message[:min(len(message), maxMessage)], "")
}

// stableMessage returns an error's text without the local port of a connection, which would change the status at each check.
func stableMessage(err error) string {
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Source != nil {
		return strings.Replace(err.Error(), op.Source.String()+"->", "", 1)
	}
	return err.Error()
}
