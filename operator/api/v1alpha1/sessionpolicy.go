package v1alpha1

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// SessionPolicy is a policy that the operator keeps in a store. The HTTP API shows it but
// refuses to change it.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=sojourn
// +kubebuilder:metadata:annotations="helm.sh/resource-policy=keep"
// +kubebuilder:validation:XValidation:rule="has(self.spec.policyName) || self.metadata.name.size() <= 63",message="a policy's name has at most 63 characters: shorten metadata.name or set spec.policyName"
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Store",type=string,JSONPath=`.spec.storeRef.name`
// +kubebuilder:printcolumn:name="Idle",type=string,JSONPath=`.spec.idleTimeout`
// +kubebuilder:printcolumn:name="Absolute",type=string,JSONPath=`.spec.absoluteTimeout`
// +kubebuilder:printcolumn:name="Limit",type=integer,JSONPath=`.spec.maxSessionsPerUser`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.conditions[0].message`
type SessionPolicy struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec SessionPolicySpec `json:"spec"`
	// +kubebuilder:default={"observedGeneration":-1}
	Status SessionPolicyStatus `json:"status,omitempty"`
}

// PolicyName returns the name that applications use for the policy.
func (p *SessionPolicy) PolicyName() string {
	return cmp.Or(p.Spec.PolicyName, p.Name)
}

// SessionPolicySpec holds a policy's settings. A change applies to new sessions.
// +kubebuilder:validation:XValidation:rule="has(self.policyName) == has(oldSelf.policyName) && (!has(self.policyName) || self.policyName == oldSelf.policyName)",message="policyName cannot change: create another SessionPolicy"
type SessionPolicySpec struct {
	// StoreRef names a SessionStore in the same namespace. It cannot change.
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="storeRef cannot change: create another SessionPolicy"
	StoreRef StoreRef `json:"storeRef"`

	// PolicyName is the name that applications use, if not the resource's. It cannot change.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[A-Za-z0-9][A-Za-z0-9._-]*$`
	// +optional
	PolicyName string `json:"policyName,omitempty"`

	// IdleTimeout ends a session that is not used for this long.
	// +kubebuilder:default="30m"
	// +optional
	IdleTimeout Timeout `json:"idleTimeout,omitempty"`

	// AbsoluteTimeout ends a session this long after it was created, used or not.
	// +kubebuilder:default="12h"
	// +optional
	AbsoluteTimeout Timeout `json:"absoluteTimeout,omitempty"`

	// LongestTimeout is the longest lifetime that an application may ask for. Without it, the two timeouts are the limit.
	// +optional
	LongestTimeout Timeout `json:"longestTimeout,omitempty"`

	// MaxSessionsPerUser limits a user's live sessions of this policy.
	// +kubebuilder:default=1000
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=1000
	// +optional
	MaxSessionsPerUser int32 `json:"maxSessionsPerUser,omitempty"`

	// OnLimit says what a login beyond the limit does: evictOldest or reject.
	// +kubebuilder:default=evictOldest
	// +kubebuilder:validation:Enum=evictOldest;reject
	// +optional
	OnLimit string `json:"onLimit,omitempty"`

	// RevokeOnTokenReuse ends a session whose previous token is shown after its grace time.
	// +optional
	RevokeOnTokenReuse bool `json:"revokeOnTokenReuse,omitempty"`

	// LogActivity records an event when a validation extends the idle deadline.
	// +optional
	LogActivity bool `json:"logActivity,omitempty"`

	// Suspend leaves the stored policy as it is. Deleting the resource still removes it.
	// +optional
	Suspend bool `json:"suspend,omitempty"`
}

// Timeout is a duration in whole hours, minutes and seconds, such as 1h30m.
// +kubebuilder:validation:MaxLength=24
// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,5}h)?([0-9]{1,6}m)?([0-9]{1,8}s)?$') && size(self) > 0 && duration(self) >= duration('1s') && duration(self) <= duration('9600h')",message="must be from 1s to 9600h in whole h, m and s, such as 1h30m (30 days is 720h)"
type Timeout string

// StoreRef names a SessionStore.
type StoreRef struct {
	// Name is the SessionStore's name.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`
}

// SessionPolicyStatus is what the last check found.
type SessionPolicyStatus struct {
	Progress `json:",inline"`

	// HeldBy is the namespace and name of another SessionPolicy that claimed this policy first.
	// +optional
	HeldBy string `json:"heldBy,omitempty"`
}

// SessionPolicyList is a list of SessionPolicies.
// +kubebuilder:object:root=true
type SessionPolicyList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []SessionPolicy `json:"items"`
}
