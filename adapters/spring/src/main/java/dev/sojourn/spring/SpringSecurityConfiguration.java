package dev.sojourn.spring;

import org.springframework.beans.factory.ObjectProvider;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnMissingBean;
import org.springframework.context.ApplicationEventPublisher;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.security.config.annotation.web.builders.HttpSecurity;
import org.springframework.security.config.annotation.web.configurers.AbstractHttpConfigurer;
import org.springframework.security.config.annotation.web.configurers.LogoutConfigurer;
import org.springframework.security.core.session.SessionRegistry;
import org.springframework.security.core.userdetails.UserDetailsService;
import org.springframework.session.security.SpringSessionBackedSessionRegistry;

/** The beans for an application that has Spring Security. */
@Configuration(proxyBeanMethods = false)
@ConditionalOnClass(name = "org.springframework.security.web.SecurityFilterChain")
class SpringSecurityConfiguration {

    @Bean
    SpringSecurityBridge sojournSecurityBridge(ObjectProvider<AuthenticationLoader> loader, ObjectProvider<UserDetailsService> services,
            ApplicationEventPublisher events) {
        return new SpringSecurityBridge(loader, services, events);
    }

    /** Makes {@code maximumSessions} count the sessions of all instances. */
    @Bean
    @ConditionalOnMissingBean
    SessionRegistry sojournSessionRegistry(SojournSessionRepository repository) {
        return new SpringSessionBackedSessionRegistry<>(repository);
    }

    /** Makes Spring Security's logout reach Sojourn also when it sees no session, as with another application's login. */
    static final class Logout extends AbstractHttpConfigurer<Logout, HttpSecurity> {

        @Override
        @SuppressWarnings("unchecked")
        public void init(HttpSecurity http) {
            LogoutConfigurer<HttpSecurity> logout = http.getConfigurer(LogoutConfigurer.class);
            if (logout != null) {
                logout.addLogoutHandler((request, response, user) -> {
                    if (request.getAttribute(SessionRequest.ATTRIBUTE) != null && request.getRequestedSessionId() != null
                            && request.getSession(false) == null && !response.isCommitted()) {
                        request.getSession().invalidate();
                    }
                });
            }
        }
    }
}
