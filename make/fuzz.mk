.PHONY: test-fuzz

FUZZ_TIME ?= 15s

test-slow: test-fuzz

# go test fuzzes one function at a time.
test-fuzz: ## Run each fuzzer for FUZZ_TIME
	@scripts/need redis-server
	git grep -oE '^func Fuzz\w+' -- '*_test.go' | while IFS=': ' read -r file _ name; do \
		go test -run '^$$' -fuzz "^$$name$$" -fuzztime $(FUZZ_TIME) "./$$(dirname "$$file")"; \
	done
