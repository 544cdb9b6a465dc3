package dev.sojourn.spring;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.springframework.boot.actuate.health.Health;
import org.springframework.boot.actuate.health.HealthIndicator;
import org.springframework.boot.actuate.health.Status;
import org.springframework.boot.test.context.runner.WebApplicationContextRunner;
import org.springframework.boot.test.system.CapturedOutput;
import org.springframework.boot.test.system.OutputCaptureExtension;
import org.springframework.context.ApplicationContext;
import org.springframework.session.security.web.authentication.SpringSessionRememberMeServices;

@ExtendWith(OutputCaptureExtension.class)
class HealthTest {

    private final String policy = Servers.newUser();
    private final WebApplicationContextRunner application = Servers.application().withPropertyValues("sojourn.policy=" + policy);

    @Test
    void aTimeoutThatThePolicyCutsIsReportedAtStartUpAndByTheIndicator(CapturedOutput log) {
        Servers.API.send("PUT", "/v1/policies/" + policy, Map.of("idleTimeoutSeconds", 3600, "absoluteTimeoutSeconds", 7200)).success();
        application.withPropertyValues("spring.session.timeout=1h").run(context -> assertThat(health(context).getDetails()).isEmpty());
        assertThat(log).doesNotContain(policy);

        for (WebApplicationContextRunner longer : List.of(application.withPropertyValues("spring.session.timeout=14d"),
                application.withBean(SpringSessionRememberMeServices.class))) {
            longer.run(context -> {
                Health health = health(context);
                assertThat(health.getStatus()).isEqualTo(Status.UP);
                assertThat(health.getDetails().get("warning")).asString().contains(policy);
                assertThat(log).containsOnlyOnce((String) health.getDetails().get("warning"));
            });
        }
    }

    @Test
    void aMistypedPolicyIsNamedAtStartUpAndByTheIndicator(CapturedOutput log) {
        application.run(context -> {
            assertThat(log).contains("sojourn.policy is '" + policy + "'");
            assertThat(health(context).getStatus()).isEqualTo(Status.DOWN);
            assertThat(health(context).getDetails().get("error")).asString().contains(policy);
        });
    }

    private static Health health(ApplicationContext context) {
        return context.getBean(HealthIndicator.class).health();
    }
}
