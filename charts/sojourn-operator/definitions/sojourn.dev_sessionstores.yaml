---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
    helm.sh/resource-policy: keep
  name: sessionstores.sojourn.dev
spec:
  group: sojourn.dev
  names:
    categories:
    - sojourn
    kind: SessionStore
    listKind: SessionStoreList
    plural: sessionstores
    singular: sessionstore
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.topology
      name: Topology
      type: string
    - jsonPath: .status.reachableNodes
      name: Nodes
      type: string
    - jsonPath: .status.conditions[?(@.type=="NotificationsEnabled")].reason
      name: Notifications
      type: string
    - jsonPath: .status.conditions[?(@.type=="EvictionDisabled")].reason
      name: Memory
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[0].message
      name: Status
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          SessionStore names the Redis behind a Sojourn installation. The operator keeps notification
          flags and scripts right on each of its nodes, and reports what it finds.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: SessionStoreSpec says where the store is and what the operator
              may change there.
            properties:
              keyPrefix:
                default: sojourn
                description: KeyPrefix must equal the --key-prefix of the services.
                pattern: ^[A-Za-z0-9_.:-]{1,64}$
                type: string
              notifications:
                default: Manage
                description: Notifications is Manage (add the missing flags), Verify
                  (only report them), or Off or false.
                enum:
                - Manage
                - Verify
                - "Off"
                - false
                x-kubernetes-preserve-unknown-fields: true
              partitions:
                description: Partitions is compared with the store's partition count,
                  if set.
                maximum: 16384
                minimum: 1
                type: integer
              redis:
                description: Redis says how to reach Redis or Valkey.
                properties:
                  caFrom:
                    description: CAFrom takes the PEM certificates to trust from a
                      Secret.
                    properties:
                      key:
                        description: Key is the key within the Secret.
                        minLength: 1
                        type: string
                      name:
                        description: Name is the Secret's name.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                        type: string
                    required:
                    - key
                    - name
                    type: object
                  certFrom:
                    description: CertFrom takes a PEM client certificate from a Secret.
                    properties:
                      key:
                        description: Key is the key within the Secret.
                        minLength: 1
                        type: string
                      name:
                        description: Name is the Secret's name.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                        type: string
                    required:
                    - key
                    - name
                    type: object
                  keyFrom:
                    description: KeyFrom takes the client certificate's key from a
                      Secret.
                    properties:
                      key:
                        description: Key is the key within the Secret.
                        minLength: 1
                        type: string
                      name:
                        description: Name is the Secret's name.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                        type: string
                    required:
                    - key
                    - name
                    type: object
                  passwordFrom:
                    description: PasswordFrom takes the password from a Secret.
                    properties:
                      key:
                        description: Key is the key within the Secret.
                        minLength: 1
                        type: string
                      name:
                        description: Name is the Secret's name.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                        type: string
                    required:
                    - key
                    - name
                    type: object
                  sentinelMaster:
                    description: SentinelMaster names the master, and makes the URL
                      the address of a Sentinel.
                    type: string
                  sentinelPasswordFrom:
                    description: SentinelPasswordFrom takes the Sentinels' password
                      from a Secret.
                    properties:
                      key:
                        description: Key is the key within the Secret.
                        minLength: 1
                        type: string
                      name:
                        description: Name is the Secret's name.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                        type: string
                    required:
                    - key
                    - name
                    type: object
                  serverName:
                    description: ServerName is the name that every node's certificate
                      must carry.
                    type: string
                  url:
                    description: URL is the services' --redis-url. A short host name
                      means a Service in this namespace.
                    maxLength: 2048
                    type: string
                    x-kubernetes-validations:
                    - message: must begin with redis:// or rediss://
                      rule: self.matches('^(?i)(redis|valkey)s?://.')
                  urlFrom:
                    description: URLFrom takes the URL from a Secret instead.
                    properties:
                      key:
                        description: Key is the key within the Secret.
                        minLength: 1
                        type: string
                      name:
                        description: Name is the Secret's name.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                        type: string
                    required:
                    - key
                    - name
                    type: object
                type: object
                x-kubernetes-validations:
                - message: set exactly one of url and urlFrom
                  rule: has(self.url) != has(self.urlFrom)
                - message: set both certFrom and keyFrom, or neither
                  rule: has(self.certFrom) == has(self.keyFrom)
              suspend:
                description: Suspend stops all checks and repairs, those of the store's
                  policies included.
                type: boolean
            required:
            - redis
            type: object
          status:
            default:
              observedGeneration: -1
            description: SessionStoreStatus is what the last check found.
            properties:
              conditions:
                description: Conditions are the outcome of the last check.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              lastWipeTime:
                description: LastWipeTime is when the operator last found that Redis
                  had lost the store, or a part of it.
                format: date-time
                type: string
              nodes:
                description: Nodes lists every node, replicas included, by address.
                items:
                  description: NodeStatus is what the last check found on one node.
                  properties:
                    address:
                      description: Address is the node's host and port.
                      type: string
                    configRefused:
                      description: ConfigRefused is true if the node refuses CONFIG
                        GET or CONFIG SET.
                      type: boolean
                    error:
                      description: Error says why the node could not be checked.
                      type: string
                    evicts:
                      description: Evicts is true if the node has a memory limit and
                        drops keys to stay under it.
                      type: boolean
                    memoryPolicy:
                      description: MemoryPolicy is the node's maxmemory-policy. It
                        is absent where INFO is refused.
                      type: string
                    notifications:
                      description: Notifications is OK, Missing, or Unknown where
                        the node does not allow the check.
                      type: string
                    role:
                      description: Role is primary or replica.
                      type: string
                    scripts:
                      description: Scripts is OK, Missing, or Unknown where the node
                        does not allow the check.
                      type: string
                    server:
                      description: Server is the product and its version.
                      type: string
                  required:
                  - address
                  - role
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              observedGeneration:
                description: ObservedGeneration is the generation that the status
                  describes, or -1 before the first check.
                format: int64
                type: integer
              reachableNodes:
                description: ReachableNodes counts the nodes that answered and all
                  nodes, as in "5/6".
                type: string
              seen:
                description: Seen is what Redis held when it was last read. It is
                  absent until a service has used the key prefix.
                properties:
                  keyPrefix:
                    description: KeyPrefix is the prefix that was read.
                    type: string
                  marks:
                    description: |-
                      Marks holds a value that the services write once, for each of a sample of the partitions.
                      A mark that changes or goes shows a wipe.
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                  partitions:
                    description: Partitions is the count that the first service fixed.
                    type: integer
                required:
                - keyPrefix
                - partitions
                type: object
              topology:
                description: Topology is standalone, sentinel or cluster.
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
