# `make help` lists each target that has a ## comment.

PKG ?= ./...
RUN ?= .
# make verify runs go vet.
TEST = go test -vet off -p 1 -timeout 90m -run '$(RUN)'

# A program with the race detector sleeps for a second as it exits, and the
# tests run berth hundreds of times.
export GORACE += atexit_sleep_ms=0

# The image's compiler settings. Whatever runs without the race detector uses
# them too, so that CI compiles the libraries twice, and not three times.
STATIC = CGO_ENABLED=0 GOFLAGS='$(strip $(GOFLAGS) -trimpath)'

# Tools are pinned here, not in go.mod, and are kept outside the checkout.
TOOLS ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/berth/tools
LINT_VERSION := 2.12.2
HELM_VERSION := 4.2.0
LINT := $(TOOLS)/golangci-lint-$(LINT_VERSION)/bin/golangci-lint
HELM := $(TOOLS)/helm-$(HELM_VERSION)/bin/helm
export PATH := $(dir $(HELM)):$(PATH)

# $(call install,CONDA-PACKAGE,GO-PACKAGE,VERSION) makes the tool $@.
install = if command -v micromamba >/dev/null; \
	then micromamba create --yes --quiet --prefix '$(dir $(@D))' --override-channels --channel conda-forge $(1)=$(3); \
	else GOBIN='$(@D)' go install $(2)@v$(3); fi

.PHONY: help build test test-autoscaler test-operators test-page test-tools verify tidy fmt demo bench bench-engine deflake mutants soak study

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  %-16s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Build bin/berth
	go build -o bin/berth ./cmd/berth

# The simulation and the replay drive the engine from one goroutine, and the
# benchmark repeats what the end-to-end tests do. The race detector would find
# nothing new in them, and makes them several times slower.
PACKAGES = $(or $(shell go list $(PKG)),$(error no package matches $(PKG)))
WITHOUT_RACE = $(filter %/test/sim %/test/sim/study %/internal/replay %/internal/replay/report %/test/bench,$(PACKAGES))
WITH_RACE = $(filter-out $(WITHOUT_RACE),$(PACKAGES))

# Packages are tested one at a time, so that control planes do not starve each
# other. Fetching first shows its progress, which go test would hide, and
# building first lets the compiler use every core.
test: $(HELM) ## Run unit and end-to-end tests with the race detector (PKG=, RUN=, TAGS=)
	$(STATIC) go run ./test/sandbox/fetch
	go build -race ./...
	@$(if $(WITHOUT_RACE),$(STATIC) $(TEST) -count 1 -tags '$(TAGS)' $(WITHOUT_RACE))
	@$(if $(WITH_RACE),$(TEST) -race -count 1 -tags '$(TAGS)' $(WITH_RACE))

test-operators: ## Run examples/ through the real operators, which it builds once (RUN=); needs micromamba and a JDK
	$(STATIC) go test -count 1 -timeout 90m -parallel 2 -run '$(RUN)' ./test/operators -operators

test-autoscaler: ## Run Berth under Karpenter's kwok provider, which it builds once (RUN=)
	$(STATIC) go test -count 1 -timeout 60m -tags karpenter -run '$(RUN)' ./test/autoscaler

test-page: ## Test the status page in a browser; needs chromium on PATH
	cd tools && $(TEST) -race -count 1 ./page

test-tools: test-page ## Test the page, the image and the Go API's compatibility: all of tools/
	cd tools && $(STATIC) go test -count 1 -timeout 30m -run '$(RUN)' $$(go list ./... | grep -v '/page$$')

deflake: $(HELM) ## Repeat tests in random order until one fails (PKG=, RUN=, TAGS=, COUNT=20, ARGS=)
	$(TEST) -race -count $(or $(COUNT),20) -shuffle on -failfast -tags '$(TAGS)' $(PKG) $(ARGS)

mutants: ## Plant known faults, and report those that the simulation misses (ONLY=names)
	$(STATIC) go run ./test/sim/mutants $(ONLY)

soak: ## Run the simulation at length (STEPS=10000000, FROM=first seed)
	$(STATIC) go test -count 1 -timeout 0 -v -run '^TestSeeds$$' ./test/sim -sim.steps $(or $(STEPS),10000000) -sim.from $(or $(FROM),1)

