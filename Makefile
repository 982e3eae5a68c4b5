.DEFAULT_GOAL := help
.NOTPARALLEL:

# Build, test and lint share one build cache only while they compile alike:
# no cgo, and no -trimpath, -race or -cover.
export CGO_ENABLED := 0
# SOPS links a Google Cloud Storage client that is never called. This leaves out its 130 packages for xDS.
export GOFLAGS := $(shell go env GOFLAGS) -tags=disable_grpc_modules
export PATH := $(CURDIR)/.tools/bin:$(PATH)

# The linter's cache is keyed by content but holds absolute paths, so findings
# that another checkout left there would escape their exclusions.
export GOLANGCI_LINT_CACHE := $(shell go env GOCACHE)-winch-lint/$(firstword $(shell pwd -P | cksum))

# Recipes read these from the environment, which keeps spaces and quotes intact.
export REPO DIR ONCE REGISTRY TAG ARCH BASE VERSION PLATFORMS PREFIX BINDIR DESTDIR

MODULES := $(shell sed -n 's|^[[:space:]]*\./||p' go.work)
CONTROLLERS := $(filter %-controller,$(MODULES))
PACKAGES := $(MODULES:%=./%/...)
IMAGES = go run ./hack/images $${REGISTRY:+--registry "$$REGISTRY"} --tag "$${TAG:-$${VERSION:-dev}}" \
	$${ARCH:+--arch "$$ARCH"} $${BASE:+--base "$$BASE"}

.PHONY: help demo test test-browser build controllers ui dashboard cli install dist test-packages tools generate verify tidy lint bench chaos race images images-push e2e clean

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  make %-14s %s\n", $$1, $$2 }' Makefile

demo: build ## Run Winch on a local control plane [REPO=url-or-path] [DIR=folder] [ONCE=1]
	@hack/tools.sh control-plane
	@test -n "$$REPO$$DIR" || hack/tools.sh demo
	@go build -o .tools/demo ./e2e/demo
	@exec .tools/demo --repo "$$REPO" --dir "$$DIR" --once="$${ONCE:-0}"

test: build ## Run the unit and integration tests [PACKAGES=./internal/...] [ARGS=-v]
	@hack/tools.sh control-plane test
	go test -vet=off -count=1 -timeout=20m $(PACKAGES) $(ARGS)

test-browser: build ## Test the dashboard in Chromium [CHROMIUM=path] [ARGS=-v]
	@hack/tools.sh control-plane test web
	go test -vet=off -count=1 -tags browser,disable_grpc_modules ./e2e/browser $(ARGS)

build: controllers dashboard cli ## Build the controllers, the dashboard and the CLI into bin/

controllers:
	@test -d bin || echo "The first build compiles every dependency, and takes some minutes."
	go build -o bin/ $(CONTROLLERS:%=./%)

ui: ## Build the web UI, which the dashboard and the CLI embed
	@hack/ui.sh

dashboard: ui ## Build bin/dashboard
	go build -o bin/ ./dashboard

cli: ui
	go build $${VERSION:+"-ldflags=-X main.version=$$VERSION"} -o bin/winch ./cli

install: ## Build the CLI into ~/.local/bin [PREFIX=] [BINDIR=] [VERSION=]
	@hack/install.sh

dist: ui ## Build archives, manifests and checksums into dist/ [VERSION=] [PLATFORMS=] [REGISTRY=]
	@go run ./hack/dist --version "$${VERSION:-$$(hack/version.sh)}" --platforms "$$PLATFORMS" --registry "$$REGISTRY"

test-packages: ## Test install and dist from a clone of HEAD, and type-check the CLI for Windows and macOS
	@hack/test-packages.sh
	go run ./hack/typecheck ./cli windows/amd64 darwin/arm64

tools: ## Fetch the pinned tools into .tools/ (other targets fetch what they need)
	@hack/tools.sh control-plane test lint generate

generate: ## Generate deepcopy functions, CRDs, ClusterRoles, the references and the PrometheusRule
	@hack/tools.sh generate
	@hack/generate.sh

verify: ## Fail on stale generated files, untidy modules or unformatted code
	@hack/tools.sh generate
	@hack/verify.sh

tidy: ## Tidy every module, on the same dependency versions
	@hack/tidy.sh

lint: ## Run the web UI's linter and type check, and golangci-lint, which includes go vet
	@hack/tools.sh lint web
	@echo npm run lint && npm run lint --silent --prefix dashboard/web
	@echo npm run typecheck && npm run typecheck --silent --prefix dashboard/web
	@echo golangci-lint run $(PACKAGES) && golangci-lint run --allow-serial-runners $(PACKAGES)

bench: controllers dashboard ## Measure against the targets [ARGS="--apps 20 --rows create --requests"]
	@hack/tools.sh control-plane bench web
	@go build -o .tools/bench ./e2e/bench
	@exec .tools/bench $(ARGS)

chaos: controllers ## Inject faults, and check that nothing is lost [ARGS="--seed 7 --faults 500"] [ARGS="--churn 1000"]
	@hack/tools.sh control-plane test
	@go build -o .tools/chaos ./e2e/chaos
	@exec .tools/chaos $(ARGS)

race: ## Inject faults into controllers built with the race detector, which needs a C compiler [ARGS="--seed 7"]
	@hack/tools.sh control-plane test
	CGO_ENABLED=1 go build -race -o .tools/race/ $(CONTROLLERS:%=./%)
	@go build -o .tools/chaos ./e2e/chaos
	@exec .tools/chaos --race-binaries .tools/race $(ARGS)

images: ui ## Build OCI images into dist/images [REGISTRY=] [TAG=] [ARCH=] [BASE=]
	$(IMAGES) --out dist/images

images-push: ## Build and push the images: REGISTRY= [TAG=] [ARCH=] [BASE=]
	@test -n "$$REGISTRY" || { echo "Say where to: make images-push REGISTRY=registry.example.com/winch" >&2; exit 1; }
	@hack/ui.sh
	@# By default there are two tags: bin/winch asks for dev, and an installed or released winch for its version.
	$(IMAGES) --push --also-tag "$$(test -n "$$TAG$$VERSION" || hack/version.sh)"

e2e: cli ## Run the images as pods on a real node (Linux, as root)
	@hack/tools.sh control-plane node
	e2e/node/run.sh $(ARGS)

clean: ## Remove binaries, images, the built UI, and fetched tools and packages
	rm -rf bin dist .tools dashboard/internal/assets/dist/ui dashboard/web/node_modules
