package dev.sojourn.spring;

import jakarta.servlet.DispatcherType;
import java.time.Duration;
import java.util.Objects;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.beans.factory.config.BeanPostProcessor;
import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.boot.autoconfigure.condition.ConditionalOnMissingClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnProperty;
import org.springframework.boot.autoconfigure.condition.ConditionalOnWebApplication;
import org.springframework.boot.context.properties.EnableConfigurationProperties;
import org.springframework.boot.web.servlet.DelegatingFilterProxyRegistrationBean;
import org.springframework.context.ApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Conditional;
import org.springframework.context.annotation.Import;
import org.springframework.context.annotation.Primary;
import org.springframework.session.SaveMode;
import org.springframework.session.config.annotation.web.http.SpringHttpSessionConfiguration;
import org.springframework.session.web.http.SessionRepositoryFilter;

/** Keeps a servlet application's sessions in Sojourn. It runs before Boot's own choice of a store, which then backs off. */
@AutoConfiguration(beforeName = {
    "org.springframework.boot.autoconfigure.session.SessionAutoConfiguration",
    "org.springframework.boot.session.autoconfigure.SessionAutoConfiguration",
    "org.springframework.boot.session.data.redis.autoconfigure.SessionDataRedisAutoConfiguration",
    "org.springframework.boot.session.jdbc.autoconfigure.JdbcSessionAutoConfiguration"})
@ConditionalOnWebApplication(type = ConditionalOnWebApplication.Type.SERVLET)
@ConditionalOnProperty(name = "sojourn.enabled", matchIfMissing = true)
@Conditional(DryRunAutoConfiguration.IsNoDryRun.class)
@EnableConfigurationProperties(SojournProperties.class)
@Import({SpringHttpSessionConfiguration.class, SpringSecurityConfiguration.class, SpringSessionRedisConfiguration.class,
    RedisSerializerConfiguration.class, HealthConfiguration.class, WebSocketConfiguration.class, SojournHealth.class,
    ApiClient.class, RemoteStore.class, TokenTransport.class, SojournDevices.class, SojournLogin.class, SessionEvents.class,
    IneffectiveSettings.class})
public final class SojournAutoConfiguration {

    private final SojournProperties properties;
    private final ApplicationContext context;

    SojournAutoConfiguration(SojournProperties properties, ApplicationContext context) {
        this.properties = properties;
        this.context = context;
    }

    /** Primary, because {@code @EnableRedisHttpSession} makes a repository whatever else there is. */
    @Bean
    @Primary
    SojournSessionRepository sojournSessionRepository(RemoteStore remote, TokenTransport transport,
            ObjectProvider<UserMapper> users, ObjectProvider<SecurityBridge> security) {
        BootSettings boot = new BootSettings(context);
        boolean savesOnRead = Objects.requireNonNullElseGet(properties.saveMode(), boot::saveMode) != SaveMode.ON_SET_ATTRIBUTE;
        Duration timeout = boot.declaredTimeout().orElseGet(boot::timeout);
        SessionSettings settings = new SessionSettings(timeout, savesOnRead, AttributeCodec.of(properties, context),
                users.getIfAvailable(DefaultUserMapper::new), security.getIfAvailable(() -> new SecurityBridge() { }), transport);
        SessionStore store = switch (properties.moveOver()) {
            case NONE, DRY_RUN -> remote;
            case STANDBY -> new StandbyStore(oldStore(context), remote, settings);
            case IMPORT -> new MovingStore(oldStore(context), remote, settings);
        };
        return new SojournSessionRepository(store, settings);
    }

    static OldStore oldStore(ApplicationContext context) {
        if (!context.containsBean("sojournOldStore")) {
            throw new SettingException("Keep spring-session-data-redis on the class path while sojourn.move-over is set.");
        }
        return context.getBean(OldStore.class);
    }

    @Bean
    @Nullable BackgroundMove sojournBackgroundMove(SojournSessionRepository repository) {
        return repository.store instanceof MovingStore moving ? new BackgroundMove(moving, properties.moveOverRate()) : null;
    }

    /** Swaps the filter and keeps its bean, whose name Boot and the application may rely on. */
    @Bean
    static BeanPostProcessor sojournFilterReplacer(BeanFactory beans) {
        return new BeanPostProcessor() {
            @Override
            public Object postProcessAfterInitialization(Object bean, String name) {
                return bean instanceof SessionRepositoryFilter ? new SojournSessionFilter(beans.getBean(SojournSessionRepository.class),
                        beans.getBean(SojournProperties.class).passivePaths()) : bean;
            }
        };
    }

    /** Registers the filter where Boot does not: on Boot 4 without its session module. */
    @Bean
    @ConditionalOnMissingClass({
        "org.springframework.boot.autoconfigure.session.SessionAutoConfiguration",
        "org.springframework.boot.session.autoconfigure.SessionAutoConfiguration"})
    DelegatingFilterProxyRegistrationBean sojournFilterRegistration() {
        DelegatingFilterProxyRegistrationBean registration = new DelegatingFilterProxyRegistrationBean("springSessionRepositoryFilter");
        registration.setDispatcherTypes(DispatcherType.REQUEST, DispatcherType.ASYNC, DispatcherType.ERROR);
        registration.setOrder(SessionRepositoryFilter.DEFAULT_ORDER);
        return registration;
    }
}
