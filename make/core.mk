.PHONY: build run test test-programs lint lint-go lint-lua lint-typescript generate generate-scripts verify verify-scripts verify-openapi verify-modules

MODULES := . client e2e tools
comma := ,
BUILD_TAGS := $(subst $(comma) ,$(comma),$(shell sed -n 's/^ *build-tags: \[\(.*\)\]/\1/p' .golangci.yml))
OPENAPI := go run ./cmd/sojourn openapi

build: ## Build bin/sojourn
	CGO_ENABLED=0 go build -ldflags '$(LDFLAGS)' -o bin/sojourn ./cmd/sojourn

run: build ## Run the API, the janitor and the console on a private Redis; DEV_FLAGS=--demo adds traffic
	@scripts/need redis-server
	bin/sojourn dev $(DEV_FLAGS)

test: test-programs ## Test every module against real servers, installing those that are missing
	go test -count=1 work

test-programs: test-programs-kube
	@scripts/need redis-server redis-cli node npm ps pgrep

lint: lint-go lint-lua lint-typescript lint-adapters lint-workflows ## Lint the Go, Lua, TypeScript, adapters and workflows

# golangci-lint caches findings by file content but stores their absolute paths. In a cache shared with
# another checkout, or moved along with this one, exclusions and nolint comments apply to the wrong files.
lint-go: export GOLANGCI_LINT_CACHE := $(CURDIR)/.tools/lint-cache$(CURDIR)
lint-go:
	@scripts/need golangci-lint
	golangci-lint run ./... ./client/... ./e2e/... ./tools/...

lint-lua:
	@scripts/need luacheck
	luacheck --quiet lua cmd

# Compiling it checks its types.
lint-typescript: e2e/clients/typescript/target/main.js

generate-scripts:
	go run ./tools/generate lua .

# The underscore hides the copy from the go command.
verify-scripts:
	go run ./tools/generate lua bin/_scripts
	@for path in lua/lib/layout.lua lua/generated internal/store/script/zz_generated.scripts.go; do \
		diff -ru $$path bin/_scripts/$$path || { echo "$$path is stale: run make generate" >&2; exit 1; }; \
	done

generate: generate-scripts generate-kube generate-docs ## Link the Lua, and write its Go functions, openapi.json, the CRDs, the dashboards and the references
	@mkdir -p bin
	$(OPENAPI) >bin/openapi.json
	mv bin/openapi.json openapi.json

verify: verify-scripts verify-openapi verify-kube verify-docs verify-modules ## Fail on a stale generated file, or a module that is untidy or builds only in the workspace

verify-openapi:
	@mkdir -p bin
	$(OPENAPI) >bin/openapi.json
	@diff -u openapi.json bin/openapi.json || { echo "openapi.json is stale: run make generate" >&2; exit 1; }

# The listing fails on an import of a test that go.mod does not provide.
verify-modules:
	for module in $(MODULES); do \
		GOWORK=off go -C $$module list -tags $(BUILD_TAGS) -test -deps ./... >/dev/null; \
		GOWORK=off go -C $$module build ./...; \
		GOWORK=off go -C $$module mod tidy -diff; \
	done
