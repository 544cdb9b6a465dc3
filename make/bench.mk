.PHONY: bench bench-programs

# Flags for the benchmark, as in `make bench BENCH='--scenario express --quick'`.
BENCH ?= --record

bench: bench-programs ## Measure Sojourn beside the stores that it replaces, and rewrite the tables in the docs (Linux)
	@scripts/need redis-server node oauth2-proxy
	bin/bench $(BENCH)

bench-programs: build app-spring app-express app-django provider
	CGO_ENABLED=0 go build -o bin/ ./tools/bench ./tools/bench/peer
