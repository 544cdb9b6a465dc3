# Not run in its controller. It puts the Service "app" behind the release "sojourn" in the same namespace.
# Give the entry point the options of the Traefik command in docs/gateways.md.
apiVersion: traefik.io/v1alpha1
kind: IngressRoute
metadata: {name: app, namespace: shop}
spec:
  routes:
    - kind: Rule
      match: >-
        Host(`shop.example`) && (
        PathRegexp(`(?i)^[^?]*(/|\x5c|%2f|%5c)(\.|%2e){1,2}([/\x5c;?]|%[0-7]|$)`) ||
        PathRegexp(`(?i)^[^?]*([#\x00-\x1f]|%[01]|%25([25]?%[346]|2[5ef]|5c))`) ||
        PathRegexp(`(?i)^/?[^/?]*(//|[;\x5c]|%(2[5d-f]|3[0-9b]|[46][1-9a-f]|5[0-9acf]|7[0-9ae]))`))
      priority: 5
      middlewares: [{name: refuse}]
      services: [{name: app, port: 3000}]
    - kind: Rule
      match: Host(`shop.example`) && Path(`/login`)
      priority: 3
      middlewares: [{name: clean}]
      services: [{name: app, port: 3000}]
    - kind: Rule
      match: Host(`shop.example`)
      priority: 1
      middlewares: [{name: clean}, {name: any-session}]
      services: [{name: app, port: 3000}]
---
apiVersion: traefik.io/v1alpha1
kind: Middleware
metadata: {name: any-session, namespace: shop}
spec:
  forwardAuth:
    address: http://sojourn-forward-auth.shop.svc:8081/
    authResponseHeadersRegex: (?i)^x.session.
    preserveLocationHeader: true
---
apiVersion: traefik.io/v1alpha1
kind: Middleware
metadata: {name: clean, namespace: shop}
spec:
  headers:
    customRequestHeaders: {
      X-Session-Id: "", X_Session_Id: "", X-Session_Id: "", X_Session-Id: "",
      X-Session-User: "", X_Session_User: "", X-Session_User: "", X_Session-User: "",
      X-Session-Policy: "", X_Session_Policy: "", X-Session_Policy: "", X_Session-Policy: "",
      X-Original-URL: "", X_Original_URL: "", X-Original_URL: "", X_Original-URL: "",
      X-Rewrite-URL: "", X_Rewrite_URL: "", X-Rewrite_URL: "", X_Rewrite-URL: ""}
---
apiVersion: traefik.io/v1alpha1
kind: Middleware
metadata: {name: refuse, namespace: shop}
spec:
  ipAllowList: {sourceRange: [255.255.255.255/32], rejectStatusCode: 400}
