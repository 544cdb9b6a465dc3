package dev.sojourn.spring;

import org.springframework.beans.factory.ObjectProvider;
import org.springframework.beans.factory.annotation.Qualifier;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.context.ApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.Lazy;
import org.springframework.data.redis.connection.RedisConnectionFactory;
import org.springframework.data.redis.core.RedisTemplate;
import org.springframework.data.redis.serializer.RedisSerializer;
import org.springframework.session.SessionRepository;
import org.springframework.session.config.SessionRepositoryCustomizer;
import org.springframework.session.data.redis.RedisIndexedSessionRepository;
import org.springframework.session.data.redis.RedisSessionRepository;
import org.springframework.session.data.redis.config.annotation.SpringSessionRedisConnectionFactory;

/** Reaches the sessions that an application has kept in Spring Session on Redis. */
@Configuration(proxyBeanMethods = false)
@ConditionalOnClass(name = "org.springframework.session.data.redis.RedisSessionRepository")
class SpringSessionRedisConfiguration {

    /** Lazy, so that Redis is needed only while moving over. */
    @Bean
    @Lazy
    OldStore sojournOldStore(ApplicationContext context,
            @SpringSessionRedisConnectionFactory ObjectProvider<RedisConnectionFactory> dedicated,
            @Qualifier(RedisSerializerConfiguration.SERIALIZER) ObjectProvider<RedisSerializer<Object>> serializer,
            ObjectProvider<SessionRepositoryCustomizer<RedisIndexedSessionRepository>> indexedCustomizers,
            ObjectProvider<SessionRepositoryCustomizer<RedisSessionRepository>> plainCustomizers) {
        // @EnableRedisHttpSession and its indexed twin make a repository themselves.
        SessionRepository<?> declared = context.getBeanProvider(RedisIndexedSessionRepository.class).getIfUnique();
        declared = declared != null ? declared : context.getBeanProvider(RedisSessionRepository.class).getIfUnique();
        if (declared != null) {
            return new OldStore(declared, true);
        }
        RedisConnectionFactory connections = dedicated.getIfAvailable(context.getBeanProvider(RedisConnectionFactory.class)::getIfUnique);
        if (connections == null) {
            throw new SettingException("Keep the application's Redis dependency and settings while sojourn.move-over is set.");
        }
        RedisTemplate<String, Object> template = new RedisTemplate<>();
        template.setConnectionFactory(connections);
        template.setKeySerializer(RedisSerializer.string());
        template.setHashKeySerializer(RedisSerializer.string());
        template.setDefaultSerializer(serializer.getIfAvailable(() -> RedisSerializer.java(context.getClassLoader())));
        template.afterPropertiesSet();

        BootSettings boot = new BootSettings(context);
        String namespace = boot.ofRedisSessions("namespace", String.class, "spring:session");
        if ("indexed".equalsIgnoreCase(boot.ofRedisSessions("repository-type", String.class, "default"))) {
            RedisIndexedSessionRepository indexed = new RedisIndexedSessionRepository(template);
            indexed.setRedisKeyNamespace(namespace);
            indexedCustomizers.orderedStream().forEach(customizer -> customizer.customize(indexed));
            return new OldStore(indexed, false);
        }
        RedisSessionRepository plain = new RedisSessionRepository(template);
        plain.setRedisKeyNamespace(namespace);
        plainCustomizers.orderedStream().forEach(customizer -> customizer.customize(plain));
        return new OldStore(plain, false);
    }
}
