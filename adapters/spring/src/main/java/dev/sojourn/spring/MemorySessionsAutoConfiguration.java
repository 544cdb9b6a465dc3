package dev.sojourn.spring;

import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnMissingBean;
import org.springframework.boot.autoconfigure.condition.ConditionalOnProperty;
import org.springframework.boot.autoconfigure.condition.ConditionalOnWebApplication;
import org.springframework.context.ApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.Import;
import org.springframework.context.annotation.Primary;
import org.springframework.security.core.session.SessionRegistry;
import org.springframework.session.FindByIndexNameSessionRepository;
import org.springframework.session.MapSession;
import org.springframework.session.MapSessionRepository;
import org.springframework.session.PrincipalNameIndexResolver;
import org.springframework.session.Session;
import org.springframework.session.config.annotation.web.http.SpringHttpSessionConfiguration;
import org.springframework.session.security.SpringSessionBackedSessionRegistry;

/** The store of a test with {@link AutoConfigureSojourn} that does not run Sojourn. */
@AutoConfiguration(before = SojournAutoConfiguration.class)
@ConditionalOnWebApplication(type = ConditionalOnWebApplication.Type.SERVLET)
@ConditionalOnProperty(MemorySessionsAutoConfiguration.SETTING)
@Import(SpringHttpSessionConfiguration.class)
public final class MemorySessionsAutoConfiguration {

    static final String SETTING = "sojourn.test.in-memory";

    @Bean
    @Primary
    IndexedRepository sojournMemorySessionRepository(ApplicationContext context) {
        IndexedRepository repository = new IndexedRepository(new ConcurrentHashMap<>());
        repository.setDefaultMaxInactiveInterval(new BootSettings(context).timeout());
        return repository;
    }

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnClass(name = "org.springframework.security.web.SecurityFilterChain")
    static class WithSecurity {

        @Bean
        @ConditionalOnMissingBean
        SessionRegistry sojournSessionRegistry(IndexedRepository repository) {
            return new SpringSessionBackedSessionRegistry<>(repository);
        }
    }

    /** Spring Session's store in memory cannot find a user's sessions, as applications of the starter may. */
    static final class IndexedRepository extends MapSessionRepository implements FindByIndexNameSessionRepository<MapSession> {

        private final Map<String, Session> sessions;

        IndexedRepository(Map<String, Session> sessions) {
            super(sessions);
            this.sessions = sessions;
        }

        @Override
        public Map<String, MapSession> findByIndexNameAndIndexValue(String name, String value) {
            return sessions.keySet().stream().flatMap(id -> Stream.ofNullable(findById(id)))
                    .filter(session -> value.equals(new PrincipalNameIndexResolver<>().resolveIndexesFor(session).get(name)))
                    .collect(Collectors.toMap(MapSession::getId, session -> session));
        }
    }
}
