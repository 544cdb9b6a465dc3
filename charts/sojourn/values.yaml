# Two things are required: callers (auth) and a Redis (redis or bundledRedis).

# Names every resource. The default is the release's name, followed by "-sojourn" unless it has that word.
fullnameOverride: ""
# On every resource and pod, and in no selector.
commonLabels: {}

image:
  repository: localhost/sojourn
  # The default is the chart's appVersion. May end in @sha256:… to pin a digest.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Use one key or caller for each application: applications that share one share their users.
auth:
  # One key with every scope, in the realm "default".
  apiKey: ""
  # Callers that send a JWT, such as a projected ServiceAccount token. An entry may have its own issuer and audience.
  # A realm is one set of users, and is "default" if absent. Where several callers can log users in (they have
  # the scope write or import; apiKey counts), each of them must name its realm.
  #   - {name: shop, realm: default, subject: "system:serviceaccount:shop:web", scopes: [validate, write]}
  callers: []
  # The cluster's issuer, which `kubectl get --raw /.well-known/openid-configuration` shows.
  issuer: https://kubernetes.default.svc.cluster.local
  audience: sojourn
  # In place of all that, a Secret of yours that holds a keys file. Changes need no restart.
  existingSecret: ""
  existingSecretKey: api-keys.yaml

# TLS on the API and forward-auth listeners. Renewals need no restart.
tls:
  # A Secret with tls.crt and tls.key, as cert-manager writes it.
  existingSecret: ""
  # A Secret with the authority whose client certificates are required.
  clientCASecret: ""
  clientCAKey: ca.crt
  # For `helm test` alone.
  test:
    # A name that the certificate carries. The default is SERVICE.NAMESPACE.svc.
    serverName: ""
    # The key of existingSecret that holds the authority to trust. Empty: the public ones.
    caKey: ca.crt
    # A Secret with a client's tls.crt and tls.key, if clientCASecret is set.
    clientSecret: ""

# For the pods of the API, the janitor, the gateway, the console and the Job. With neither create nor name, they use the namespace's default.
serviceAccount:
  create: false
  name: ""
  annotations: {}
  # Mounts its token. The API needs it to read the cluster's signing keys, and gets it anyway if auth.callers is set.
  mountToken: false

redis:
  # redis:// or rediss://. One node of a Cluster is enough. The chart keeps it in a Secret.
  url: ""
  password: ""
  # PEM certificates that a rediss:// server is checked against.
  ca: ""
  # A PEM client certificate and its key, for a server that asks for one.
  cert: ""
  key: ""
  # The name that the server's certificates carry, if it is neither the URL's host nor each node's address.
  serverName: ""
  # Names the master, and makes the URL the address of a Sentinel.
  sentinelMaster: ""
  # The Sentinels' password; password above is that of the data nodes.
  sentinelPassword: ""
  # A Secret of yours, and its keys for what is not given above. An empty key is not read.
  existingSecret: ""
  urlKey: url
  passwordKey: ""
  caKey: ""
  certKey: ""
  keyKey: ""
  sentinelPasswordKey: ""

# One Redis pod for a first try. Every session ends when that pod is replaced.
bundledRedis:
  enabled: false
  image: docker.io/library/redis:8.8
  maxMemory: 384mb
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {memory: 768Mi}

# The flags of the same names.
keyPrefix: sojourn
partitions: 256
linger: 1h
logRetention: 24h
# The log also stays below a quarter of each Redis node's maxmemory.
logBudget: 256MiB
logLevel: info
# Serves a Redis that has a maxmemory and a policy other than noeviction, though it then loses sessions and locks when it is full.
allowEviction: false
# An upgrade that changes keyPrefix or partitions leaves every session and lock behind.
# It is refused unless this repeats the new values, as in "shop/512".
confirmNewStore: ""

# OpenTelemetry traces of the API and the janitor.
tracing:
  # An OTLP/HTTP collector, such as http://collector.monitoring:4318. Empty: no traces.
  endpoint: ""
  # Other OTEL_ variables: [{name: OTEL_TRACES_SAMPLER, value: parentbased_always_off}]
  env: []

