.PHONY: test-spring

SPRING_REPOSITORY_APP := e2e/spring/app

$(SPRING_REPOSITORY_APP)/target/spring-app.jar: $(SPRING_REPOSITORY_APP)/pom.xml $(shell find $(SPRING_REPOSITORY_APP)/src -type f)
	@scripts/need java mvn
	mvn --batch-mode --quiet --file $< package

test-spring: build $(SPRING_REPOSITORY_APP)/target/spring-app.jar ## Test `sojourn spring audit` and `import` against a real Spring application
	@scripts/need redis-server java mvn
	go test -tags spring -count=1 ./e2e/spring
