# The Starlette and Flask adapters, and the client that they share with Django's.
PYTHON_ADAPTERS := starlette flask
PYTHON_BIN := $(CURDIR)/.tools/python/bin
PYTHON_PIP := '$(PYTHON_BIN)/python' -m pip --quiet --disable-pip-version-check
PYTHON_RUFF := --config adapters/python/ruff.toml adapters/python

.PHONY: $(foreach name,$(PYTHON_ADAPTERS),test-$(name)-adapter lint-$(name) app-$(name) package-$(name))

# The tests run on the wheel, so they also cover its contents and its pytest plugin.
$(PYTHON_ADAPTERS:%=test-%-adapter): test-%-adapter: build .tools/python/installed
	@scripts/need redis-server
	stage=$$(mktemp -d); trap 'rm -rf "$$stage"' EXIT; \
	$(MAKE) --no-print-directory package-$* DIST="$$stage"; \
	$(PYTHON_PIP) install --no-deps --no-index --target "$$stage/site" "$$stage"/*.whl; \
	SOJOURN_BINARY='$(SOJOURN_BINARY)' PYTHONPATH="$$stage/site" '$(PYTHON_BIN)/pytest' --quiet adapters/$*/tests

$(PYTHON_ADAPTERS:%=lint-%): lint-%: .tools/python/installed
	'$(PYTHON_BIN)/ruff' check --no-cache $(PYTHON_RUFF) adapters/$* e2e/adapters/apps/$*
	'$(PYTHON_BIN)/ruff' format --no-cache --check $(PYTHON_RUFF) adapters/$* e2e/adapters/apps/$*
	cd adapters/$* && '$(PYTHON_BIN)/mypy' --strict sojourn_$*

$(PYTHON_ADAPTERS:%=app-%): .tools/python/installed

$(PYTHON_ADAPTERS:%=package-%): package-%: .tools/python/installed
	stage=$$(mktemp -d); trap 'rm -rf "$$stage"' EXIT; \
	cp -RL LICENSE adapters/$*/{README.md,sojourn_$*} "$$stage"; \
	sed 's/^version = .*/version = "$(VERSION)"/' adapters/$*/pyproject.toml >"$$stage/pyproject.toml"; \
	$(PYTHON_PIP) wheel --no-deps --no-build-isolation --wheel-dir '$(DIST)' "$$stage"

.tools/python/installed: adapters/python/requirements.txt
	@scripts/need python3
	python3 -m venv .tools/python
	$(PYTHON_PIP) install --no-compile --requirement $<
	touch $@
