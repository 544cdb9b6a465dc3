# Each area keeps its targets in make/*.mk. A target followed by "##" shows in `make help`.
SHELL := bash
.SHELLFLAGS := -euo pipefail -c
.DEFAULT_GOAL := help

# scripts/need installs missing programs here.
export PATH := $(CURDIR)/.tools/bin:$(PATH)

VERSION ?= 0.2.0
LDFLAGS := -s -w -X github.com/sojourn-sessions/sojourn/internal/version.release=$(VERSION)

.PHONY: help
help: ## List the targets
	@grep -hE '^[a-z0-9-]+:.*## ' $(MAKEFILE_LIST) | sort | awk -F ':.*## ' '{printf "  %-16s %s\n", $$1, $$2}'

include make/*.mk