api:
  replicas: 2
  # The Redis replicas that must hold a logout, revocation or lock. auto waits up to 1 s for those that are connected.
  # With a number, the request gets 503 unless that many hold it. 0 never waits.
  waitReplicas: auto
  # Open connections of each listener. 0 leaves the flag's default.
  maxConnections: 0
  accessLog: false
  # A stopping pod keeps serving this long, until no proxy sends it requests any more.
  shutdownDelaySeconds: 5
  resources:
    requests: {cpu: 100m, memory: 128Mi}
    limits: {memory: 512Mi}
  # Sets any other flag: [{name: SOJOURN_MAX_IN_FLIGHT, value: "2048"}]
  extraEnv: []
  extraVolumes: []
  extraVolumeMounts: []
  extraContainers: []
  # Each of these, if set, replaces the value of that name at the end of this file.
  nodeSelector: {}
  tolerations: []
  affinity: {}
  autoscaling:
    enabled: false
    minReplicas: 2
    maxReplicas: 10
    targetCPUUtilizationPercentage: 70
  podDisruptionBudget:
    enabled: true
    maxUnavailable: 1

janitor:
  replicas: 1
  # Like the API, it keeps up to 24 MiB of recent endings in memory, to apply them again after a failover.
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {memory: 256Mi}
  # As under api.
  extraEnv: []
  extraVolumes: []
  extraVolumeMounts: []
  extraContainers: []
  nodeSelector: {}
  tolerations: []
  affinity: {}

# A suspended CronJob, from which `kubectl create job` runs doctor or revoke with the API's settings.
job:
  enabled: true

service:
  type: ClusterIP
  port: 8080
  annotations: {}

# The listener for reverse proxies, behind a ClusterIP Service of its own. It asks for no API key.
forwardAuth:
  enabled: false
  port: 8081
  cookieName: __Host-session
  # Only sessions of this realm pass.
  realm: default
  # A path or URL to which a browser without a user is redirected. Empty: it gets 401.
  loginURL: ""

# `sojourn gateway` signs browsers in through an OpenID provider. Most values are the flags of like names,
# and an empty one leaves the flag's default. Put quotes around an id or a group that looks like a number.
gateway:
  enabled: false
  # Required: the provider's address, exactly as its tokens spell it, and the client that is registered there.
  issuer: ""
  clientID: ""
  # Required, as in https://app.example.com/oauth2/callback.
  redirectURL: ""
  # Required: a Secret of yours with these two keys. Changes need no restart.
  existingSecret: ""
  clientSecretKey: client-secret
  cookieSecretKey: cookie-secret
  # Who may enter. One of the three is required. A user needs one of the domains or addresses, if any is given,
  # and one of the groups, if any is given. The domain "*" is anyone. Each entry is one value, even with commas.
  emailDomains: []
  allowedEmails: []
  allowedGroups: []
  groupsClaim: ""
  # Many providers give a refresh token only with offline_access, as in "openid email profile groups offline_access".
  scope: ""
  # For several hosts: the domain whose hosts all get the cookie, and the hosts to which a sign-in may return.
  cookieDomain: ""
  whitelistDomains: []
  cookieName: ""
  cookieSecure: true
  cookieRefresh: 5m
  providerGrace: 1h
  # Applications to proxy to, such as http://wiki:3000. Empty beside an ingress controller that asks /oauth2/auth.
  upstreams: []
  # Networks of proxies whose word on a client's address counts. Without it and without upstreams, the private ones.
  trustedProxyIPs: []
  realm: default
  # A pod does not start until this policy exists.
  policy: default
  # A Secret with a private authority of the provider or the upstreams, trusted beside the public ones. Changes need a restart.
  caSecret: ""
  caKey: ca.crt
  # TLS on the gateway's listener, as under tls.
  tls:
    existingSecret: ""
    clientCASecret: ""
    clientCAKey: ca.crt
  service:
    type: ClusterIP
    port: 4180
    annotations: {}
  # Any other flag: [--max-connections=2000]. Kubernetes expands $(NAME) in these.
  extraArgs: []
  # The rest are as under api, whose waitReplicas applies here too.
  replicas: 2
  shutdownDelaySeconds: 5
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {memory: 256Mi}
  podDisruptionBudget:
    enabled: true
    maxUnavailable: 1
  extraEnv: []
  extraVolumes: []
  extraVolumeMounts: []
  extraContainers: []
  nodeSelector: {}
  tolerations: []
  affinity: {}

