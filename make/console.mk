.PHONY: test-console lint-console

lint: lint-console

test-console: provider ## Test the console in Chromium, with a real OpenID provider; screenshots go to bin/screenshots
	@scripts/need redis-server node chromium
	@mkdir -p bin/screenshots
	go test -tags signin -count=1 ./e2e/console -screenshots '$(CURDIR)/bin/screenshots'

# The console has no packages of its own, so it borrows the test provider's tools.
lint-console: provider
	cd services/console && export PATH='$(CURDIR)/$(PROVIDER)/node_modules/.bin':"$$PATH" && tsc && biome ci --error-on-warnings
