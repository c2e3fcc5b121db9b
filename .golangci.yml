version: "2"

run:
  timeout: 20m
  build-tags: [failover, karpenter]
  allow-parallel-runners: true

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - exhaustive
    - gocognit
    - gocritic
    - intrange
    - misspell
    - modernize
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    depguard:
      rules:
        everywhere:
          deny:
            - pkg: k8s.io/kubernetes
              desc: it is not a library
        core:
          files:
            - "**/gang/**"
            - "**/queues/**"
            - "**/internal/engine/**"
            - "**/internal/core/**"
            - "**/internal/resources/**"
            - "!$test"
          deny:
            - pkg: k8s.io/client-go
              desc: the core does no I/O
            - pkg: net/http
              desc: the core does no I/O
    exhaustive:
      default-signifies-exhaustive: true
      ignore-enum-types: ^k8s\.io/
    gocognit:
      min-complexity: 30
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: blank-imports
        - name: context-keys-type
        - name: error-naming
        - name: error-return
        - name: error-strings
        - name: exported
          arguments: [disable-stuttering-check, disable-checks-on-constants, disable-checks-on-methods]
        - name: indent-error-flow
        - name: package-comments
        - name: receiver-naming
        - name: superfluous-else
        - name: unreachable-code
        - name: var-declaration
        - name: var-naming
  exclusions:
    presets:
      - std-error-handling

formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes:
        - github.com/berth/berth

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
