package dev.sojourn.spring;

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

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnClass(name = "org.springframework.boot.actuate.health.HealthIndicator")
    static class OnBoot3 {

        @Bean
        @ConditionalOnMissingBean(name = "sojournHealthIndicator")
        org.springframework.boot.actuate.health.HealthIndicator sojournHealthIndicator(SojournHealth health) {
            return () -> health.check(
                    (status, details) -> org.springframework.boot.actuate.health.Health.status(status).withDetails(details).build());
        }
    }

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnClass(name = "org.springframework.boot.health.contributor.HealthIndicator")
    @ConditionalOnMissingClass("org.springframework.boot.actuate.health.HealthIndicator")
    static class OnBoot4 {

        @Bean
        @ConditionalOnMissingBean(name = "sojournHealthIndicator")
        org.springframework.boot.health.contributor.HealthIndicator sojournHealthIndicator(SojournHealth health) {
            return () -> health.check(
                    (status, details) -> org.springframework.boot.health.contributor.Health.status(status).withDetails(details).build());
        }
    }
}
