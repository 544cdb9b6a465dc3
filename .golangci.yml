version: "2"

run:
  build-tags: [adapters, browser, faults, gateways, generated, install, keycloak, kube, signin, spring, upgrade]
  allow-parallel-runners: true

linters:
  default: standard
  enable:
    - bodyclose
    - containedctx
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gocheckcompilerdirectives
    - gocritic
    - gosec
    - intrange
    - misspell
    - noctx
    - nolintlint
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    depguard:
      rules:
        internal:
          files: ["**/internal/**"]
          deny:
            - {pkg: github.com/sojourn-sessions/sojourn/services, desc: "services are built on internal/, never the reverse"}
            - {pkg: github.com/sojourn-sessions/sojourn/cmd, desc: "commands are built on internal/, never the reverse"}
    errcheck:
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln, (io.ReadCloser).Close]
    gosec:
      excludes: [G104] # errcheck's job
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    paths: [node_modules]
    rules:
      # Tests and their tools start programs, read files and call servers of their own choosing.
      - path: _test\.go$|^e2e/(adapters|checker|controlplane|harness|kube|kubetool|manual)/|^tools/(dashboards|images|reference)/|^internal/testing/
        linters: [gosec, noctx]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/sojourn-sessions/sojourn]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
