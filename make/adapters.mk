# What spans the adapters. Each has its own targets in the file of its name.
.PHONY: test-adapters test-adapters-suite lint-adapters adapter-apps adapter-packages app-go

ADAPTERS := spring express django starlette flask

test-adapters: $(ADAPTERS:%=test-%-adapter) test-adapters-suite ## Test the adapters: alone, in one suite, and as installed packages

test-adapters-suite: adapter-apps app-go
	@scripts/need redis-server nginx
	go test -tags adapters -count=1 -timeout 20m ./e2e/adapters

lint-adapters: $(ADAPTERS:%=lint-%) lint-outside

adapter-apps: $(ADAPTERS:%=app-%)

adapter-packages: $(ADAPTERS:%=package-%) ## Write the adapters' jar, npm archive and wheels of VERSION

app-go:
	go build -o e2e/adapters/apps/go/build/app ./e2e/adapters/apps/go
