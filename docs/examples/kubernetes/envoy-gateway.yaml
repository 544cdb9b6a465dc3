# Not run in its controller. It puts the Service "app" behind the release "sojourn" in the same namespace.
# It needs Envoy Gateway 1.8, and a Gateway named "web".
#
# - Envoy appends the browser's path to extAuth.http.path, and Sojourn would take a page under /policy/ or /method/
#   for a requirement. So end that path with a word of your own, as in /check or /policy/admin/check.
# - These resources refuse escaped slashes, but not "..;" or another case. That is enough for one exact open path.
#   With an open prefix or a route for a policy, only the application's own check protects it.
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: login, namespace: shop}
spec:
  parentRefs: [{name: web}]
  hostnames: [shop.example]
  rules:
    - matches: [{path: {type: Exact, value: /login}}]
      backendRefs: [{name: app, port: 3000}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: app, namespace: shop}
spec:
  parentRefs: [{name: web}]
  hostnames: [shop.example]
  rules:
    - backendRefs: [{name: app, port: 3000}]
      timeouts: {request: 0s} # for uploads and streams
---
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: SecurityPolicy
metadata: {name: any-session, namespace: shop}
spec:
  targetRefs: [{group: gateway.networking.k8s.io, kind: HTTPRoute, name: app}]
  extAuth:
    headersToExtAuth: [Cookie, Session-Token, Accept, Sec-Fetch-Mode, X-Requested-With]
    statusOnError: 503 # otherwise Envoy turns trouble into 403
    http:
      backendRefs: [{name: sojourn-forward-auth, port: 8081}]
      headersToBackend: [X-Session-Id, X-Session-User, X-Session-Policy]
---
apiVersion: gateway.envoyproxy.io/v1alpha1
kind: ClientTrafficPolicy
metadata: {name: clean, namespace: shop}
spec:
  targetRefs: [{group: gateway.networking.k8s.io, kind: Gateway, name: web}]
  path: {escapedSlashesAction: RejectRequest}
  headers:
    withUnderscoresAction: DropHeader
    earlyRequestHeaders:
      remove: [X-Session-Id, X-Session-User, X-Session-Policy, X-Original-URL, X-Rewrite-URL, X-Forwarded-Prefix]
