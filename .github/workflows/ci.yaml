name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    name: ${{ matrix.name }}
    runs-on: ${{ matrix.runner || 'ubuntu-24.04' }}
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        include:
          - {name: verify and test, command: bash .ci/run}
          - {name: release archives, command: make dist}
          - {name: arm64 image, command: go -C tools test ./image, runner: ubuntu-24.04-arm}
          - {name: operators, command: "make test-operators RUN='Workloads/(JobSet|MPIJob)'"}
          - {name: Kubernetes 1.30, command: make test-versions K8S_VERSIONS=1.30}
          - {name: Kubernetes 1.32, command: make test-versions K8S_VERSIONS=1.32}
          - {name: Kubernetes 1.37, command: make test-versions K8S_VERSIONS=1.37}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
          # The compatibility tests build the released commit.
          fetch-depth: 0
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
          cache-dependency-path: '**/go.sum'
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - name: Allow the user namespaces that give each replica a hostname and the image a root
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: ${{ matrix.command }}
