# Dynamic configuration for Traefik's file provider. Give every router the "clean" middleware.
# Traefik resolves plain ".", ".." and "//" before it routes, and sends the application that same path.
http:
  routers:
    # See "Ambiguous paths" in docs/gateways.md: the third pattern covers routes of one segment.
    ambiguous:
      rule: >-
        PathRegexp(`(?i)^[^?]*(/|\x5c|%2f|%5c)(\.|%2e){1,2}([/\x5c;?]|%[0-7]|$)`) ||
        PathRegexp(`(?i)^[^?]*([#\x00-\x1f]|%[01]|%25([25]?%[346]|2[5ef]|5c))`) ||
        PathRegexp(`(?i)^/?[^/?]*(//|[;\x5c]|%(2[5d-f]|3[0-9b]|[46][1-9a-f]|5[0-9acf]|7[0-9ae]))`)
      priority: 5
      middlewares: [refuse]
      service: noop@internal
    # CORS preflights go here.
    login: {rule: "Path(`/login`)", priority: 3, middlewares: [clean], service: app}
    admin: {rule: "PathRegexp(`(?i)^/admin`)", priority: 2, middlewares: [clean, admin-session], service: app}
    app: {rule: "PathPrefix(`/`)", priority: 1, middlewares: [clean, any-session], service: app}

  middlewares:
    any-session:
      forwardAuth:
        address: http://sojourn-forward-auth:8081/
        # Removes the client's headers that match, then copies Sojourn's.
        authResponseHeadersRegex: (?i)^x.session.
        # Otherwise Traefik puts Sojourn's host in front of the login path.
        preserveLocationHeader: true
    admin-session:
      forwardAuth:
        address: http://sojourn-forward-auth:8081/policy/admin
        authResponseHeadersRegex: (?i)^x.session.
        preserveLocationHeader: true
    clean:
      headers:
        # An empty value removes a header. Some application servers read "_" as "-".
        customRequestHeaders: {
          X-Session-Id: "", X_Session_Id: "", X-Session_Id: "", X_Session-Id: "",
          X-Session-User: "", X_Session_User: "", X-Session_User: "", X_Session-User: "",
          X-Session-Policy: "", X_Session_Policy: "", X-Session_Policy: "", X_Session-Policy: "",
          X-Original-URL: "", X_Original_URL: "", X-Original_URL: "", X_Original-URL: "",
          X-Rewrite-URL: "", X_Rewrite_URL: "", X-Rewrite_URL: "", X_Rewrite-URL: ""}
    refuse:
      # No client has this address.
      ipAllowList: {sourceRange: [255.255.255.255/32], rejectStatusCode: 400}
    no-body:
      # For CORS preflights. 0 would mean no limit.
      buffering: {maxRequestBodyBytes: 1}

  services:
    app:
      loadBalancer:
        servers:
          - url: http://app:3000
