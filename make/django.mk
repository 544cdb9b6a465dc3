.PHONY: test-django-adapter test-django-versions lint-django app-django package-django

DJANGO_ADAPTER := adapters/django
DJANGO_APP := e2e/adapters/apps/django
# The supported versions beside the one in requirements.txt. With DJANGO_VERSION, the targets use one of them.
DJANGO_VERSIONS := 6.0.11 6.1.4
DJANGO_PYTHON := $(if $(DJANGO_VERSION),python3.14,python3)
DJANGO_DIR := .tools/django$(DJANGO_VERSION)
DJANGO_ENV := $(CURDIR)/$(DJANGO_DIR)
DJANGO_PIP := '$(DJANGO_ENV)/bin/python' -m pip --quiet --disable-pip-version-check
SOJOURN_BINARY ?= $(CURDIR)/bin/sojourn

test-django-adapter: build $(DJANGO_DIR)/suite/sessions_tests ## Test the Django adapter, also with Django's own session tests
	@scripts/need redis-server openssl
	cd $(DJANGO_ADAPTER) && SOJOURN_BINARY='$(SOJOURN_BINARY)' PYTHONPATH='$(DJANGO_ENV)/suite' \
		'$(DJANGO_ENV)/bin/python' -m django test --settings tests.settings

test-django-versions: ## Test the Django adapter on the other supported versions of Django
	for version in $(DJANGO_VERSIONS); do $(MAKE) test-django-adapter DJANGO_VERSION=$$version; done

lint-django: $(DJANGO_DIR)/installed
	cd $(DJANGO_ADAPTER) && export PATH='$(DJANGO_ENV)/bin':"$$PATH" && \
		ruff check --config pyproject.toml . ../../$(DJANGO_APP) ../../e2e/adapters/testdata/*.py && \
		ruff format --check --config pyproject.toml . ../../$(DJANGO_APP) ../../e2e/adapters/testdata/*.py && \
		mypy sojourn_django

app-django: $(DJANGO_DIR)/installed

package-django: $(DJANGO_DIR)/installed ## Write the Django adapter's wheel of VERSION
	stage=$$(mktemp -d); trap 'rm -rf "$$stage"' EXIT; \
	cp -RL LICENSE $(DJANGO_ADAPTER)/{README.md,sojourn_django} "$$stage"; \
	sed 's/^version = .*/version = "$(VERSION)"\nlicense-files = ["LICENSE"]/' $(DJANGO_ADAPTER)/pyproject.toml >"$$stage/pyproject.toml"; \
	$(DJANGO_PIP) wheel --no-deps --no-build-isolation --wheel-dir '$(DIST)' "$$stage"

$(DJANGO_DIR)/installed: $(DJANGO_ADAPTER)/requirements.txt
	@scripts/need $(DJANGO_PYTHON)
	$(DJANGO_PYTHON) -m venv '$(DJANGO_ENV)'
	sed '$(if $(DJANGO_VERSION),s/^Django==.*/Django==$(DJANGO_VERSION)/; /^django-stubs/d; /^mypy/d; /^ruff/d)' $< >$(@D)/requirements.txt
	$(DJANGO_PIP) install --no-compile --requirement $(@D)/requirements.txt
	@# Many processes start with these packages, and Python may be told not to keep what it compiles.
	cd $(@D)/lib/python*/site-packages && '$(DJANGO_ENV)/bin/python' -m compileall -q -x '/(gis|locale)/' asgiref django gunicorn redis
	touch $@

# Django's wheel has no tests, so SessionTestsMixin comes from its source distribution.
$(DJANGO_DIR)/suite/sessions_tests: $(DJANGO_DIR)/installed
	version=$$('$(DJANGO_ENV)/bin/python' -m django --version); \
	[[ -f $(@D)/django-$$version.tar.gz ]] || $(DJANGO_PIP) download --no-deps --no-binary django --dest $(@D) "django==$$version"; \
	tar -xmzf $(@D)/django-$$version.tar.gz -C $(@D) --strip-components 2 django-$$version/tests/sessions_tests
