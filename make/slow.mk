.PHONY: test-slow test-race

# Each of these compiles or downloads much that no other target needs.
test-slow: test-race test-mutants matrix test-clients test-spring test-keycloak test-django-versions test-outside-postgres test-install test-released-names test-released-adapters ## Run the checks that are too slow for every change

# The tests of 10,000 sessions take minutes under the race detector, so -short gives them a tenth as many.
test-race: test-programs ## Run the tests of `make test`, and the programs that they start, under the race detector
	@scripts/need cc
	CGO_ENABLED=1 go test -race -short -count=1 -timeout 30m work
