package dev.sojourn.spring;

import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.boot.autoconfigure.condition.ConditionalOnProperty;
import org.springframework.boot.context.properties.EnableConfigurationProperties;
import org.springframework.boot.context.properties.bind.Binder;
import org.springframework.context.annotation.Condition;
import org.springframework.context.annotation.ConditionContext;
import org.springframework.context.annotation.Conditional;
import org.springframework.context.annotation.Import;
import org.springframework.core.type.AnnotatedTypeMetadata;

/** With {@code sojourn.move-over=dry-run} this takes the starter's place: Spring Session goes on serving every request. */
@AutoConfiguration
@ConditionalOnProperty(name = "sojourn.enabled", matchIfMissing = true)
@Conditional(DryRunAutoConfiguration.IsDryRun.class)
@EnableConfigurationProperties(SojournProperties.class)
@Import({SpringSessionRedisConfiguration.class, RedisSerializerConfiguration.class, ApiClient.class, RemoteStore.class, DryRun.class})
public final class DryRunAutoConfiguration {

    /** Binds the setting, so that every spelling counts which the properties accept. */
    static class IsDryRun implements Condition {

        @Override
        public boolean matches(ConditionContext context, AnnotatedTypeMetadata metadata) {
            return Binder.get(context.getEnvironment()).bind("sojourn.move-over", SojournProperties.MoveOver.class)
                    .map(SojournProperties.MoveOver.DRY_RUN::equals).orElse(false);
        }
    }

    static final class IsNoDryRun extends IsDryRun {

        @Override
        public boolean matches(ConditionContext context, AnnotatedTypeMetadata metadata) {
            return !super.matches(context, metadata);
        }
    }
}
