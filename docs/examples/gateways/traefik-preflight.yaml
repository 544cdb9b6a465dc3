# Traefik's smallest limit on a body admits one byte.
preflight:
  rule: >-
    Method(`OPTIONS`) && HeaderRegexp(`Origin`, `.`) &&
    HeaderRegexp(`Access-Control-Request-Method`, `.`) && !HeaderRegexp(`Upgrade`, `.`)
  priority: 4
  middlewares: [clean, no-body]
  service: app
