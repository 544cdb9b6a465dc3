---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
    helm.sh/resource-policy: keep
  name: sessionpolicies.sojourn.dev
spec:
  group: sojourn.dev
  names:
    categories:
    - sojourn
    kind: SessionPolicy
    listKind: SessionPolicyList
    plural: sessionpolicies
    singular: sessionpolicy
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .spec.storeRef.name
      name: Store
      type: string
    - jsonPath: .spec.idleTimeout
      name: Idle
      type: string
    - jsonPath: .spec.absoluteTimeout
      name: Absolute
      type: string
    - jsonPath: .spec.maxSessionsPerUser
      name: Limit
      type: integer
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
          SessionPolicy is a policy that the operator keeps in a store. The HTTP API shows it but
          refuses to change it.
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
            description: SessionPolicySpec holds a policy's settings. A change applies
              to new sessions.
            properties:
              absoluteTimeout:
                default: 12h
                description: AbsoluteTimeout ends a session this long after it was
                  created, used or not.
                maxLength: 24
                type: string
                x-kubernetes-validations:
                - message: must be from 1s to 9600h in whole h, m and s, such as 1h30m
                    (30 days is 720h)
                  rule: self.matches('^([0-9]{1,5}h)?([0-9]{1,6}m)?([0-9]{1,8}s)?$')
                    && size(self) > 0 && duration(self) >= duration('1s') && duration(self)
                    <= duration('9600h')
              idleTimeout:
                default: 30m
                description: IdleTimeout ends a session that is not used for this
                  long.
                maxLength: 24
                type: string
                x-kubernetes-validations:
                - message: must be from 1s to 9600h in whole h, m and s, such as 1h30m
                    (30 days is 720h)
                  rule: self.matches('^([0-9]{1,5}h)?([0-9]{1,6}m)?([0-9]{1,8}s)?$')
                    && size(self) > 0 && duration(self) >= duration('1s') && duration(self)
                    <= duration('9600h')
              logActivity:
                description: LogActivity records an event when a validation extends
                  the idle deadline.
                type: boolean
              longestTimeout:
                description: LongestTimeout is the longest lifetime that an application
                  may ask for. Without it, the two timeouts are the limit.
                maxLength: 24
                type: string
                x-kubernetes-validations:
                - message: must be from 1s to 9600h in whole h, m and s, such as 1h30m
                    (30 days is 720h)
                  rule: self.matches('^([0-9]{1,5}h)?([0-9]{1,6}m)?([0-9]{1,8}s)?$')
                    && size(self) > 0 && duration(self) >= duration('1s') && duration(self)
                    <= duration('9600h')
              maxSessionsPerUser:
                default: 1000
                description: MaxSessionsPerUser limits a user's live sessions of this
                  policy.
                format: int32
                maximum: 1000
                minimum: 1
                type: integer
              onLimit:
                default: evictOldest
                description: 'OnLimit says what a login beyond the limit does: evictOldest
                  or reject.'
                enum:
                - evictOldest
                - reject
                type: string
              policyName:
                description: PolicyName is the name that applications use, if not
                  the resource's. It cannot change.
                maxLength: 63
                pattern: ^[A-Za-z0-9][A-Za-z0-9._-]*$
                type: string
              revokeOnTokenReuse:
                description: RevokeOnTokenReuse ends a session whose previous token
                  is shown after its grace time.
                type: boolean
              storeRef:
                description: StoreRef names a SessionStore in the same namespace.
                  It cannot change.
                properties:
                  name:
                    description: Name is the SessionStore's name.
                    maxLength: 253
                    minLength: 1
                    type: string
                required:
                - name
                type: object
                x-kubernetes-validations:
                - message: 'storeRef cannot change: create another SessionPolicy'
                  rule: self == oldSelf
              suspend:
                description: Suspend leaves the stored policy as it is. Deleting the
                  resource still removes it.
                type: boolean
            required:
            - storeRef
            type: object
            x-kubernetes-validations:
            - message: 'policyName cannot change: create another SessionPolicy'
              rule: has(self.policyName) == has(oldSelf.policyName) && (!has(self.policyName)
                || self.policyName == oldSelf.policyName)
          status:
            default:
              observedGeneration: -1
            description: SessionPolicyStatus is what the last check found.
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
              heldBy:
                description: HeldBy is the namespace and name of another SessionPolicy
                  that claimed this policy first.
                type: string
              observedGeneration:
                description: ObservedGeneration is the generation that the status
                  describes, or -1 before the first check.
                format: int64
                type: integer
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: 'a policy''s name has at most 63 characters: shorten metadata.name
            or set spec.policyName'
          rule: has(self.spec.policyName) || self.metadata.name.size() <= 63
    served: true
    storage: true
    subresources:
      status: {}
