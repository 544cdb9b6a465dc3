.PHONY: test-spring-adapter test-spring-adapter-slow test-spring-boot4 lint-spring app-spring package-spring

SPRING := adapters/spring
SPRING_APP := e2e/adapters/apps/spring
SPRING_JAR := $(SPRING)/target/sojourn-spring-boot-starter.jar
# Each run is short, so the quick compiler alone is the fastest.
MAVEN := MAVEN_OPTS='-XX:TieredStopAtLevel=1 -XX:+UseSerialGC' mvn --batch-mode --no-transfer-progress

test-spring-adapter: build ## Test the Spring Boot starter against sojourn dev
	@scripts/need redis-server java mvn
	SOJOURN_BINARY='$(CURDIR)/bin/sojourn' $(MAVEN) --file $(SPRING) test -DexcludedGroups=slow

test-slow: test-spring-adapter-slow
test-spring-adapter-slow: build ## The starter's tests that wait long
	@scripts/need redis-server java mvn
	SOJOURN_BINARY='$(CURDIR)/bin/sojourn' $(MAVEN) --file $(SPRING) test -Dgroups=slow

# The starter uses private fields of Spring's, which may differ between its versions.
test-slow: test-spring-boot4
test-spring-boot4: build ## Run the starter's tests on Boot 4
	@scripts/need redis-server java mvn
	$(MAVEN) --quiet --file $(SPRING) test-compile
	SOJOURN_BINARY='$(CURDIR)/bin/sojourn' $(MAVEN) --file $(SPRING)/boot4 surefire:test

# The compiler is the type checker, and its warnings are errors.
lint-spring:
	@scripts/need java mvn
	$(MAVEN) --quiet --file $(SPRING) test-compile checkstyle:check

# Installing lets Maven work out the application's dependencies from the starter's pom.
$(SPRING_JAR): $(SPRING)/pom.xml $(shell find $(SPRING)/src/main)
	@scripts/need java mvn
	$(MAVEN) --quiet --file $(SPRING) -Dmaven.test.skip install
	@touch $@

$(SPRING_APP)/target/starter.jar: $(SPRING_JAR) $(SPRING_APP)/pom.xml $(shell find $(SPRING_APP)/src)
	$(MAVEN) --quiet --file $(SPRING_APP)
	cp $(SPRING_JAR) $@

app-spring: $(SPRING_APP)/target/starter.jar

# The jar holds its own pom, from which `mvn install:install-file` takes the version and the dependencies.
package-spring:
	@scripts/need java mvn
	@mkdir -p '$(DIST)'
	stage=$$(mktemp -d); trap 'rm -rf "$$stage"' EXIT; \
	cp -R $(SPRING)/src "$$stage"; \
	cp LICENSE "$$stage/src/main/resources/META-INF"; \
	sed 's/0.0.0-SNAPSHOT/$(VERSION)/' $(SPRING)/pom.xml >"$$stage/pom.xml"; \
	$(MAVEN) --quiet --file "$$stage" -Dmaven.test.skip package; \
	cp "$$stage/target/$(notdir $(SPRING_JAR))" '$(DIST)/sojourn-spring-boot-starter-$(VERSION).jar'
