.PHONY: test-express-adapter lint-express app-express package-express

EXPRESS := adapters/express
EXPRESS_APP := e2e/adapters/apps/express
EXPRESS_BUILT := $(EXPRESS)/dist/index.js

test-express-adapter: $(EXPRESS_BUILT) build ## Test the Express middleware on Express 4 and 5
	@scripts/need redis-server node
	cd $(EXPRESS) && SOJOURN_BINARY='$(CURDIR)/bin/sojourn' npm test

lint-express: $(EXPRESS)/node_modules/.package-lock.json
	cd $(EXPRESS) && npm run lint

app-express: $(EXPRESS_BUILT) $(EXPRESS_APP)/node_modules/.package-lock.json

# The version is set in a copy, so that a release leaves the checkout as it was.
package-express: $(EXPRESS_BUILT) ## Write the npm archive of VERSION into DIST
	@mkdir -p '$(DIST)'
	stage=$$(mktemp -d); trap 'rm -rf "$$stage"' EXIT; \
	cp -R LICENSE $(addprefix $(EXPRESS)/,package.json README.md dist) "$$stage"; \
	cd "$$stage"; \
	npm pkg set version='$(VERSION)'; \
	npm pkg delete scripts devDependencies overrides; \
	npm pack --loglevel=error --pack-destination '$(abspath $(DIST))'

$(EXPRESS_BUILT): $(wildcard $(EXPRESS)/src/*.ts) $(EXPRESS)/tsconfig.json $(EXPRESS)/node_modules/.package-lock.json
	rm -rf $(@D)
	cd $(EXPRESS) && npm run build

$(EXPRESS)/node_modules/.package-lock.json $(EXPRESS_APP)/node_modules/.package-lock.json: %/node_modules/.package-lock.json: %/package-lock.json
	@scripts/need node npm
	cd $* && npm ci
