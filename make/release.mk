.PHONY: release archives

DIST ?= dist
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
RELEASE_BUILD = CGO_ENABLED=0 go build -trimpath -ldflags '$(LDFLAGS)'

# The charts come first: Helm refuses at once a VERSION that is not a semantic version.
release: ## Fill dist/ with archives, images, charts, adapters, SBOMs and checksums, all of VERSION
	rm -rf dist
	$(MAKE) $(if $(REGISTRY),registry-charts,charts)
	$(MAKE) archives images adapter-packages DIST=dist
	$(MAKE) sboms DIST=dist
	cd dist && shasum -a 256 * >checksums.txt

archives: ## Write an archive of sojourn for each of PLATFORMS
	@mkdir -p '$(DIST)'
	stage=$$(mktemp -d); trap 'rm -rf "$$stage"' EXIT; \
	mkdir "$$stage/completions"; \
	$(RELEASE_BUILD) -o "$$stage/host" ./cmd/sojourn; \
	for shell in bash zsh fish; do "$$stage/host" completion $$shell >"$$stage/completions/sojourn.$$shell"; done; \
	for platform in $(PLATFORMS); do \
		name=sojourn_$(VERSION)_$${platform/\//_}; \
		GOOS=$${platform%/*} GOARCH=$${platform#*/} $(RELEASE_BUILD) -o "$$stage/$$name/" ./cmd/sojourn; \
		cp -R LICENSE README.md CHANGELOG.md openapi.json docs "$$stage/completions" "$$stage/$$name"; \
		tar --owner=0 --group=0 -czf '$(DIST)'/$$name.tar.gz -C "$$stage" $$name; \
	done
