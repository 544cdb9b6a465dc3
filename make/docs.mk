.PHONY: generate-docs verify-docs

# write-references DIRECTORY writes the pages that have a generated part into that directory.
define write-references
@mkdir -p $(1)
go build -o bin/_reference/ ./cmd/sojourn ./operator/cmd/sojourn-operator
go run ./tools/reference $(1) bin/_reference/sojourn bin/_reference/sojourn-operator
endef

generate-docs:
	$(call write-references,docs)

verify-docs:
	$(call write-references,bin/_docs)
	@for page in bin/_docs/*.md; do \
		diff -u docs/$${page##*/} $$page || { echo "docs/$${page##*/} is stale: run make generate" >&2; exit 1; }; \
	done
