.PHONY: provider test-signin lint-provider run-gateway

PROVIDER := e2e/provider

lint: lint-provider

run-gateway: build provider ## Run the gateway on a private Redis, with a local OpenID provider and a demo page
	@scripts/need redis-server node
	go build -o bin/gateway-demo ./$(PROVIDER)/demo
	bin/gateway-demo bin/sojourn $(GATEWAY_FLAGS)

test-signin: provider ## Test the gateway against a real OpenID provider, also behind nginx, Traefik and Caddy and in Chromium
	@scripts/need redis-server node nginx traefik caddy chromium
	go test -tags signin -count=1 ./$(PROVIDER)/... ./e2e/signin/...

lint-provider: provider
	cd $(PROVIDER) && npm run lint

provider: $(PROVIDER)/node_modules/.package-lock.json

$(PROVIDER)/node_modules/.package-lock.json: $(PROVIDER)/package-lock.json
	@scripts/need node npm
	cd $(PROVIDER) && npm ci
