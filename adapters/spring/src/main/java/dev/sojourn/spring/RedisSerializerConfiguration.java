package dev.sojourn.spring;

import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.annotation.Qualifier;
import org.springframework.boot.autoconfigure.condition.ConditionalOnBean;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnMissingBean;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.data.redis.serializer.RedisSerializer;

/** Keeps the serializer that an application gave Spring Session on Redis, also after that store has left the class path. */
@Configuration(proxyBeanMethods = false)
@ConditionalOnClass(name = "org.springframework.data.redis.serializer.RedisSerializer")
class RedisSerializerConfiguration {

    static final String SERIALIZER = "springSessionDefaultRedisSerializer";

    /** The application's attributes need not be {@code Serializable}. */
    @Bean
    @ConditionalOnBean(name = SERIALIZER)
    @ConditionalOnMissingBean
    AttributeSerializer sojournRedisAttributeSerializer(@Qualifier(SERIALIZER) RedisSerializer<Object> serializer) {
        return new AttributeSerializer() {
            @Override
            public byte[] serialize(Object value) {
                return serializer.serialize(value);
            }

            @Override
            public @Nullable Object deserialize(byte[] bytes) {
                return serializer.deserialize(bytes);
            }
        };
    }
}
