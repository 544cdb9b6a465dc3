.PHONY: test-django-adapter lint-django app-django package-django

DJANGO_ADAPTER := adapters/django
DJANGO_APP := e2e/adapters/apps/django
DJANGO_ENV := $(CURDIR)/.tools/django
DJANGO_PIP := '$(DJANGO_ENV)/bin/python' -m pip --quiet --disable-pip-version-check
SOJOURN_BINARY ?= $(CURDIR)/bin/sojourn

test-django-adapter: build .tools/django/suite/sessions_tests ## Test the Django adapter, also with Django's own session tests
	@scripts/need redis-server openssl
	cd $(DJANGO_ADAPTER) && SOJOURN_BINARY='$(SOJOURN_BINARY)' PYTHONPATH='$(DJANGO_ENV)/suite' \
		'$(DJANGO_ENV)/bin/python' -m django test --settings tests.settings

lint-django: .tools/django/installed
	cd $(DJANGO_ADAPTER) && export PATH='$(DJANGO_ENV)/bin':"$$PATH" && \
		ruff check --config pyproject.toml . ../../$(DJANGO_APP) && \
		ruff format --check --config pyproject.toml . ../../$(DJANGO_APP) && \
		mypy sojourn_django

app-django: .tools/django/installed

package-django: .tools/django/installed ## Write the Django adapter's wheel of VERSION
	stage=$$(mktemp -d); trap 'rm -rf "$$stage"' EXIT; \
	cp -RL LICENSE $(DJANGO_ADAPTER)/{README.md,sojourn_django} "$$stage"; \
	sed 's/^version = .*/version = "$(VERSION)"\nlicense-files = ["LICENSE"]/' $(DJANGO_ADAPTER)/pyproject.toml >"$$stage/pyproject.toml"; \
	$(DJANGO_PIP) wheel --no-deps --no-build-isolation --wheel-dir '$(DIST)' "$$stage"

.tools/django/installed: $(DJANGO_ADAPTER)/requirements.txt
	@scripts/need python3
	python3 -m venv '$(DJANGO_ENV)'
	$(DJANGO_PIP) install --no-compile --requirement $<
	touch $@

# Django's wheel has no tests, so SessionTestsMixin comes from its source distribution.
.tools/django/suite/sessions_tests: .tools/django/installed
	version=$$('$(DJANGO_ENV)/bin/python' -m django --version); \
	[[ -f $(@D)/django-$$version.tar.gz ]] || $(DJANGO_PIP) download --no-deps --no-binary django --dest $(@D) "django==$$version"; \
	tar -xmzf $(@D)/django-$$version.tar.gz -C $(@D) --strip-components 2 django-$$version/tests/sessions_tests
