# Programs that the tests and the linter need are installed from conda-forge into this folder.
BYLAW_CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/bylaw
export BYLAW_CACHE

# Public policies and their tests are not part of the repository. Tests that need them skip without them.
BYLAW_CORPUS ?= $(abspath $(wildcard ../shared/corpus))
BYLAW_UPSTREAM ?= $(abspath $(wildcard ../shared/upstream))
export BYLAW_CORPUS BYLAW_UPSTREAM

# Keep these in step with internal/testcluster.
NEWEST := 1.34.3
OLDEST := 1.30.3
HELM := 4.2.0
LINTER := $(BYLAW_CACHE)/golangci-lint-2.12.2/bin/golangci-lint

# BYLAW_KUBE_BIN names a folder with etcd, kube-apiserver, kube-controller-manager and kubectl.
# With it nothing is installed, and a test that needs a program that is absent skips and says so.
ifndef BYLAW_KUBE_BIN
PROGRAMS += $(BYLAW_CACHE)/kubernetes-$(NEWEST)/bin/kube-apiserver
PROGRAMS += $(BYLAW_CACHE)/kubernetes-$(OLDEST)/bin/kube-apiserver
PROGRAMS += $(BYLAW_CACHE)/traefik-3.7.1/bin/traefik
PROGRAMS += $(BYLAW_CACHE)/helm-$(HELM)/bin/helm
endif

# Many packages start a control plane, so only a few run at a time.
PARALLEL ?= 2
PACKAGES ?= ./...
BENCH ?= .

.PHONY: build test quick bench programs lint generate release

build:
	go build -o bin/ ./cmd/...

test: programs
	go test -p $(PARALLEL) -timeout 40m $(TESTFLAGS) $(PACKAGES)

# The inner loop: no control plane, and no public policies.
quick:
	BYLAW_CORPUS= BYLAW_UPSTREAM= go test -short $(TESTFLAGS) $(PACKAGES)

# Peers come from PATH. Run this on a machine that does nothing else.
bench: programs
	go test -p 1 -timeout 90m -run '^$$' -bench '$(BENCH)' -benchtime 1x ./bench/...
	go run ./bench/check

programs: $(PROGRAMS)

# The linter caches findings with their absolute paths, so checkouts that shared a cache would get each other's.
GOLANGCI_LINT_CACHE ?= $(CURDIR)/bin/.lint-cache
export GOLANGCI_LINT_CACHE

lint: $(LINTER)
	go vet $(PACKAGES)
	$(LINTER) run $(PACKAGES)

CONTROLLER_GEN ?= go tool -modfile=tools/go.mod controller-gen

generate:
	$(CONTROLLER_GEN) object crd paths=./api/... output:crd:dir=api/crds
	$(CONTROLLER_GEN) crd:maxDescLen=0 paths=github.com/openreports/reports-api/apis/... output:stdout > internal/app/install/manifests/audit-crds.yaml
	go run ./internal/release/chart

# make release VERSION=v1.2.3 leaves archives, an OCI image, the chart and their checksums in DIST.
DIST ?= dist
PLATFORMS ?= linux_amd64 linux_arm64 darwin_amd64 darwin_arm64 windows_amd64
# The binaries must be static, since the image holds nothing else.
RELEASE_BUILD ?= CGO_ENABLED=0 go build -trimpath

release:
	@test -n "$(VERSION)" || { echo "Name the version: make release VERSION=v1.2.3" >&2; exit 1; }
	mkdir -p "$(DIST)"
	set -e; built=$$(mktemp -d); trap 'rm -rf "$$built"' EXIT; \
	for platform in $(PLATFORMS); do \
		GOOS=$${platform%_*} GOARCH=$${platform#*_} $(RELEASE_BUILD) -o "$$built/$$platform/" \
			-ldflags "-s -w -X github.com/bylaw-dev/bylaw/internal/cli.release=$(VERSION)" ./cmd/bylaw; \
	done; \
	go run ./internal/release "$(VERSION)" "$$built" "$(DIST)"

# $(call conda,PACKAGES,ADVICE) installs packages into the folder above the target's bin.
define conda
@command -v micromamba >/dev/null || { \
	echo "$(@F) is not in $(@D), and there is no micromamba to install it." >&2; \
	echo "Install micromamba (https://mamba.readthedocs.io), or $(2)." >&2; exit 1; }
@echo "Installing $(1) into $(abspath $(@D)/..)"
@micromamba create --quiet --yes --prefix "$(abspath $(@D)/..)" --override-channels --channel conda-forge $(1) || { \
	rm -rf "$(abspath $(@D)/..)"; \
	echo "micromamba could not install $(1). Try again, or $(2)." >&2; exit 1; }
endef

$(BYLAW_CACHE)/kubernetes-%/bin/kube-apiserver:
	$(call conda,kubernetes-server=$* kubernetes-client=$* etcd,set BYLAW_KUBE_BIN to a folder with etcd$(,) kube-apiserver$(,) kube-controller-manager and kubectl)

$(BYLAW_CACHE)/traefik-%/bin/traefik:
	$(call conda,traefik=$*,put Traefik $* in that folder yourself)

$(BYLAW_CACHE)/helm-%/bin/helm:
	$(call conda,kubernetes-helm=$*,set BYLAW_KUBE_BIN and put helm on the PATH)

$(BYLAW_CACHE)/golangci-lint-%/bin/golangci-lint:
	$(call conda,golangci-lint=$*,run make lint LINTER=/path/to/golangci-lint)

, := ,
