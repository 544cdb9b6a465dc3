package v1alpha1

import (
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// SessionStore names the Redis behind a Sojourn installation. The operator keeps notification
// flags and scripts right on each of its nodes, and reports what it finds.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=sojourn
// +kubebuilder:metadata:annotations="helm.sh/resource-policy=keep"
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Topology",type=string,JSONPath=`.status.topology`
// +kubebuilder:printcolumn:name="Nodes",type=string,JSONPath=`.status.reachableNodes`
// +kubebuilder:printcolumn:name="Notifications",type=string,JSONPath=`.status.conditions[?(@.type=="NotificationsEnabled")].reason`
// +kubebuilder:printcolumn:name="Memory",type=string,JSONPath=`.status.conditions[?(@.type=="EvictionDisabled")].reason`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.conditions[0].message`
type SessionStore struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec SessionStoreSpec `json:"spec"`
	// +kubebuilder:default={"observedGeneration":-1}
	Status SessionStoreStatus `json:"status,omitempty"`
}

// SessionStoreSpec says where the store is and what the operator may change there.
type SessionStoreSpec struct {
	// Redis says how to reach Redis or Valkey.
	Redis RedisSpec `json:"redis"`

	// KeyPrefix must equal the --key-prefix of the services.
	// +kubebuilder:default=sojourn
	// +kubebuilder:validation:Pattern=`^[A-Za-z0-9_.:-]{1,64}$`
	// +optional
	KeyPrefix string `json:"keyPrefix,omitempty"`

	// Partitions is compared with the store's partition count, if set.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=16384
	// +optional
	Partitions int `json:"partitions,omitempty"`

	// Notifications is Manage (add the missing flags), Verify (only report them), or Off or false.
	// +kubebuilder:default=Manage
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:pruning:PreserveUnknownFields
	// +kubebuilder:validation:Enum=Manage;Verify;Off;false
	// +optional
	Notifications NotificationMode `json:"notifications,omitempty"`

	// Suspend stops all checks and repairs, those of the store's policies included.
	// +optional
	Suspend bool `json:"suspend,omitempty"`
}

// RedisSpec holds the same settings as the --redis-* flags of the services.
// +kubebuilder:validation:XValidation:rule="has(self.url) != has(self.urlFrom)",message="set exactly one of url and urlFrom"
// +kubebuilder:validation:XValidation:rule="has(self.certFrom) == has(self.keyFrom)",message="set both certFrom and keyFrom, or neither"
type RedisSpec struct {
	// URL is the services' --redis-url. A short host name means a Service in this namespace.
	// +kubebuilder:validation:MaxLength=2048
	// +kubebuilder:validation:XValidation:rule="self.matches('^(?i)(redis|valkey)s?://.')",message="must begin with redis:// or rediss://"
	// +optional
	URL string `json:"url,omitempty"`

	// URLFrom takes the URL from a Secret instead.
	// +optional
	URLFrom *SecretKey `json:"urlFrom,omitempty"`

	// PasswordFrom takes the password from a Secret.
	// +optional
	PasswordFrom *SecretKey `json:"passwordFrom,omitempty"`

	// CAFrom takes the PEM certificates to trust from a Secret.
	// +optional
	CAFrom *SecretKey `json:"caFrom,omitempty"`

	// CertFrom takes a PEM client certificate from a Secret.
	// +optional
	CertFrom *SecretKey `json:"certFrom,omitempty"`

	// KeyFrom takes the client certificate's key from a Secret.
	// +optional
	KeyFrom *SecretKey `json:"keyFrom,omitempty"`

	// ServerName is the name that every node's certificate must carry.
	// +optional
	ServerName string `json:"serverName,omitempty"`

	// SentinelMaster names the master, and makes the URL the address of a Sentinel.
	// +optional
	SentinelMaster string `json:"sentinelMaster,omitempty"`

	// SentinelPasswordFrom takes the Sentinels' password from a Secret.
	// +optional
	SentinelPasswordFrom *SecretKey `json:"sentinelPasswordFrom,omitempty"`
}

// SecretKey names one value of a Secret in the resource's own namespace.
type SecretKey struct {
	// Name is the Secret's name.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$`
	Name string `json:"name"`

	// Key is the key within the Secret.
	// +kubebuilder:validation:MinLength=1
	Key string `json:"key"`
}

// NotificationMode says how far the operator goes to have expiry notifications sent.
type NotificationMode string

// The values of NotificationMode.
const (
	NotificationsManage NotificationMode = "Manage"
	NotificationsVerify NotificationMode = "Verify"
	NotificationsOff    NotificationMode = "Off"
)

// UnmarshalJSON also accepts false, which is what kubectl makes of an unquoted Off.
func (m *NotificationMode) UnmarshalJSON(data []byte) error {
	if string(data) == "false" {
		*m = NotificationsOff
		return nil
	}
	return json.Unmarshal(data, (*string)(m))
}

// SessionStoreStatus is what the last check found.
type SessionStoreStatus struct {
	Progress `json:",inline"`

	// Topology is standalone, sentinel or cluster.
	// +optional
	Topology string `json:"topology,omitempty"`

	// ReachableNodes counts the nodes that answered and all nodes, as in "5/6".
	// +optional
	ReachableNodes string `json:"reachableNodes,omitempty"`

	// Nodes lists every node, replicas included, by address.
	// +listType=atomic
	// +optional
	Nodes []NodeStatus `json:"nodes,omitempty"`

	// Seen is what Redis held when it was last read. It is absent until a service has used the key prefix.
	// +optional
	Seen *Contents `json:"seen,omitempty"`

	// LastWipeTime is when the operator last found that Redis had lost the store, or a part of it.
	// +optional
	LastWipeTime *metav1.Time `json:"lastWipeTime,omitempty"`
}

// Contents identifies the store that the services keep under a key prefix.
type Contents struct {
	// KeyPrefix is the prefix that was read.
	KeyPrefix string `json:"keyPrefix"`

	// Partitions is the count that the first service fixed.
	Partitions int `json:"partitions"`

	// Marks holds a value that the services write once, for each of a sample of the partitions.
	// A mark that changes or goes shows a wipe.
	// +listType=atomic
	// +optional
	Marks []string `json:"marks,omitempty"`
}

// NodeStatus is what the last check found on one node.
type NodeStatus struct {
	// Address is the node's host and port.
	Address string `json:"address"`

	// Role is primary or replica.
	Role string `json:"role"`

	// Server is the product and its version.
	// +optional
	Server string `json:"server,omitempty"`

	// Notifications is OK, Missing, or Unknown where the node does not allow the check.
	// +optional
	Notifications string `json:"notifications,omitempty"`

	// ConfigRefused is true if the node refuses CONFIG GET or CONFIG SET.
	// +optional
	ConfigRefused bool `json:"configRefused,omitempty"`

	// Scripts is OK, Missing, or Unknown where the node does not allow the check.
	// +optional
	Scripts string `json:"scripts,omitempty"`

	// MemoryPolicy is the node's maxmemory-policy. It is absent where INFO is refused.
	// +optional
	MemoryPolicy string `json:"memoryPolicy,omitempty"`

	// Evicts is true if the node has a memory limit and drops keys to stay under it.
	// +optional
	Evicts bool `json:"evicts,omitempty"`

	// Error says why the node could not be checked.
	// +optional
	Error string `json:"error,omitempty"`
}

// SessionStoreList is a list of SessionStores.
// +kubebuilder:object:root=true
type SessionStoreList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []SessionStore `json:"items"`
}
