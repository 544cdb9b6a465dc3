.PHONY: test-clients test-gateways test-browser test-install lint-workflows

CLIENTS := e2e/clients
SCHEMATHESIS := .tools/schemathesis/bin/schemathesis

test-clients: $(CLIENTS)/typescript/target/main.js $(CLIENTS)/java/target/classpath $(SCHEMATHESIS) ## Run generated TypeScript and Java clients, and Schemathesis
	@scripts/need redis-server node java
	go test -tags generated -count=1 ./$(CLIENTS) -run 'TestGenerated|TestSchemathesis'

$(CLIENTS)/typescript/target/main.js: openapi.json $(wildcard $(CLIENTS)/typescript/*.json $(CLIENTS)/typescript/*.ts)
	@scripts/need node npm
	cd $(CLIENTS)/typescript && npm ci --no-audit --no-fund && npm run build

$(CLIENTS)/java/target/classpath: openapi.json $(CLIENTS)/java/pom.xml $(wildcard $(CLIENTS)/java/src/main/java/*.java)
	@scripts/need java mvn
	rm -rf $(@D)
	mvn --batch-mode --quiet --file $(CLIENTS)/java/pom.xml process-classes

$(SCHEMATHESIS): $(CLIENTS)/requirements.txt
	@scripts/need python3
	python3 -m venv --clear .tools/schemathesis
	.tools/schemathesis/bin/pip install --quiet --disable-pip-version-check --requirement $<

test-gateways: ## Run the recipes of docs/gateways.md in nginx, Traefik and Caddy
	@scripts/need redis-server nginx traefik caddy
	go test -tags gateways -count=1 ./e2e/gateways

test-browser: ## Use the example shop and /docs in Chromium; screenshots go to bin/screenshots
	@scripts/need redis-server chromium
	@mkdir -p bin/screenshots
	go test -tags browser -count=1 ./e2e/browser -screenshots '$(CURDIR)/bin/screenshots'

test-install: ## Install the last commit as a new user would, and run its README
	@scripts/need redis-server golangci-lint curl
	go test -tags install -count=1 ./e2e/install

lint-workflows:
	@scripts/need actionlint
	actionlint
