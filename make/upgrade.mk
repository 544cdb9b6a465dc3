.PHONY: released-programs released-images test-upgrade test-released-names test-released-adapters bench-scripts

# The latest release, with which today's build must stay compatible.
RELEASED_COMMIT := b9ba618
RELEASED_VERSION := 0.1.0
APIDIFF := golang.org/x/exp/cmd/apidiff@v0.0.0-20261121134650-e1094eeca1b5
OASDIFF := github.com/oasdiff/oasdiff@v1.39.0

# The underscore hides the release's source from the go command.
RELEASED := bin/_released/$(RELEASED_COMMIT)
RELEASED_BIN := $(RELEASED)/bin/$(shell go env GOOS)-$(shell go env GOARCH)
RELEASED_ADAPTERS := $(RELEASED)-adapters

UPGRADE_TEST = go test -tags upgrade -count=1 -v ./e2e/upgrade -released '$(CURDIR)/$(RELEASED)' $(if $(SEED),-seed $(SEED))
# These tests need oasdiff and apidiff, which take minutes to compile.
TESTS_WITH_DIFF_TOOLS := ^TestThe(Spec|Client)

test-upgrade: released-programs test-programs-kube ## Upgrade from the release under load, and fail if a released flag, metric or chart value is gone
	@scripts/need redis-server
	$(UPGRADE_TEST) -skip '$(TESTS_WITH_DIFF_TOOLS)' $(if $(RUN),-run '$(RUN)')

# The two tools are installed as programs, so that their dependencies stay out of the workspace.
test-released-names: released-programs test-programs-kube ## Fail if openapi.json or the Go client has lost a released name
	for tool in $(APIDIFF) $(OASDIFF); do GOBIN='$(CURDIR)/.tools/bin' go install $$tool; done
	$(UPGRADE_TEST) -run '$(TESTS_WITH_DIFF_TOOLS)'

test-released-adapters: $(RELEASED_ADAPTERS)/Makefile ## Run the release's adapters, with its own suite, against today's server
	@scripts/need redis-server nginx
	$(MAKE) -C $(RELEASED_ADAPTERS) app-spring app-express app-django app-go
	SERVER_SOURCE='$(CURDIR)' go -C $(RELEASED_ADAPTERS) test -tags adapters -count=1 -timeout 20m ./e2e/adapters \
		-run '$(or $(RUN),^(TestSuite|TestOneLoginForSeveralApplications)$$)'

bench-scripts: released-programs ## Count Redis's instructions for each script, beside the release's (Linux)
	@scripts/need redis-server valgrind
	$(UPGRADE_TEST) -run '^$$' -bench Scripts -benchtime 1x

released-programs: $(RELEASED_BIN)/sojourn $(RELEASED_BIN)/sojourn-operator

released-images: $(foreach image,$(IMAGES),$(ARCHS:%=$(RELEASED)/bin/linux-%/$(image)))
	for image in $(IMAGES); do \
		go run ./tools/images -tag localhost/$$image:$(RELEASED_VERSION) -archive bin/e2e/released-$$image.tar $(ARCHS:%=$(RELEASED)/bin/linux-%/$$image); \
	done

# The stem is a platform, such as linux-amd64. The flags are those of today's images, so the build cache serves the dependencies.
$(RELEASED)/bin/%/sojourn $(RELEASED)/bin/%/sojourn-operator: | $(RELEASED)/Makefile
	CGO_ENABLED=0 GOOS=$(firstword $(subst -, ,$*)) GOARCH=$(lastword $(subst -, ,$*)) go -C $(RELEASED) build -trimpath -buildvcs=false \
		-ldflags '$(subst =$(VERSION),=$(RELEASED_VERSION),$(LDFLAGS))' -o bin/$*/ ./cmd/sojourn ./operator/cmd/sojourn-operator

# extract-release EDITS writes the release's source to the target's directory, after running the shell commands EDITS in it.
# The directory appears in one step, so an interrupted run leaves none, and of two parallel runs the first wins.
define extract-release
@git cat-file -e '$(RELEASED_COMMIT)^{commit}' || { \
	echo "the released commit $(RELEASED_COMMIT) is not in this checkout: run git fetch --unshallow" >&2; exit 1; }
@mkdir -p bin/_released
stage=$$(mktemp -d bin/_released/stage.XXXXXX); trap 'rm -rf "$$stage"' EXIT; \
git archive --prefix=$(notdir $(@D))/ $(RELEASED_COMMIT) | tar -x -C "$$stage"; \
(cd "$$stage/$(notdir $(@D))"; $(1)); \
mv "$$stage/$(notdir $(@D))" bin/_released || test -f $@
endef

$(RELEASED)/Makefile:
	$(call extract-release,true)

$(RELEASED_ADAPTERS)/Makefile:
	$(call extract-release,'$(CURDIR)/e2e/upgrade/edit-released-suite')
