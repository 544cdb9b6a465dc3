# Other projects' tests, on Django's stock session store and on Sojourn. See e2e/outside/README.md.
.PHONY: test-outside test-outside-postgres lint-outside

OUTSIDE := e2e/outside
OUTSIDE_ENV := $(CURDIR)/.tools/outside
OUTSIDE_PIP := '$(OUTSIDE_ENV)/bin/python' -m pip --quiet --disable-pip-version-check
OUTSIDE_PYTHON := cd $(OUTSIDE) && SOJOURN_BINARY='$(SOJOURN_BINARY)' '$(OUTSIDE_ENV)/bin/python' -B
OUTSIDE_SUITES ?= django allauth

test-outside: build .tools/outside/installed ## Run Django's and django-allauth's own tests, on the stock store and on Sojourn
	@scripts/need redis-server
	$(OUTSIDE_PYTHON) -m unittest --quiet test_compare
	$(OUTSIDE_PYTHON) run.py $(OUTSIDE_SUITES)

test-outside-postgres: build .tools/outside/installed ## Run django-allauth's tests likewise, on PostgreSQL and with every social provider
	@scripts/need redis-server postgres initdb
	$(OUTSIDE_PYTHON) run.py allauth-postgres

lint-outside: .tools/django/installed
	export PATH='$(DJANGO_ENV)/bin':"$$PATH" && \
		ruff check --no-cache --config $(DJANGO_ADAPTER)/pyproject.toml $(OUTSIDE) && \
		ruff format --no-cache --check --config $(DJANGO_ADAPTER)/pyproject.toml $(OUTSIDE)

.tools/outside/installed: $(OUTSIDE)/requirements.txt $(OUTSIDE)/sources.txt
	@scripts/need python3
	python3 -m venv --clear '$(OUTSIDE_ENV)'
	$(OUTSIDE_PIP) install --no-compile --no-deps --requirement $(OUTSIDE)/requirements.txt
	$(OUTSIDE_PIP) download --no-deps --no-binary :all: --no-build-isolation --dest $(@D) --requirement $(OUTSIDE)/sources.txt
	mkdir $(@D)/django $(@D)/allauth
	tar -xzf $(@D)/django-*.tar.gz -C $(@D)/django --strip-components 1
	tar -xzf $(@D)/django_allauth-*.tar.gz -C $(@D)/allauth --strip-components 1
	touch $@
