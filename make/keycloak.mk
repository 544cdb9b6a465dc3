.PHONY: test-keycloak

KEYCLOAK_VERSION := 26.7.3
KEYCLOAK_ARCHIVE := .tools/keycloak-quarkus-dist-$(KEYCLOAK_VERSION).tar.gz

# Keycloak runs on the JDK of JAVA_HOME, or else of PATH. It needs version 17 or later.
test-keycloak: $(KEYCLOAK_ARCHIVE) ## Test the gateway against a real Keycloak
	@scripts/need redis-server java
	KEYCLOAK_ARCHIVE='$(abspath $<)' go test -tags keycloak -count=1 -timeout 20m ./e2e/keycloak

$(KEYCLOAK_ARCHIVE):
	@scripts/need java mvn
	$(MAVEN) --quiet dependency:copy -Dartifact=org.keycloak:keycloak-quarkus-dist:$(KEYCLOAK_VERSION):tar.gz -DoutputDirectory=$(@D)