# `sojourn console` serves the pages on which support staff look at users, and end, lock or erase them. It needs no gateway.
console:
  enabled: false
  # One of these two is required: the groups that may look, and those that may also act. Each entry is one group, even with commas.
  lookGroups: []
  actGroups: []
  # The realms to show. Empty: all but staffRealm.
  realms: []
  # Holds the staff's own sessions, and no application's users.
  staffRealm: sojourn-console
  # The rest are as under gateway, and inherit nothing from there. The first four are required.
  issuer: ""
  clientID: ""
  # On a host of its own, as in https://console.example.com/oauth2/callback.
  redirectURL: ""
  existingSecret: ""
  clientSecretKey: client-secret
  cookieSecretKey: cookie-secret
  groupsClaim: ""
  scope: ""
  cookieName: ""
  cookieSecure: true
  cookieRefresh: 5m
  providerGrace: 1h
  trustedProxyIPs: []
  policy: default
  caSecret: ""
  caKey: ca.crt
  tls:
    existingSecret: ""
    clientCASecret: ""
    clientCAKey: ca.crt
  service:
    type: ClusterIP
    port: 4190
    annotations: {}
  extraArgs: []
  # Each replica reads the whole log when it starts, and keeps 8 bytes of each event in memory.
  replicas: 1
  shutdownDelaySeconds: 5
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {memory: 256Mi}
  podDisruptionBudget:
    enabled: true
    maxUnavailable: 1
  extraEnv: []
  extraVolumes: []
  extraVolumeMounts: []
  extraContainers: []
  nodeSelector: {}
  tolerations: []
  affinity: {}

# Creates a SessionStore for this Redis. Needs the sojourn-operator chart.
sessionStore:
  enabled: false
  # Manage, Verify or Off.
  notifications: Manage

# Each entry becomes a SessionPolicy, so sessionStore.enabled must be set.
#   admin: {idleTimeout: 15m, absoluteTimeout: 8h, maxSessionsPerUser: 1}
policies: {}

# The janitor posts events to each, signed with secret or with a key of existingSecret. With realm, only that realm's events.
#   audit: {url: "https://audit.example.com/hook", existingSecret: audit-hook, existingSecretKey: secret, types: [session.revoked]}
webhooks: {}

# Limits who may connect. Each list holds NetworkPolicy peers.
networkPolicy:
  enabled: false
  apiFrom:
    - podSelector: {}
  forwardAuthFrom:
    - podSelector: {}
  # For these two, the ingress controller, which is usually in another namespace.
  gatewayFrom:
    - podSelector: {}
  consoleFrom:
    - podSelector: {}
  metricsFrom:
    - namespaceSelector: {}

# The first two need the Prometheus Operator. Give them the labels that your Prometheus selects by.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
prometheusRule:
  enabled: false
  labels: {}
  runbookURL: https://github.com/sojourn-sessions/sojourn/blob/main/docs/runbook.md
# ConfigMaps for Grafana's dashboard sidecar.
dashboards:
  enabled: false
  labels:
    grafana_dashboard: "1"
  annotations: {}

# For the pods of the API, the janitor, the gateway, the console and the Job. Scheduling and security settings cover the other pods too.
podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
# Replicas are spread over each of these node labels.
topologySpread:
  keys: [topology.kubernetes.io/zone, kubernetes.io/hostname]
  whenUnsatisfiable: ScheduleAnyway
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