study: ## Compare Berth with FIFO and first fit on simulated GPU jobs (SEEDS=3)
	@$(STATIC) go run ./test/sim/study $(if $(SEEDS),-seeds $(SEEDS))

verify: $(LINT) $(HELM) ## Check formatting, go vet, golangci-lint and go.mod, in both modules
	@unformatted=$$(gofmt -l .) && test -z "$$unformatted" || { echo "run make fmt: $$unformatted"; exit 1; }
	$(STATIC) go vet -tags failover ./...
	$(STATIC) '$(LINT)' run
	go mod tidy -diff
	cd tools && $(STATIC) go vet ./... && $(STATIC) '$(LINT)' run && go mod tidy -diff

tidy: ## Tidy both modules; tools/ follows the versions in go.mod
	go mod tidy
	cd tools && go mod tidy

fmt: $(LINT) ## Format the code and sort its imports
	'$(LINT)' fmt
	cd tools && '$(LINT)' fmt

demo: ## Show Berth at work on a real control plane (KEEP=1 leaves it running)
	@$(STATIC) go run ./test/demo $(if $(KEEP),-keep)

bench: ## Measure Berth beside the stock scheduler (CASES=, ROUNDS=, PROFILE=dir, ARGS=)
	@$(STATIC) go run ./test/bench $(if $(CASES),--cases '$(CASES)') $(if $(ROUNDS),--rounds $(ROUNDS)) $(if $(PROFILE),--profile '$(PROFILE)') $(ARGS)

bench-engine: ## Measure the engine alone, at two cluster sizes
	$(STATIC) go test -run '^$$' -bench . ./internal/engine

$(LINT):
	$(call install,golangci-lint,github.com/golangci/golangci-lint/v2/cmd/golangci-lint,$(LINT_VERSION))

$(HELM):
	$(call install,kubernetes-helm,helm.sh/helm/v4/cmd/helm,$(HELM_VERSION))

VERSION ?= $(shell git describe --tags --always --dirty)
IMAGE ?= berth:dev
ARCHITECTURES ?= amd64 arm64
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
K8S_VERSIONS ?= 1.30 1.32 1.34 1.37

.PHONY: manifests verify-manifests image push dist e2e-kind test-versions

manifests: $(HELM) ## Render the plain manifests and kube-scheduler's configuration
	hack/manifests.sh manifests

verify: verify-manifests
verify-manifests: $(HELM)
	@$(STATIC) hack/verify-manifests.sh

BUILD_IMAGE = $(STATIC) go -C tools run ./image -name '$(IMAGE)' -version '$(VERSION)' -architectures '$(ARCHITECTURES)'

image: ## Write the container image to bin/image-ARCH.tar (IMAGE=berth:dev, ARCHITECTURES=)
	$(BUILD_IMAGE) -output '$(CURDIR)/bin'

push: ## Build the container image and push it to a registry (IMAGE=, ARCHITECTURES=)
	$(if $(filter file,$(origin IMAGE)),$(error name the image: make push IMAGE=registry.example.com/berth:v0))
	$(BUILD_IMAGE) -push

dist: ## Build release archives and their checksums in dist/ (PLATFORMS=, VERSION=)
	hack/dist.sh '$(VERSION)' $(PLATFORMS)

e2e-kind: override IMAGE = berth:dev
e2e-kind: override ARCHITECTURES = $(shell go env GOHOSTARCH)
e2e-kind: image ## Test on a new kind cluster, with real kubelets; needs Docker and kind
	hack/e2e-kind.sh

test-versions: build $(HELM) ## Run the end-to-end tests on several Kubernetes releases (K8S_VERSIONS=, RUN=)
	@hack/test-versions.sh '$(RUN)' $(K8S_VERSIONS)

TYPESCRIPT_VERSION := 7.0.2

.PHONY: verify-page

verify: verify-page
verify-page: ## Type-check the web page's scripts; needs npm
	npx --yes --package typescript@$(TYPESCRIPT_VERSION) tsc --project internal/status
