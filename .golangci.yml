version: "2"

run:
  build-tags: [browser, e2e, reference, disable_grpc_modules]
  timeout: 20m

linters:
  default: standard
  enable:
    - asciicheck
    - bidichk
    - bodyclose
    - copyloopvar
    - durationcheck
    - errname
    - errorlint
    - gocheckcompilerdirectives
    - gocognit
    - gocritic
    - intrange
    - makezero
    - misspell
    - modernize
    - nilerr
    - nilnesserr
    - nolintlint
    - nosprintfhostport
    - reassign
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
    - wastedassign
  settings:
    errcheck:
      exclude-functions:
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
    gocognit:
      min-complexity: 35
    modernize:
      # omitempty on a struct is what marks an API field optional.
      disable: [omitzero]
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    generated: strict
    presets: [comments]
    rules:
      # A test helper's parameters say what it does, even while all callers agree.
      - linters: [unparam]
        path: _test\.go$
      # The newer recorder needs rights on events.k8s.io, which the roles do not
      # have. A nolint will not do: a warm cache can lose the finding.
      - linters: [staticcheck]
        text: 'SA1019: .*GetEventRecorderFor'
      # A file that was written is closed, and checked, before it is used.
      - linters: [errcheck]
        source: '^\s*defer .*\.(Close|Remove|RemoveAll)\('

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/winchcd/winch]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
