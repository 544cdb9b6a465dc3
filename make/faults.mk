# SEED=n repeats a run's operations. RUN=pattern picks tests, as go test -run does.
# Without a package argument go test streams the output, and so prints the figures.
FAULTS = go -C e2e/faults test -tags faults $(if $(SEED),-seed $(SEED))
# Each of these tests compiles a sojourn with edited sources. The skewed clock is in the standard library, so that one compiles every package again.
TESTS_OF_EDITED_BUILDS := ^(TestMutant|TestClocksSkewed)

.PHONY: faults test-mutants soak

faults: ## Check the guarantees while Redis, the network and the services fail
	@scripts/need redis-server cc
	$(FAULTS) -short -parallel 6 -timeout 20m $(if $(RUN),-run '$(RUN)',-skip '$(TESTS_OF_EDITED_BUILDS)')

test-mutants: ## Require that the checker catches builds without a safeguard, and passes one with skewed clocks
	@scripts/need redis-server
	$(FAULTS) -short -parallel 6 -timeout 20m -run '$(or $(RUN),$(TESTS_OF_EDITED_BUILDS))'

soak: ## Run faults and test-mutants with over a million operations, and print the figures
	@scripts/need redis-server cc
	$(FAULTS) -parallel 3 -timeout 60m -operations 40000 -rate 0 $(if $(RUN),-run '$(RUN)')
