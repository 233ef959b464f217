version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - depguard
    - errorlint
    - exhaustive
    - gocognit
    - gocritic
    - misspell
    - modernize
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
    - wastedassign
  settings:
    errcheck:
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln, (io.ReadCloser).Close]
    exhaustive:
      default-signifies-exhaustive: true
    gocognit:
      min-complexity: 30
    nolintlint:
      require-explanation: true
      require-specific: true
    # Who may import whom; docs/architecture.md gives the reasons.
    depguard:
      rules:
        contract:
          list-mode: lax
          files: ["${config-path}/contract/*.go", "${config-path}/contract/**/*.go", "!$test"]
          allow:
            - github.com/flowfleet/flowfleet/contract
          deny:
            - pkg: github.com/flowfleet/flowfleet
            - pkg: github.com/nats-io
        runtimes:
          list-mode: lax
          files: ["${config-path}/runtimes/*.go", "${config-path}/runtimes/**/*.go", "!$test"]
          allow:
            - github.com/flowfleet/flowfleet/runtimes
          deny:
            - pkg: github.com/flowfleet/flowfleet
            - pkg: github.com/nats-io
        flow:
          list-mode: lax
          files: ["${config-path}/flow/*.go", "${config-path}/flow/**/*.go", "!$test"]
          allow:
            - github.com/flowfleet/flowfleet/flow
            - github.com/flowfleet/flowfleet/contract
            - github.com/flowfleet/flowfleet/runtimes$
          deny:
            - pkg: github.com/flowfleet/flowfleet
            - pkg: github.com/nats-io
        telemetry:
          list-mode: lax
          files: ["${config-path}/telemetry/*.go", "${config-path}/telemetry/**/*.go", "!$test"]
          allow:
            - github.com/flowfleet/flowfleet/telemetry
          deny:
            - pkg: github.com/flowfleet/flowfleet
            - pkg: github.com/nats-io
        harness:
          list-mode: lax
          files: ["${config-path}/harness/*.go", "${config-path}/harness/**/*.go", "!$test"]
          allow:
            - github.com/flowfleet/flowfleet/harness
            - github.com/flowfleet/flowfleet/contract
            - github.com/flowfleet/flowfleet/runtimes$
            - github.com/flowfleet/flowfleet/flow
            - github.com/flowfleet/flowfleet/telemetry
          deny:
            - pkg: github.com/flowfleet/flowfleet
            - pkg: github.com/nats-io
        bus:
          list-mode: lax
          files: ["${config-path}/bus/*.go", "${config-path}/bus/**/*.go", "!$test"]
          allow:
            - github.com/flowfleet/flowfleet/bus
            - github.com/flowfleet/flowfleet/flow
            - github.com/flowfleet/flowfleet/telemetry
            - github.com/flowfleet/flowfleet/runtimes$
          deny:
            - pkg: github.com/flowfleet/flowfleet
        orchestrator:
          list-mode: lax
          files: ["${config-path}/orchestrator/*.go", "${config-path}/orchestrator/**/*.go", "!$test"]
          allow:
            - github.com/flowfleet/flowfleet/orchestrator
            - github.com/flowfleet/flowfleet/contract
            - github.com/flowfleet/flowfleet/runtimes
            - github.com/flowfleet/flowfleet/flow
            - github.com/flowfleet/flowfleet/telemetry
            - github.com/flowfleet/flowfleet/harness
            - github.com/flowfleet/flowfleet/bus
          deny:
            - pkg: github.com/flowfleet/flowfleet
        gateway:
          list-mode: lax
          files: ["${config-path}/gateway/*.go", "${config-path}/gateway/**/*.go", "!$test"]
          allow:
            - github.com/flowfleet/flowfleet/gateway
            - github.com/flowfleet/flowfleet/runtimes$
            - github.com/flowfleet/flowfleet/bus
            - github.com/flowfleet/flowfleet/flow
            - github.com/flowfleet/flowfleet/telemetry
          deny:
            - pkg: github.com/flowfleet/flowfleet

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/flowfleet/flowfleet]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
