package dev.sojourn.spring;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.function.BiFunction;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnMissingBean;
import org.springframework.boot.autoconfigure.condition.ConditionalOnMissingClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnProperty;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;

/** The health indicator {@code sojourn}. Boot 3 and 4 each have their own interface for one. */
@Configuration(proxyBeanMethods = false)
@ConditionalOnProperty(name = "management.health.sojourn.enabled", matchIfMissing = true)
class HealthConfiguration {

    /** Reads a token that opens nothing, which needs the API, the key and Redis. */
    private static <H> H check(SessionStore store, BiFunction<String, Map<String, Object>, H> health) {
        Map<String, Object> details = new HashMap<>();
        if (store instanceof MovingStore moving) {
            details.put("moveOver", store instanceof StandbyStore ? "standby" : moving.finished ? "finished" : "importing");
        }
        try {
            (store instanceof MovingStore moving ? moving.remote : store).read(List.of("health-" + UUID.randomUUID()), false);
            return health.apply("UP", details);
        } catch (SojournUnavailableException failure) {
            details.put("error", failure.getMessage());
            return health.apply("DOWN", details);
        }
    }

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnClass(name = "org.springframework.boot.actuate.health.HealthIndicator")
    static class OnBoot3 {

        @Bean
        @ConditionalOnMissingBean(name = "sojournHealthIndicator")
        org.springframework.boot.actuate.health.HealthIndicator sojournHealthIndicator(SojournSessionRepository repository) {
            return () -> check(repository.store,
                    (status, details) -> org.springframework.boot.actuate.health.Health.status(status).withDetails(details).build());
        }
    }

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnClass(name = "org.springframework.boot.health.contributor.HealthIndicator")
    @ConditionalOnMissingClass("org.springframework.boot.actuate.health.HealthIndicator")
    static class OnBoot4 {

        @Bean
        @ConditionalOnMissingBean(name = "sojournHealthIndicator")
        org.springframework.boot.health.contributor.HealthIndicator sojournHealthIndicator(SojournSessionRepository repository) {
            return () -> check(repository.store,
                    (status, details) -> org.springframework.boot.health.contributor.Health.status(status).withDetails(details).build());
        }
    }
}
