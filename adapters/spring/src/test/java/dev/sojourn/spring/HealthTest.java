package dev.sojourn.spring;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.springframework.boot.test.context.runner.WebApplicationContextRunner;
import org.springframework.boot.test.system.CapturedOutput;
import org.springframework.boot.test.system.OutputCaptureExtension;
import org.springframework.session.security.web.authentication.SpringSessionRememberMeServices;

@ExtendWith(OutputCaptureExtension.class)
class HealthTest {

    private final String policy = Servers.newUser();
    private final WebApplicationContextRunner application = Servers.application().withPropertyValues("sojourn.policy=" + policy);

    @Test
    void aTimeoutThatThePolicyCutsIsReportedAtStartUpAndByTheIndicator(CapturedOutput log) {
        Servers.API.send("PUT", "/v1/policies/" + policy, Map.of("idleTimeoutSeconds", 3600, "absoluteTimeoutSeconds", 7200)).success();
        application.withPropertyValues("spring.session.timeout=1h").run(context -> assertThat(Health.of(context).details()).isEmpty());
        assertThat(log).doesNotContain(policy);

        for (WebApplicationContextRunner longer : List.of(application.withPropertyValues("spring.session.timeout=14d"),
                application.withBean(SpringSessionRememberMeServices.class))) {
            longer.run(context -> {
                Health health = Health.of(context);
                assertThat(health.status()).isEqualTo("UP");
                assertThat(health.details().get("warning")).asString().contains(policy);
                assertThat(log).containsOnlyOnce((String) health.details().get("warning"));
            });
        }
    }

    @Test
    void aMistypedPolicyIsNamedAtStartUpAndByTheIndicator(CapturedOutput log) {
        application.run(context -> {
            assertThat(log).contains("sojourn.policy is '" + policy + "'");
            assertThat(Health.of(context).status()).isEqualTo("DOWN");
            assertThat(Health.of(context).details().get("error")).asString().contains(policy);
        });
    }
}
