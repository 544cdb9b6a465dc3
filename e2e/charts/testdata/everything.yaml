auth:
  apiKey: "a key: with #yaml in it"
  callers:
    - {name: shop, realm: customers, subject: "system:serviceaccount:shop:web", scopes: [validate, write]}
commonLabels:
  owner: common
  team: platform
serviceAccount:
  create: true
  annotations:
    example.com/role: sessions
tls:
  existingSecret: sojourn-tls
  clientCASecret: clients
  test: {clientSecret: tester}
tracing:
  endpoint: http://collector:4318
  env: [{name: OTEL_TRACES_SAMPLER, value: always_on}]
redis:
  password: "0123"
bundledRedis:
  enabled: true
api:
  autoscaling:
    enabled: true
  podDisruptionBudget:
    maxUnavailable: 25%
  extraEnv:
    - name: SOJOURN_MAX_IN_FLIGHT
      value: "2048"
  accessLog: true
  nodeSelector: {pool: front}
  extraVolumes: [{name: sockets, emptyDir: {}}]
  extraVolumeMounts: [{name: sockets, mountPath: /sockets}]
  extraContainers:
    - name: proxy
      image: localhost/proxy
      securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
janitor:
  tolerations: [{key: spot, operator: Exists}]
  affinity:
    podAntiAffinity:
      requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: zone, labelSelector: {matchLabels: {app: redis}}}]
  extraVolumes: [{name: roots, configMap: {name: roots}}]
  extraVolumeMounts: [{name: roots, mountPath: /roots}]
  extraContainers:
    - name: shipper
      image: localhost/shipper
      securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
forwardAuth:
  enabled: true
  realm: customers
gateway:
  enabled: true
  issuer: https://id.example.com/realms/staff
  clientID: "0123"
  redirectURL: https://app.example.com/oauth2/callback
  existingSecret: sign-on
  cookieSecretKey: cookies
  emailDomains: [example.com]
  caSecret: authority
  tls: {existingSecret: gateway-tls, clientCASecret: proxies}
  service: {port: 443}
  nodeSelector: {pool: edge}
  extraEnv: [{name: HTTPS_PROXY, value: "http://egress:3128"}]
  extraVolumes: [{name: cache, emptyDir: {}}]
  extraVolumeMounts: [{name: cache, mountPath: /cache}]
  extraContainers:
    - name: wiki
      image: localhost/wiki
      securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
console:
  enabled: true
  issuer: https://id.example.com/realms/staff
  clientID: console
  redirectURL: https://console.example.com/oauth2/callback
  existingSecret: staff-secrets
  lookGroups: [support]
  actGroups: ["Support, leads"]
  realms: [default, customers]
  caSecret: staff-authority
  tls: {existingSecret: console-tls, clientCASecret: staff-proxies}
  service: {port: 443}
  nodeSelector: {pool: office}
sessionStore:
  enabled: true
  notifications: Off
policies:
  admin:
    idleTimeout: 15m
    maxSessionsPerUser: 1
  Remember_Me:
    absoluteTimeout: 720h
    longestTimeout: 2160h
  default: {}
webhooks:
  audit:
    url: https://audit.example.com/hook?a=1&b=2
    secret: whsec_c2VjcmV0LXNlY3JldC1zZWNyZXQtc2VjcmV0
    types: [session.revoked, user.erased]
  crm:
    url: https://crm.example.com/hook
    existingSecret: crm-hook
    realm: customers
networkPolicy:
  enabled: true
serviceMonitor:
  enabled: true
  labels:
    release: prometheus
prometheusRule:
  enabled: true
dashboards:
  enabled: true
podLabels:
  team: identity
podAnnotations:
  example.com/owner: identity
nodeSelector:
  kubernetes.io/os: linux
tolerations:
  - key: dedicated
    operator: Exists
imagePullSecrets:
  - name: registry
