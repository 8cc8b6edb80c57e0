GOLANGCI_LINT_VERSION := v2.15.0
GOLANGCI_LINT := $(CURDIR)/.tools/golangci-lint-$(GOLANGCI_LINT_VERSION)/golangci-lint
APIDIFF_VERSION := v0.0.0-20261121134650-e1094eeca1b5
APIDIFF := $(CURDIR)/.tools/apidiff-$(APIDIFF_VERSION)/apidiff

# The commit of the first release, and where `make compat` and `make bench` unpack it.
FIRST_RELEASE := e578bc3
FIRST_RELEASE_DIR := $(CURDIR)/.tools/release-$(FIRST_RELEASE)

# How many simulated histories `make soak` checks.
SEEDS ?= 10000

.PHONY: test lint mutants first-release compat bench soak

# Every test of every module. A test that lacks a program fails here, where `go test` would skip it.
# It saves time by collecting garbage less often, by not pausing after each package, and by leaving vet to `make lint`.
test:
	@scripts/install-missing redis chromium node xxl-job-nodejs mariadb promtool
	JOBKIT_REQUIRE_PROGRAMS=1 GOGC=400 GORACE=atexit_sleep_ms=0 scripts/each-module go test -race -vet=off -count=1 -timeout 30m ./...

lint:
	scripts/check-format
	scripts/each-module go build -o /dev/null ./...
	scripts/each-module go vet ./...
	@test -x "$(GOLANGCI_LINT)" || { \
		echo "Building golangci-lint $(GOLANGCI_LINT_VERSION) into .tools/, once. It takes a few minutes."; \
		GOBIN="$$(dirname "$(GOLANGCI_LINT)")" go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_LINT_VERSION); }
	scripts/each-module "$(GOLANGCI_LINT)" run --config "$(CURDIR)/.golangci.yml" ./...

# Takes out each guard in turn, and fails if its tests still pass. ONLY chooses by name: make mutants ONLY=leader/
mutants:
	@scripts/install-missing redis
	go run ./internal/testing/mutants '$(ONLY)'

first-release:
	@git cat-file -e $(FIRST_RELEASE) || { echo "This needs commit $(FIRST_RELEASE): run git fetch --unshallow" >&2; exit 1; }
	@rm -rf "$(FIRST_RELEASE_DIR)" && mkdir -p "$(FIRST_RELEASE_DIR)"
	@git archive $(FIRST_RELEASE) | tar -x -C "$(FIRST_RELEASE_DIR)"

# The exported API against the first release's, and then processes of both side by side. Flags for go test go in ARGS.
compat: first-release
	@scripts/install-missing redis
	@test -x "$(APIDIFF)" || GOBIN="$$(dirname "$(APIDIFF)")" go install golang.org/x/exp/cmd/apidiff@$(APIDIFF_VERSION)
	scripts/compare-api "$(APIDIFF)" "$(FIRST_RELEASE_DIR)"
	JOBKIT_REQUIRE_PROGRAMS=1 JOBKIT_FIRST_RELEASE="$(FIRST_RELEASE_DIR)" go test -count=1 -parallel 4 $(ARGS) ./internal/testing/compat

# Today's code beside the first release and other schedulers. Standard output gets only Markdown. Flags go in ARGS: make bench ARGS=-h
bench: first-release
	@scripts/install-missing redis >&2
	@cd bench && go mod edit -replace "github.com/x/jobkit=$(FIRST_RELEASE_DIR)" -print >"$(FIRST_RELEASE_DIR)/bench.mod"
	@cat bench/go.sum "$(FIRST_RELEASE_DIR)/go.sum" >"$(FIRST_RELEASE_DIR)/bench.sum"
	@# A program that has just been linked counts more resident pages than an older one, so both are linked anew.
	@rm -f "$(FIRST_RELEASE_DIR)/bench-replica" "$(FIRST_RELEASE_DIR)/bench-today"
	@cd bench && go build -buildvcs=false -o "$(FIRST_RELEASE_DIR)/bench-today" .
	@cd bench && go build -buildvcs=false -mod=mod -modfile "$(FIRST_RELEASE_DIR)/bench.mod" -tags firstrelease -o "$(FIRST_RELEASE_DIR)/bench-replica" ./cmd/replica
	@cd bench && "$(FIRST_RELEASE_DIR)/bench-today" -first-release "$(FIRST_RELEASE_DIR)/bench-replica" $(ARGS)

soak:
	@scripts/install-missing redis
	JOBKIT_SEEDS=$(SEEDS) go test -timeout 0 -run TestSimulation ./internal/testing/simulation
	JOBKIT_REQUIRE_PROGRAMS=1 JOBKIT_SOAK=1 go test -timeout 0 -count=1 -v ./internal/testing/faulttest
	JOBKIT_REQUIRE_PROGRAMS=1 JOBKIT_SOAK=1 go test -timeout 0 -count=1 ./internal/testing/backlog
	scripts/test-go-redis
	scripts/check-install
