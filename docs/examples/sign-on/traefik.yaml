# Dynamic configuration for Traefik's file provider. Start it with:
#
#   traefik --providers.file.filename=traefik.yaml --entryPoints.web.address=:443 \
#     --entryPoints.web.http.tls=true --entryPoints.web.http.encodeQuerySemicolons=true
#
# Traefik sets X-Real-IP by itself, and shows the gateway's own page for a 401, a 403 or a 503.
tls:
  certificates:
    - {certFile: /etc/tls/cert.pem, keyFile: /etc/tls/key.pem}

http:
  routers:
    # Traefik resolves plain ".", ".." and "//" before it routes, and sends the application that same path.
    # See "Ambiguous paths" in docs/gateways.md: the third pattern covers routes of one segment.
    # An upgrade to HTTP/2 is refused too, since the client could then send the application any identity.
    ambiguous:
      rule: >-
        HeaderRegexp(`Upgrade`, `(?i)h2`) ||
        PathRegexp(`(?i)^[^?]*(/|\x5c|%2f|%5c)(\.|%2e){1,2}([/\x5c;?]|%[0-7]|$)`) ||
        PathRegexp(`(?i)^[^?]*([#\x00-\x1f]|%[01]|%25([25]?%[346]|2[5ef]|5c))`) ||
        PathRegexp(`(?i)^/?[^/?]*(//|[;\x5c]|%(2[5d-f]|3[0-9b]|[46][1-9a-f]|5[0-9acf]|7[0-9ae]))`)
      priority: 4
      middlewares: [refuse]
      service: noop@internal
    gateway: {rule: "PathPrefix(`/oauth2/`)", priority: 3, service: gateway}
    admin: {rule: "PathRegexp(`(?i)^/admin`)", priority: 2, middlewares: [admins], service: app}
    billing: {rule: "PathRegexp(`(?i)^/billing`)", priority: 2, middlewares: [step-up], service: app}
    app: {rule: "PathPrefix(`/`)", priority: 1, middlewares: [signed-in], service: app}

  middlewares:
    # forwardAuth takes one address. Use a name that leads to any replica, such as a Kubernetes Service.
    signed-in:
      forwardAuth:
        address: http://gateway:4180/oauth2/auth
        # Removes the client's headers that match, then copies the gateway's.
        # Some application servers read "_" or "." as "-", so names with one are removed too.
        authResponseHeadersRegex: &identity (?i)^x-(auth-request-|session-|original-url|rewrite-url)|[_.]
    admins:
      forwardAuth:
        address: http://gateway:4180/oauth2/auth?allowed_groups=admins
        authResponseHeadersRegex: *identity
    step-up:
      forwardAuth:
        address: http://gateway:4180/oauth2/auth?max_age=300&acr_values=mfa
        authResponseHeadersRegex: *identity
    refuse:
      # No client has this address.
      ipAllowList: {sourceRange: [255.255.255.255/32], rejectStatusCode: 400}

  services:
    gateway:
      loadBalancer:
        servers:
          - url: http://gateway-1:4180
          - url: http://gateway-2:4180
    app:
      loadBalancer:
        servers:
          - url: http://app:3000
