.PHONY: generate-kube verify-kube test-programs-kube image-programs images push charts e2e-kube-images e2e-kube

ARCHS ?= amd64 arm64
IMAGES := sojourn sojourn-operator
# An image's tag cannot hold the "+" of a version.
IMAGE_TAG = $(subst +,_,$(VERSION))
STATIC_BUILD := CGO_ENABLED=0 GOOS=linux go build -trimpath
CONTROLLER_GEN := go run sigs.k8s.io/controller-tools/cmd/controller-gen@v0.23.0
SETUP_ENVTEST := go run sigs.k8s.io/controller-runtime/tools/setup-envtest@v0.25.3

# generate-kube-in ROOT writes the generated files below that directory.
define generate-kube-in
$(CONTROLLER_GEN) object crd paths=./operator/api/v1alpha1 \
	output:object:dir=$(1)/operator/api/v1alpha1 output:crd:dir=$(1)/charts/sojourn-operator/definitions
go run ./tools/dashboards $(1)/charts/sojourn/dashboards
endef

generate-kube:
	$(call generate-kube-in,.)

# The underscore hides the copy from the go command.
verify-kube:
	@rm -rf bin/_generated
	$(call generate-kube-in,bin/_generated)
	@for path in operator/api/v1alpha1/zz_generated.deepcopy.go charts/sojourn-operator/definitions charts/sojourn/dashboards; do \
		diff -ru $$path bin/_generated/$$path || { echo "$$path is stale: run make generate" >&2; exit 1; }; \
	done

test-programs-kube:
	@scripts/need helm prometheus promtool
	@scripts/need kube-apiserver etcd kubectl || { \
		echo "taking them from setup-envtest instead" >&2; \
		assets=$$($(SETUP_ENVTEST) use 1.34.x --bin-dir $(CURDIR)/.tools/envtest -p path); \
		mkdir -p .tools/bin && ln -sf "$$assets"/* .tools/bin/; }

image-programs:
	for arch in $(ARCHS); do \
		GOARCH=$$arch $(STATIC_BUILD) -ldflags '$(LDFLAGS)' -o bin/linux-$$arch/ ./cmd/sojourn ./operator/cmd/sojourn-operator; \
	done

images: image-programs ## Write both images to dist/*.tar, for ARCHS (amd64 arm64)
	for image in $(IMAGES); do \
		go run ./tools/images -tag localhost/$$image:$(IMAGE_TAG) -archive dist/$$image.tar $(ARCHS:%=bin/linux-%/$$image); \
	done

push: ## Publish both images to REGISTRY, such as registry.example.com/team
	$(if $(REGISTRY),,$(error Say where to, as in: make push REGISTRY=registry.example.com/team))
	$(MAKE) image-programs
	for image in $(IMAGES); do \
		go run ./tools/images -tag $(REGISTRY:%/=%)/$$image:$(IMAGE_TAG) -push $(ARCHS:%=bin/linux-%/$$image); \
	done

charts: ## Package both charts into dist/
	@scripts/need helm
	helm package charts/sojourn charts/sojourn-operator --version $(VERSION) --app-version $(VERSION) --destination dist

e2e-kube-images: images released-images ## Write every image that e2e-kube needs: dist/*.tar and bin/e2e/*.tar
	for arch in $(ARCHS); do GOARCH=$$arch $(STATIC_BUILD) -o bin/linux-$$arch/ ./e2e/kube/load; done
	go run ./tools/images -tag localhost/sojourn-load:e2e -archive bin/e2e/load.tar $(ARCHS:%=bin/linux-%/load)
ifdef LOCAL_REDIS
	go run ./tools/images -tag localhost/redis:e2e -archive bin/e2e/redis.tar $(LOCAL_REDIS)
endif

# Where the cluster cannot pull the official Redis image, LOCAL_REDIS=/usr/bin/redis-server makes one of that program.
e2e-kube: ## Upgrade to the packaged charts and test them, on the cluster KUBE_CONTEXT, which must hold the e2e-kube-images
	$(if $(KUBE_CONTEXT),,$(error Name a cluster that may be changed, as in: make e2e-kube KUBE_CONTEXT=kind-sojourn))
	@scripts/need kubectl
	$(MAKE) charts $(RELEASED)/Makefile
	go test -tags kube -count=1 -v ./e2e/kube -context '$(KUBE_CONTEXT)' -version $(VERSION) -released '$(CURDIR)/$(RELEASED)' \
		$(if $(LOCAL_REDIS),-redis-image localhost/redis:e2e)
